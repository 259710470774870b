//! The stacks of a process. Symbols are looked up only when they are shown, because reading debug
//! information would hold up the rings.

use clprof_format::schema::{Frame, Stack};
use std::collections::BTreeMap;

/// Gives frames their function, file and line.
pub type Symbolize = Box<dyn FnMut(&[Frame]) -> Vec<Frame>>;

pub struct Stacks {
    /// Each stack, and whether it has been through `symbolize`.
    stacks: BTreeMap<u64, (Stack, bool)>,
    symbolize: Option<Symbolize>,
}

impl Stacks {
    pub fn new(symbolize: Option<Symbolize>) -> Self {
        Self { stacks: BTreeMap::new(), symbolize }
    }

    pub fn add(&mut self, stack: Stack) {
        self.stacks.insert(stack.stack, (stack, false));
    }

    pub fn frames(&mut self, id: u64) -> &[Frame] {
        self.stacks.get_mut(&id).map_or(&[], |entry| &resolve(entry, &mut self.symbolize).frames)
    }

    /// Every stack with its symbols; none if there are no symbols to be had.
    pub fn resolve_all(&mut self) -> impl Iterator<Item = &Stack> {
        let count = if self.symbolize.is_some() { usize::MAX } else { 0 };
        self.stacks.values_mut().take(count).map(|entry| resolve(entry, &mut self.symbolize))
    }
}

fn resolve<'a>(
    (stack, resolved): &'a mut (Stack, bool),
    symbolize: &mut Option<Symbolize>,
) -> &'a Stack {
    if let Some(symbolize) = symbolize
        && !std::mem::replace(resolved, true)
    {
        stack.frames = symbolize(&stack.frames);
    }
    stack
}
