//! Reads the output of `nvdisasm --print-code`.

use std::collections::BTreeMap;

/// The text of the instruction at each offset, from lines such as `/*0040*/  MOV R1, R2 ;`.
pub fn parse_disassembly(output: &str) -> BTreeMap<u64, String> {
    let instruction = |line: &str| {
        let (offset, rest) = line.trim_start().strip_prefix("/*")?.split_once("*/")?;
        let words: Vec<_> = rest.split_once(';')?.0.split_whitespace().collect();
        Some((u64::from_str_radix(offset, 16).ok()?, words.join(" ")))
    };
    output.lines().filter_map(instruction).collect()
}
