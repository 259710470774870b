//! Stacks in a kernel's code become a profile: each instruction with its lines and its text.

use super::disassembly;
use super::module::{Function, LineTable, Module};
use anyhow::Result;
use clprof_inspection::Instruction;
use std::collections::BTreeMap;
use std::path::Path;

/// The samples in one module. A frame that made a call has an address inside that call's instruction,
/// so the time of a library's function lands there.
#[derive(Clone, Default)]
pub struct Stacks {
    /// The samples by their frames, the innermost first.
    pub samples: BTreeMap<Vec<u64>, u64>,
    /// For each call that left the module, an address in memory inside the function that it called.
    pub callees: BTreeMap<u64, u64>,
}

/// The instructions of each function that has samples. One that was reached by several calls is there
/// once for each.
pub fn instructions(
    module: &Module,
    kernel: &str,
    stacks: &Stacks,
    others: &[Module],
    scratch: &Path,
) -> Result<Vec<Instruction>> {
    let dwarf = module.dwarf().map_err(anyhow::Error::msg)?;
    let lines = LineTable::new(&dwarf)?;
    let functions = module.functions();
    let mut by_function = BTreeMap::<Option<usize>, Vec<(&[u64], u64)>>::new();
    for (stack, &samples) in &stacks.samples {
        let function = functions.iter().position(|it| it.addresses.contains(&stack[0]));
        by_function.entry(function).or_default().push((stack, samples));
    }

    let mut names = Names { modules: others, functions: BTreeMap::new() };
    let mut instructions = Vec::new();
    for (function, sampled) in by_function {
        let function = function.map(|index| &functions[index]);
        let mut texts =
            function.map(|it| disassembly::instructions(module, it, scratch)).unwrap_or_default();
        // A JIT calls through a register, which does not show what is called.
        for (&call, &callee) in
            function.iter().flat_map(|it| stacks.callees.range(it.addresses.clone()))
        {
            if let Some(((_, text), name)) =
                texts.range_mut(..=call).next_back().zip(names.find(callee))
            {
                *text = format!("{text}  ({name})");
            }
        }
        let mut samples = BTreeMap::<(u64, &[u64]), u64>::new();
        samples.extend(texts.keys().map(|&address| ((address, &[][..]), 0)));
        for (stack, count) in sampled {
            let start = texts.range(..=stack[0]).next_back().map_or(stack[0], |(&start, _)| start);
            *samples.entry((start, &stack[1..])).or_default() += count;
        }
        let frames = |address: u64, callers: &[u64]| {
            let own = function.and_then(|it| lines.next_with_line(address, it.addresses.end));
            let addresses = [own.unwrap_or(address)].into_iter().chain(callers.iter().copied());
            addresses.flat_map(|address| lines.frames(address, kernel)).collect()
        };
        instructions.extend(samples.into_iter().map(|((address, callers), samples)| Instruction {
            function: function.map_or("unnamed code", source_name).to_owned(),
            address: address - function.map_or(0, |it| it.addresses.start),
            text: texts.get(&address).cloned(),
            frames: frames(address, callers),
            samples,
            ..Instruction::default()
        }));
    }
    Ok(instructions)
}

/// The kernel's own name for the function that PoCL makes of it.
fn source_name(function: &Function) -> &str {
    let kernel = function.name.strip_prefix(super::POCL_KERNEL);
    kernel.map_or(&function.name, |name| name.strip_suffix("_workgroup").unwrap_or(name))
}

/// The names of functions outside the kernel's module.
struct Names<'a> {
    modules: &'a [Module<'a>],
    /// The functions of the modules that have been needed, by their places in `modules`.
    functions: BTreeMap<usize, Vec<Function>>,
}

impl Names<'_> {
    fn find(&mut self, in_memory: u64) -> Option<&str> {
        let mut modules = self.modules.iter().enumerate();
        let (index, address) =
            modules.find_map(|(index, it)| Some((index, it.own_address(in_memory)?)))?;
        let functions =
            self.functions.entry(index).or_insert_with(|| self.modules[index].functions());
        Some(&functions.iter().find(|it| it.addresses.contains(&address))?.name)
    }
}
