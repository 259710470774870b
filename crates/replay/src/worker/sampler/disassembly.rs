//! The text of machine instructions, from `objdump` if it is installed.

use super::module::{Function, Module};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::Command;

const DISASSEMBLERS: [&str; 2] = ["objdump", "llvm-objdump"];

/// The instructions of a function by their addresses, which are none without a disassembler.
pub fn instructions(module: &Module, function: &Function, scratch: &Path) -> BTreeMap<u64, String> {
    let run = |program: &str| {
        let mut file = tempfile::NamedTempFile::new_in(scratch).ok()?;
        file.write_all(module.bytes).ok()?;
        let output = Command::new(program)
            .args(["--disassemble", "--no-show-raw-insn"])
            .arg(format!("--start-address={:#x}", function.addresses.start))
            .arg(format!("--stop-address={:#x}", function.addresses.end))
            .arg(file.path())
            .output();
        output.ok().filter(|output| output.status.success())
    };
    let text = DISASSEMBLERS.into_iter().find_map(run).map(|output| output.stdout);
    String::from_utf8_lossy(&text.unwrap_or_default()).lines().filter_map(parse).collect()
}

/// Reads a line such as `  1010: jne 1004 <k+0x4>`. A jump's target becomes its offset in the
/// function, which is how addresses are shown.
fn parse(line: &str) -> Option<(u64, String)> {
    let (address, text) = line.split_once(':')?;
    let address = u64::from_str_radix(address.trim(), 16).ok()?;
    let mut words: Vec<_> =
        text.split_whitespace().take_while(|word| !["#", "//"].contains(word)).collect();
    if let [.., absolute, symbol] = words.as_mut_slice()
        && let Some(target) = symbol.strip_prefix('<').and_then(|it| it.strip_suffix('>'))
    {
        *absolute = target.rsplit_once('+').map_or(target, |(_, offset)| offset);
        words.pop();
    }
    Some((address, words.join(" "))).filter(|_| !words.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_instructions_are_read_and_their_addresses_are_short() {
        let text = "k.so:     file format elf64-x86-64\n0000000000001000 <k>:\n\
            \x20   1000:\tvmovss 0x10(%rip),%xmm0        # 2000 <c+0x8>\n\
            \x20   1008:\tjne    1004 <k+0x4>\n  100a: \tbl\t0x1400 <far>";
        let found: Vec<_> = text.lines().filter_map(parse).collect();
        let expected =
            [(0x1000, "vmovss 0x10(%rip),%xmm0"), (0x1008, "jne 0x4"), (0x100a, "bl far")];
        assert_eq!(found, expected.map(|(address, text)| (address, text.to_owned())));
    }
}
