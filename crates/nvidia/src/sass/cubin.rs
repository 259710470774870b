//! Reads a kernel's code and its line table from a cubin, which is an ELF file.

use super::{Instruction, SIZE};
use anyhow::{Context, Result};
use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::BTreeMap;

/// A kernel's machine code, with that of the functions that it calls.
#[derive(Debug, Default)]
pub struct Code {
    /// The instructions. The one at index `n` has the offset `n * SIZE`.
    pub instructions: Vec<Instruction>,
    /// The name of each function, by the offset that it begins at.
    pub functions: BTreeMap<u64, String>,
    /// The line of PTX from each offset on.
    ptx_lines: BTreeMap<u64, u32>,
}

impl Code {
    /// Reads a cubin that has no other kernel.
    pub fn read(cubin: &[u8], kernel: &str, architecture: u32) -> Result<Self> {
        let file = object::File::parse(cubin).context("cannot read the kernel's machine code")?;
        let text = file.section_by_name(&format!(".text.{kernel}"));
        let text =
            text.with_context(|| format!("the machine code has no kernel named {kernel}"))?;
        let chunks = text.data()?.as_chunks().0.iter();
        let symbols = file.symbols().filter(|symbol| {
            symbol.kind() == SymbolKind::Text && symbol.section_index() == Some(text.index())
        });
        let table = file.section_by_name(".nv_debug_line_sass").map(|it| it.data()).transpose()?;
        Ok(Self {
            instructions: chunks.map(|&bytes| Instruction::new(bytes, architecture)).collect(),
            functions: symbols
                .map(|symbol| Ok((symbol.address(), symbol.name()?.to_owned())))
                .collect::<Result<_>>()?,
            ptx_lines: read_lines(table.unwrap_or_default())
                .context("cannot read the line table of the kernel's machine code")?,
        })
    }

    /// The index of the instruction at an offset from the start of a function.
    pub fn index(&self, function: &str, offset: u64) -> Option<usize> {
        let (start, _) = self.functions.iter().find(|(_, name)| *name == function)?;
        Some(((start + offset) / SIZE) as usize).filter(|&index| index < self.instructions.len())
    }

    /// The offset and the name of the function that holds an offset.
    pub fn function_at(&self, offset: u64) -> Option<(u64, &str)> {
        self.functions.range(..=offset).next_back().map(|(&start, name)| (start, name.as_str()))
    }

    /// Whether an offset lies in one of the assembler's own routines, such as that for a division.
    pub fn is_internal(&self, offset: u64) -> bool {
        self.function_at(offset).is_some_and(|(_, name)| name.contains("$__internal_"))
    }

    /// The line of PTX that the instruction at an offset was made from.
    pub fn ptx_line(&self, offset: u64) -> Option<u32> {
        let (_, &line) = self.ptx_lines.range(..=offset).next_back()?;
        Some(line).filter(|_| !self.is_internal(offset))
    }
}

/// Reads a table in DWARF's format. Its one sequence starts at the kernel, so it needs no relocation.
fn read_lines(table: &[u8]) -> gimli::Result<BTreeMap<u64, u32>> {
    let mut lines = BTreeMap::new();
    if table.is_empty() {
        return Ok(lines);
    }
    let program = DebugLine::new(table, LittleEndian).program(DebugLineOffset(0), 8, None, None)?;
    let mut rows = program.rows();
    while let Some((_, row)) = rows.next_row()? {
        lines.extend(row.line().map(|line| (row.address(), line.get() as u32)));
    }
    Ok(lines)
}
