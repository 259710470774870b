//! CPython's frames, read from its memory. The GIL is never taken, and no Python code runs.
//!
//! A thread that is inside an OpenCL call cannot change its own frames, and they keep their code
//! objects alive, so it may read them whether or not it holds the GIL. The interpreter's functions
//! that are called here only read a variable.

mod layout;
mod lines;
mod objects;

use crate::hash::{key_of, mix};
use crate::memory::{Direct, Memory};
use crate::native::{Library, NativeFrame, Role, function_size};
use clprof_format::schema::Frame;
use clprof_format::stack::PYTHON_MODULE;
use layout::{Entry, Instruction, Layout, NEXT_THREAD, OBJECT_TYPE, TYPE_SIZE};
use objects::Contents;
use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;

/// The most frames that are walked.
const DEPTH: usize = 128;
/// A list of threads that is longer was read while it changed.
const MOST_THREADS: usize = 4096;

/// One frame of a script.
#[derive(Clone, Copy, Debug)]
pub struct PythonFrame {
    /// What stands for this instruction of this code. It covers the code's contents, because a new
    /// code object often gets the address of one that was freed.
    pub key: u64,
    /// An address in the native frame that runs it, by which the two kinds are put in order.
    pub anchor: Option<usize>,
    code: usize,
    /// The instruction's offset in the bytecode.
    offset: usize,
}

/// A thread that the interpreter knows.
#[derive(Clone, Copy)]
pub struct PythonThread {
    /// The address of its `PyThreadState`.
    pub state: usize,
    pub pthread: usize,
    /// The kernel's id of it, from 3.11 on.
    pub id: Option<u32>,
}

/// A CPython of a version that we know.
pub struct Interpreter {
    layout: Layout,
    code_type: usize,
    /// The code of `_PyEval_EvalFrameDefault`, the interpreter's loop.
    main_loop: Range<usize>,
    this_thread: extern "C" fn() -> usize,
    is_finalizing: extern "C" fn() -> c_int,
    main_interpreter: extern "C" fn() -> usize,
    first_thread: unsafe extern "C" fn(usize) -> usize,
}

impl Interpreter {
    /// The interpreter in `library`, if it has one; or for one that we do not know, what to tell the
    /// user.
    pub fn find(library: Library) -> Option<Result<Self, String>> {
        let unknown = |name: &str| {
            format!(
                "stacks have no Python frames: this is {name}, and they are read only from the \
                 usual 64-bit builds of CPython 3.9 to 3.14, with the GIL"
            )
        };
        if library.symbol(c"PyPy_GetVersion").is_some() {
            return Some(Err(unknown("PyPy")));
        }
        // SAFETY: every CPython has this function, which returns a terminated string that lasts.
        let version = unsafe {
            let version: extern "C" fn() -> *const c_char = function(library, c"Py_GetVersion")?;
            CStr::from_ptr(version()).to_string_lossy()
        };
        let version = version.split(' ').next().unwrap_or_default();
        let known = Layout::of(version).and_then(|layout| Self::with_layout(library, layout));
        Some(known.ok_or_else(|| unknown(&format!("Python {version}"))))
    }

    fn with_layout(library: Library, layout: Layout) -> Option<Self> {
        let code_type = library.symbol(c"PyCode_Type")?;
        // SAFETY: `Direct` reads only the start of a type object, in a module that is never unloaded.
        let memory = unsafe { Direct::new() };
        let has_usual_header =
            memory.word(code_type + OBJECT_TYPE) == library.symbol(c"PyType_Type");
        let has_known_size = match layout.frame.instruction {
            Instruction::Pointer { bytecode, .. } => {
                memory.word(code_type + TYPE_SIZE)? == bytecode
            }
            Instruction::Index { .. } => true,
        };
        let main_loop = library.symbol(c"_PyEval_EvalFrameDefault")?;
        // SAFETY: CPython's headers give these functions these types.
        (has_usual_header && has_known_size).then_some(unsafe {
            Self {
                layout,
                code_type,
                main_loop: main_loop..main_loop + function_size(main_loop).unwrap_or(0),
                this_thread: function(library, c"PyGILState_GetThisThreadState")?,
                is_finalizing: function(library, c"Py_IsFinalizing")
                    .or_else(|| function(library, c"_Py_IsFinalizing"))?,
                main_interpreter: function(library, c"PyInterpreterState_Main")?,
                first_thread: function(library, c"PyInterpreterState_ThreadHead")?,
            }
        })
    }

    /// Whether the interpreter is shutting down, when it frees the frames of threads that still run.
    #[inline(always)]
    fn is_finalizing(&self) -> bool {
        (self.is_finalizing)() != 0
    }

    /// Adds the frames of the calling thread, innermost first.
    #[inline]
    pub fn walk_own(&self, memory: &Direct, frames: &mut Vec<PythonFrame>) {
        if !self.is_finalizing() {
            self.walk((self.this_thread)(), memory, frames);
        }
    }

