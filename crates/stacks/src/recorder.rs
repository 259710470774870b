//! Turns the frames of a thread into the id of a stack, and defines each id once in its output.

use crate::hash::key_of;
use crate::memory::{Direct, Memory};
use crate::native::{Library, Linker, NativeFrame, Role, Unwinder};
use crate::python::{Interpreter, PythonFrame};
use crate::table::{Depth, SHORTENED_DEPTH, Table};
use clprof_format::schema::Frame;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

/// A recorder remembers this many stacks, and as many locations. Then it begins again.
const MOST_REMEMBERED: usize = 1 << 14;

/// What a new id stands for.
#[derive(Debug)]
pub struct Definition {
    /// The stack's id.
    pub stack: u32,
    /// The key of each of its locations, innermost first.
    pub locations: Vec<u64>,
    /// Those among them that this output has not had before.
    pub new_locations: Vec<(u64, Frame)>,
}

/// Where a recorder's definitions go. Each recorder has its own, and defines every id that it gives,
/// so that an id is never read before its definition.
pub trait Output {
    /// Takes a definition, and says whether there was room for it.
    fn define(&self, definition: Definition) -> bool;

    /// Takes something that the user should know.
    fn notice(&self, message: String);
}

/// What the recorders of one process share.
pub struct Stacks {
    pub(crate) linker: Linker,
    /// The stacks of calls. Their ids fit a `u16`, so that a call's record stays as small as it is
    /// without them.
    calls: Table,
    /// The stacks of samples, which are many and must not use up the ids of calls.
    pub(crate) samples: Table,
    /// None inside for an interpreter that we do not know.
    interpreter: OnceLock<Option<Interpreter>>,
    /// The kernel's id of each thread that has made a call, and its `pthread_t`.
    pub(crate) callers: Mutex<FxHashMap<u32, usize>>,
    said_shortened: AtomicBool,
    said_full: AtomicBool,
}

impl Default for Stacks {
    fn default() -> Self {
        let most = u32::from(u16::MAX);
        Self {
            linker: Linker::new(),
            calls: Table::new(1..=most),
            samples: Table::new(most + 1..=2 * most),
            interpreter: OnceLock::new(),
            callers: Mutex::default(),
            said_shortened: false.into(),
            said_full: false.into(),
        }
    }
}

impl Stacks {
    /// Tells a [`Sampler`](crate::Sampler) that the calling thread uses OpenCL, so that it is sampled
    /// while it sleeps too.
    pub fn add_caller(&self) {
        // SAFETY: `pthread_self` takes no arguments and cannot fail.
        let pthread = unsafe { libc::pthread_self() } as usize;
        let mut callers = self.callers.lock().unwrap_or_else(PoisonError::into_inner);
        callers.insert(clprof_os::thread::id(), pthread);
    }

    #[inline]
    pub(crate) fn interpreter(&self) -> Option<&Interpreter> {
        self.interpreter.get()?.as_ref()
    }

    /// Looks among the global symbols, and then in the modules of the last walk: a program that
    /// embeds Python may have loaded it late, and privately.
    #[cold]
    pub(crate) fn look_for_interpreter(&self, unwinder: &Unwinder, output: &impl Output) {
        if self.interpreter.get().is_some() {
            return;
        }
        let _uncancellable = clprof_os::thread::Uncancellable::begin();
        let embedded = (unwinder.frames.iter().filter(|frame| frame.role == Role::Interpreter))
            .filter_map(|frame| Library::pinned(&unwinder.module_of(frame)?.path));
        let Some(found) = [Library::GLOBAL].into_iter().chain(embedded).find_map(Interpreter::find)
        else {
            return;
        };
        let refusal = found.as_ref().err().cloned();
        if self.interpreter.set(found.ok()).is_ok() {
            refusal.into_iter().for_each(|message| output.notice(message));
        }
    }
}

