//! The control flow between a kernel's instructions.

use super::{Instruction, SIZE};

/// Which instruction can run after which. A call leads both into its function and past it.
/// The targets of an indirect jump are not known, so it counts as leading to the next instruction.
pub struct Flow {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl Flow {
    /// The flow of a kernel's code.
    pub fn of(code: &[Instruction]) -> Self {
        let next = |(index, instruction): (usize, &Instruction)| -> Vec<usize> {
            let target = instruction.target(index as u64 * SIZE).map(|it| (it / SIZE) as usize);
            let following = instruction.falls_through().then_some(index + 1);
            target.into_iter().chain(following).filter(|&next| next < code.len()).collect()
        };
        let successors: Vec<_> = code.iter().enumerate().map(next).collect();
        let mut predecessors = vec![Vec::new(); code.len()];
        for (index, successors) in successors.iter().enumerate() {
            successors.iter().for_each(|&next| predecessors[next].push(index));
        }
        Self { successors, predecessors }
    }

    /// Visits each instruction that can run before `start`, once. A path ends where `visit` gives false.
    pub fn walk_back(&self, start: usize, visit: impl FnMut(usize) -> bool) {
        walk(&self.predecessors, start, visit);
    }

    /// The same for the instructions that can run after `start`.
    pub fn walk_on(&self, start: usize, visit: impl FnMut(usize) -> bool) {
        walk(&self.successors, start, visit);
    }
}

fn walk(edges: &[Vec<usize>], start: usize, mut visit: impl FnMut(usize) -> bool) {
    let (mut seen, mut pending) = (std::collections::HashSet::new(), edges[start].clone());
    while let Some(index) = pending.pop() {
        if seen.insert(index) && visit(index) {
            pending.extend(&edges[index]);
        }
    }
}
