//! Native frames, unwound by the tables that C++ exceptions use, so that no frame pointers are needed.
//!
//! Reading those tables is slow, so what they say of an address is cached as a [`Rule`]. The cache is
//! keyed by module as well as by address, and each walk asks the linker anew which module is where.
//! A library that is unloaded therefore leaves nothing stale behind.

mod frame_pointer;
mod libgcc;
mod linker;
mod module;
mod rules;
mod stack;

pub use linker::{Library, Linker, function_size};
pub use module::{Module, Role};
pub use stack::{CopiedStack, Registers};

use crate::memory::{Direct, Memory};
use clprof_format::schema::Frame;
use rules::{Base, Rule, Scratch};
use stack::{OwnStack, StackMemory};

/// The most frames that are walked, with those of the layer and of an interpreter.
const DEPTH: usize = 192;
/// The cache of rules has this many sets. With only one rule in each, a third of
/// all deep stacks would have two addresses that put each other out on every walk.
const RULE_SETS: usize = 1024;
const RULES_PER_SET: usize = 4;
/// A program may load and unload libraries for ever; past this many, all are forgotten.
const MOST_MODULES: usize = 256;

/// One frame of the last walk.
#[derive(Clone, Copy, Debug)]
pub struct NativeFrame {
    /// What stands for this place in this module.
    pub key: u64,
    pub address: usize,
    pub stack_pointer: usize,
    pub role: Role,
    /// Its module's index in the unwinder; none for code that was generated at run time.
    module: Option<u16>,
}

#[derive(Clone, Copy, Default)]
struct CachedRule {
    key: u64,
    rule: Rule,
}

/// Unwinds stacks for one thread at a time.
pub struct Unwinder {
    /// The result of the last walk, innermost first.
    pub frames: Vec<NativeFrame>,
    /// Whether it has met a module since this was last cleared.
    pub has_new_modules: bool,
    linker: Linker,
    modules: Vec<Module>,
    rules: Box<[[CachedRule; RULES_PER_SET]]>,
    scratch: Option<Box<Scratch>>,
}

impl Unwinder {
    pub fn new(linker: Linker) -> Self {
        Self {
            frames: Vec::with_capacity(DEPTH),
            has_new_modules: false,
            linker,
            modules: Vec::new(),
            rules: vec![[CachedRule::default(); RULES_PER_SET]; RULE_SETS].into(),
            scratch: None,
        }
    }

    /// Walks the stack of the calling thread.
    #[inline(never)]
    pub fn walk_own(&mut self) {
        // SAFETY: `Direct` reads only the modules of this thread's frames, which cannot be unloaded
        // while the thread has yet to return into them.
        let memory = unsafe { Direct::new() };
        let start = Registers::here().and_then(|at| Some((at, OwnStack::above(at.stack_pointer)?)));
        if !start.is_some_and(|(registers, stack)| self.walk(registers, &stack, &memory)) {
            self.walk_with_libgcc(&memory);
        }
    }

    /// Walks a stack by the cached rules, and says whether they were enough for it.
    #[inline(always)]
    pub fn walk(
        &mut self,
        mut at: Registers,
        stack: &impl StackMemory,
        memory: &impl Memory,
    ) -> bool {
        self.begin();
        let mut module = None;
        while self.frames.len() < DEPTH {
            let key = self.push(at.address, at.stack_pointer, &mut module, memory);
            let Some(module) = module else { break };
            let rule = self.rule(key, at.address, module);
            if rule.base == Base::TooComplex {
                return false;
            }
            if rule.base == Base::FramePointer && at.frame_pointer.is_none() {
                at.frame_pointer = self.find_frame_pointer(at, module, stack, memory);
            }
            let Some(caller) = caller_of(at, rule, stack) else { break };
            at = caller;
        }
        true
    }

    #[cold]
    #[inline(never)]
    fn find_frame_pointer(
        &self,
        at: Registers,
        module: u16,
        stack: &impl StackMemory,
        memory: &impl Memory,
    ) -> Option<usize> {
        let function =
            self.modules[usize::from(module)].tables.as_ref()?.function_start(at.address)?;
        frame_pointer::find(function, at.stack_pointer, stack, memory)
    }

    #[cold]
    fn walk_with_libgcc(&mut self, memory: &Direct) {
        self.begin();
        // Nothing that might panic runs inside libgcc's callback.
        let mut found = Vec::with_capacity(DEPTH);
        libgcc::walk(&mut |address, stack_pointer| {
            found.push((address, stack_pointer));
            found.len() < DEPTH
        });
        let mut module = None;
        for (address, stack_pointer) in found {
            self.push(address, stack_pointer, &mut module, memory);
        }
    }

    #[inline(always)]
    fn begin(&mut self) {
        self.frames.clear();
        if self.modules.len() > MOST_MODULES {
            self.modules.clear();
        }
    }