/// A frame of either kind.
#[derive(Clone, Copy)]
enum Location<'a> {
    Native(&'a NativeFrame),
    Python(&'a PythonFrame),
}

/// Takes stacks for one thread at a time. For a stack that it has seen before, it takes no lock and
/// allocates nothing.
pub struct Recorder {
    pub(crate) unwinder: Unwinder,
    pub(crate) python: Vec<PythonFrame>,
    /// The id of each stack that the output knows, by its key.
    known_stacks: FxHashMap<u64, u32>,
    known_locations: FxHashSet<u64>,
}

impl Recorder {
    /// A recorder that has defined nothing yet.
    pub fn new(stacks: &Stacks) -> Self {
        Self {
            unwinder: Unwinder::new(stacks.linker),
            python: Vec::new(),
            known_stacks: FxHashMap::default(),
            known_locations: FxHashSet::default(),
        }
    }

    /// The id of the calling thread's stack, from its call into OpenCL outwards. There is none once
    /// the ids have run out, or if `output` has no room.
    #[inline]
    pub fn current(&mut self, stacks: &Stacks, output: &impl Output) -> Option<u16> {
        self.unwinder.walk_own();
        if std::mem::take(&mut self.unwinder.has_new_modules) {
            stacks.look_for_interpreter(&self.unwinder, output);
        }
        // SAFETY: `Direct` reads only this thread's Python frames and their code objects.
        let memory = unsafe { Direct::new() };
        self.python.clear();
        if let Some(interpreter) = stacks.interpreter() {
            interpreter.walk_own(&memory, &mut self.python);
        }
        self.identify(stacks, &stacks.calls, &memory, output)?.try_into().ok()
    }

    /// The id of the stack that was just walked.
    #[inline]
    pub(crate) fn identify(
        &mut self,
        stacks: &Stacks,
        table: &Table,
        memory: &impl Memory,
        output: &impl Output,
    ) -> Option<u32> {
        let key = self.key(usize::MAX);
        match self.known_stacks.get(&key) {
            Some(&id) => Some(id),
            None => self.identify_new(key, stacks, table, memory, output),
        }
    }

    #[cold]
    #[inline(never)]
    fn identify_new(
        &mut self,
        key: u64,
        stacks: &Stacks,
        table: &Table,
        memory: &impl Memory,
        output: &impl Output,
    ) -> Option<u32> {
        if let Some(id) = table.id(key, Depth::Whole) {
            return self.define(id, key, usize::MAX, stacks.interpreter(), memory, output);
        }
        if !stacks.said_shortened.swap(true, Relaxed) {
            output.notice(format!(
                "there are too many different stacks, so the later ones keep only their innermost \
                 {SHORTENED_DEPTH} frames"
            ));
        }
        let key = self.key(SHORTENED_DEPTH);
        if let Some(&id) = self.known_stacks.get(&key) {
            return Some(id);
        }
        let id = table.id(key, Depth::Shortened);
        if id.is_none() && !stacks.said_full.swap(true, Relaxed) {
            output
                .notice("there is no room for more stacks, so the later ones have no site".into());
        }
        self.define(id?, key, SHORTENED_DEPTH, stacks.interpreter(), memory, output)
    }

    /// The native frames that a stack shows. An interpreter's own would say nothing about the script,
    /// and change as it optimises its bytecode.
    #[inline(always)]
    fn native(&self) -> impl Iterator<Item = &NativeFrame> {
        self.unwinder.frames.iter().filter(|frame| match frame.role {
            Role::Plumbing => false,
            Role::Interpreter => self.python.is_empty(),
            Role::Other => true,
        })
    }

    /// The key of the innermost `depth` frames of each kind.
    #[inline(always)]
    fn key(&self, depth: usize) -> u64 {
        let python = self.python.iter().take(depth).map(|frame| frame.key);
        key_of(self.native().take(depth).map(|frame| frame.key).chain(python))
    }

    /// The innermost `depth` frames of each kind, in the order in which they called each other.
    fn merged(&self, depth: usize) -> Vec<Location<'_>> {
        let mut python = self.python.iter().take(depth).peekable();
        let mut merged = Vec::new();
        for native in self.native().take(depth) {
            let is_inner =
                |frame: &&PythonFrame| frame.anchor.is_some_and(|at| at < native.stack_pointer);
            merged.extend(std::iter::from_fn(|| python.next_if(is_inner)).map(Location::Python));
            merged.push(Location::Native(native));
        }
        merged.extend(python.map(Location::Python));
        merged
    }

    fn define(
        &mut self,
        stack: u32,
        key: u64,
        depth: usize,
        interpreter: Option<&Interpreter>,
        memory: &impl Memory,
        output: &impl Output,
    ) -> Option<u32> {
        if self.known_stacks.len().max(self.known_locations.len()) >= MOST_REMEMBERED {
            self.known_stacks.clear();
            self.known_locations.clear();
        }
        if let Some(interpreter) = interpreter {
            interpreter.anchor(&mut self.python, &self.unwinder.frames);
        }
        let (mut locations, mut new_locations) = (Vec::new(), Vec::new());
        for location in self.merged(depth) {
            let (Location::Native(&NativeFrame { key, .. })
            | Location::Python(&PythonFrame { key, .. })) = location;
            if !self.known_locations.contains(&key) && !locations.contains(&key) {
                let frame = match location {
                    Location::Native(frame) => self.unwinder.describe(frame),
                    Location::Python(frame) => interpreter?.describe(frame, memory)?,
                };
                new_locations.push((key, frame));
            }
            locations.push(key);
        }
        let keys = locations.clone();
        output.define(Definition { stack, locations, new_locations }).then(|| {
            self.known_locations.extend(keys);
            self.known_stacks.insert(key, stack);
            stack
        })
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use std::cell::{Cell, RefCell};
    use std::hint::black_box;

    #[derive(Default)]
    pub struct Kept {
        pub is_full: Cell<bool>,
        pub definitions: RefCell<Vec<Definition>>,
        pub notices: RefCell<Vec<String>>,
    }

    impl Output for Kept {
        fn define(&self, definition: Definition) -> bool {
            self.definitions.borrow_mut().extend((!self.is_full.get()).then_some(definition));
            !self.is_full.get()
        }

        fn notice(&self, message: String) {
            self.notices.borrow_mut().push(message);
        }
    }

    /// Calls `innermost` by a stack of its own for each `path` below `1 << depth`.
    #[inline(never)]
    fn by_path(path: u32, depth: u32, innermost: &mut dyn FnMut()) {
        if depth == 0 {
            innermost();
        } else if path & 1 == 0 {
            // The branches differ before and after their calls, so that the optimiser cannot merge those.
            black_box(0_u8);
            by_path(path >> 1, depth - 1, innermost);
            black_box(0_u8);
        } else {
            black_box(1_u64);
            by_path(path >> 1, depth - 1, innermost);
            black_box(1_u64);
        }
    }

    #[test]
    fn a_stack_is_defined_once_and_again_if_that_was_dropped() {
        let (stacks, output) = (Stacks::default(), Kept::default());
        let (mut recorder, mut ids) = (Recorder::new(&stacks), Vec::new());
        for (round, path) in black_box(vec![0, 0, 1, 0, 1]).into_iter().enumerate() {
            output.is_full.set(round == 0);
            by_path(path, 1, &mut || ids.push(recorder.current(&stacks, &output)));
        }

        assert_eq!(ids, [None, Some(1), Some(2), Some(1), Some(2)]);
        let [first, second] = &output.definitions.take()[..] else { panic!("not two") };
        assert_eq!(first.locations.len(), second.locations.len());
        assert_eq!(second.new_locations.len(), 1);
    }

    #[test]
    fn past_the_limit_stacks_are_shortened_and_then_left_out() {
        let stacks = Stacks { calls: Table::new(1..=16), ..Stacks::default() };
        let (mut recorder, output, mut ids) = (Recorder::new(&stacks), Kept::default(), Vec::new());
        // The low bits of a path choose the outer frames, which a shortened stack lacks.
        for path in (0..20).chain((1..8).map(|inner| inner << 21)) {
            by_path(path, 24, &mut || ids.push(recorder.current(&stacks, &output).unwrap_or(0)));
        }

        assert_eq!(ids[10..], [11, 12, 13, 13, 13, 13, 13, 13, 13, 13, 14, 15, 16, 0, 0, 0, 0]);
        assert_eq!(output.definitions.borrow()[12].locations.len(), SHORTENED_DEPTH);
        assert_eq!(output.notices.take().len(), 2);
    }
}