    /// Adds the frames of the thread with this state. It returns none if one could not be read.
    #[inline]
    pub fn walk(
        &self,
        state: usize,
        memory: &impl Memory,
        frames: &mut Vec<PythonFrame>,
    ) -> Option<()> {
        let Layout { thread, frame: layout, .. } = &self.layout;
        let field = |object: usize, offset: usize| memory.word(object.wrapping_add(offset));
        let byte =
            |object: usize, offset: usize| Some(memory.array::<1>(object.wrapping_add(offset))?[0]);
        let mut c_frame = field(state, thread.frame)?;
        let mut frame =
            thread.through_c_frame.map_or(Some(c_frame), |offset| field(c_frame, offset))?;
        let mut anchored = 0;
        // Shims count too, so that a chain that was read while it changed cannot loop for ever.
        for _ in 0..2 * DEPTH {
            if frame == 0 || frames.len() == DEPTH {
                break;
            }
            if self.is_finalizing() {
                return None;
            }
            let mut anchor = None;
            match layout.entry {
                Entry::Shim { field, least_owner } if byte(frame, field)? >= least_owner => {
                    anchor = Some(frame);
                }
                _ => frames.extend(self.read_frame(frame, memory)?),
            }
            if let Entry::Flag { field: is_entry, previous_c_frame } = layout.entry
                && byte(frame, is_entry)? != 0
            {
                anchor = Some(c_frame);
                c_frame = field(c_frame, previous_c_frame)?;
            }
            if anchor.is_some() {
                frames[anchored..].iter_mut().for_each(|frame| frame.anchor = anchor);
                anchored = frames.len();
            }
            frame = field(frame, layout.caller)?;
        }
        Some(())
    }

    /// The outer none means that the frame is unreadable; the inner, that a traceback would skip it.
    #[inline(always)]
    fn read_frame(&self, frame: usize, memory: &impl Memory) -> Option<Option<PythonFrame>> {
        let layout = &self.layout;
        // From 3.14 on, the low bits of the reference say how it is counted.
        let code = memory.word(frame.wrapping_add(layout.frame.code))? & !3;
        if memory.word(code.wrapping_add(OBJECT_TYPE))? != self.code_type {
            return None;
        }
        let offset = match layout.frame.instruction {
            Instruction::Index { field, unit } => memory.int(frame + field)?.max(0) as usize * unit,
            Instruction::Pointer { field, bytecode, first_traceable } => {
                let first = 2 * memory.int(code + first_traceable)?.max(0) as usize;
                let offset = memory.word(frame + field)?.checked_sub(code + bytecode);
                let Some(offset) = offset.filter(|&offset| offset >= first) else {
                    return Some(None);
                };
                offset
            }
        };
        let [file, name, line_table] = self.contents(code, memory)?;
        let place = (memory.int(code + layout.code.first_line)? as u64) << 32 | offset as u64;
        let contents =
            key_of([file.digest(memory)?, name.digest(memory)?, line_table.digest(memory)?]);
        let key = mix(mix(contents, code as u64), place);
        Some(Some(PythonFrame { key, anchor: None, code, offset }))
    }

    /// The file name, the function's name and the line table of a code object.
    #[inline(always)]
    fn contents(&self, code: usize, memory: &impl Memory) -> Option<[Contents; 3]> {
        let layout = &self.layout;
        let string = |field| Contents::of_string(memory.word(code + field)?, layout, memory);
        let line_table = Contents::of_bytes(memory.word(code + layout.code.line_table)?, memory)?;
        Some([string(layout.code.file)?, string(layout.code.name)?, line_table])
    }

    /// A frame that was just walked, as a trace has it.
    pub fn describe(&self, frame: &PythonFrame, memory: &impl Memory) -> Option<Frame> {
        if self.is_finalizing() {
            return None;
        }
        let [file, name, line_table] = self.contents(frame.code, memory)?;
        let first_line = memory.int(frame.code + self.layout.code.first_line)?;
        Some(Frame {
            module: PYTHON_MODULE.to_owned(),
            function: Some(name.text(memory)?),
            file: Some(file.text(memory)?),
            line: self.layout.code.line_format.line(
                &line_table.bytes(memory)?,
                first_line,
                frame.offset,
            ),
            ..Frame::default()
        })
    }

    /// Gives an anchor to each frame that has none: all of them before 3.11, where each has a native
    /// call of the interpreter's loop to itself.
    pub fn anchor(&self, frames: &mut [PythonFrame], native: &[NativeFrame]) {
        let has_own_call = matches!(self.layout.frame.entry, Entry::EveryFrame);
        let mut calls =
            native.iter().filter(|it| has_own_call && self.main_loop.contains(&it.address));
        let outermost = native.iter().rfind(|it| it.role == Role::Interpreter);
        for frame in frames.iter_mut().filter(|frame| frame.anchor.is_none()) {
            frame.anchor = calls.next().or(outermost).map(|call| call.stack_pointer);
        }
    }

    /// The threads of the main interpreter.
    pub fn threads(&self, memory: &impl Memory) -> Vec<PythonThread> {
        let interpreter = (self.main_interpreter)();
        if interpreter == 0 || self.is_finalizing() {
            return Vec::new();
        }
        // SAFETY: it reads one field of the main interpreter, which lasts until the end of finalising.
        let first = unsafe { (self.first_thread)(interpreter) };
        let field = |state: usize, offset| memory.word(state.wrapping_add(offset));
        let thread = |state| {
            let id = self.layout.thread.kernel_id.and_then(|offset| field(state, offset));
            let pthread = field(state, self.layout.thread.pthread)?;
            Some(PythonThread { state, pthread, id: id.map(|id| id as u32) })
        };
        let states = std::iter::successors(Some(first), |&state| field(state, NEXT_THREAD));
        states.take(MOST_THREADS).map_while(thread).collect()
    }
}

/// # Safety
/// `F` must be a pointer to a function of the type that the symbol has.
unsafe fn function<F>(library: Library, name: &CStr) -> Option<F> {
    // SAFETY: a pointer to a function is an address, and the caller guarantees its type.
    library.symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}