    /// Adds a frame and returns its key. `module` goes from that of the frame before to this one's.
    #[inline(always)]
    fn push(
        &mut self,
        address: usize,
        stack_pointer: usize,
        module: &mut Option<u16>,
        memory: &impl Memory,
    ) -> u64 {
        let mapping = module.map(|index| self.modules[usize::from(index)].mapping);
        if !mapping.is_some_and(|mapping| (mapping.start..mapping.end).contains(&address)) {
            *module = self.find_module(address, memory);
        }
        let known = module.map(|index| &self.modules[usize::from(index)]);
        let key = known.map_or(0, |module| module.salt).wrapping_add(address as u64);
        let role = known.map_or(Role::Other, |module| module.role);
        self.frames.push(NativeFrame { key, address, stack_pointer, role, module: *module });
        key
    }

    #[inline]
    fn find_module(&mut self, address: usize, memory: &impl Memory) -> Option<u16> {
        let mapping = self.linker.mapping_of(address, memory)?;
        let known = self.modules.iter().position(|module| module.is(mapping, memory));
        let index = known.unwrap_or_else(|| {
            self.modules.push(Module::describe(mapping, memory));
            self.has_new_modules = true;
            self.modules.len() - 1
        });
        Some(index as u16)
    }

    #[inline(always)]
    fn rule(&mut self, key: u64, address: usize, module: u16) -> Rule {
        let set = (key ^ key >> 10) as usize % RULE_SETS;
        match self.rules[set].iter().find(|cached| cached.key == key) {
            Some(cached) => cached.rule,
            None => self.new_rule(set, key, address, module),
        }
    }

    /// Reads a rule from the tables, and puts it in place of the oldest of its set.
    #[cold]
    #[inline(never)]
    fn new_rule(&mut self, set: usize, key: u64, address: usize, module: u16) -> Rule {
        let scratch = self.scratch.get_or_insert_with(new_scratch);
        // libgcc may know a module whose headers we could not read.
        let unknown = Rule { base: Base::TooComplex, ..Rule::default() };
        let tables = self.modules[usize::from(module)].tables.as_ref();
        let rule = tables.map_or(unknown, |tables| tables.rule(address, scratch));
        self.rules[set].rotate_right(1);
        self.rules[set][0] = CachedRule { key, rule };
        rule
    }

    /// The module of a frame of the last walk.
    pub fn module_of(&self, frame: &NativeFrame) -> Option<&Module> {
        frame.module.map(|index| &self.modules[usize::from(index)])
    }

    /// A frame of the last walk, as a trace has it.
    pub fn describe(&self, frame: &NativeFrame) -> Frame {
        let generated = || Frame { offset: frame.address as u64, ..Frame::default() };
        self.module_of(frame).map_or_else(generated, |module| module.frame(frame.address))
    }
}

/// It is built on the stack before it is boxed, so it stays out of the walk's own frame.
#[cold]
#[inline(never)]
fn new_scratch() -> Box<Scratch> {
    Box::new(Scratch::new_in())
}

#[inline(always)]
fn caller_of(callee: Registers, rule: Rule, stack: &impl StackMemory) -> Option<Registers> {
    let base = match rule.base {
        Base::StackPointer => callee.stack_pointer,
        Base::FramePointer => callee.frame_pointer?,
        Base::Outermost | Base::TooComplex => return None,
    };
    let stack_pointer = base.wrapping_add_signed(rule.offset as isize);
    if stack_pointer <= callee.stack_pointer {
        return None;
    }
    let frame_pointer = match rule.frame_pointer_offset {
        0 => callee.frame_pointer,
        // In an epilogue the slot is already below the stack, and the register has been restored.
        offset => {
            stack.word(stack_pointer.wrapping_add_signed(offset.into())).or(callee.frame_pointer)
        }
    };
    // A return address is just past its call, which may be the last instruction of its function.
    let address = stack.word(stack_pointer.wrapping_sub(size_of::<usize>()))?.checked_sub(1)?;
    Some(Registers { address, stack_pointer, frame_pointer })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;

    #[inline(never)]
    fn nested(depth: usize, innermost: &mut dyn FnMut()) {
        if depth == 0 {
            innermost()
        } else {
            nested(black_box(depth - 1), innermost)
        }
        black_box(depth);
    }

    fn places(unwinder: &Unwinder) -> Vec<[usize; 2]> {
        unwinder.frames.iter().map(|frame| [frame.address, frame.stack_pointer]).collect()
    }

    #[test]
    fn cached_rules_find_the_frames_that_libgcc_does() {
        for linker in [Linker::new(), Linker::without_find_object()] {
            let mut unwinder = Unwinder::new(linker);
            for depth in [20, 20, 5] {
                nested(depth, &mut || {
                    unwinder.walk_own();
                    let ours = places(&unwinder);
                    // SAFETY: `Direct` reads only this thread's frames.
                    unwinder.walk_with_libgcc(&unsafe { Direct::new() });
                    // The innermost two are of the walk and of this closure.
                    assert!(ours.len() > depth + 2, "{ours:x?}");
                    assert!(places(&unwinder).ends_with(&ours[2..]), "{ours:x?}");
                });
            }
            let executable = std::env::current_exe().unwrap();
            assert_eq!(unwinder.describe(&unwinder.frames[0]).module, executable.to_str().unwrap());
        }
    }

    #[test]
    fn a_deep_stack_keeps_its_innermost_frames() {
        let mut unwinder = Unwinder::new(Linker::new());
        nested(1000, &mut || unwinder.walk_own());
        assert_eq!(unwinder.frames.len(), DEPTH);
    }
}
