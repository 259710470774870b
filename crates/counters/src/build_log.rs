//! Reads registers and spills from the log that NVIDIA's compiler writes under `-cl-nv-verbose`.

/// The resources that NVIDIA's assembler, ptxas, reports for one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The kernel's name.
    pub kernel: String,
    /// Registers for each work-item.
    pub registers: Option<u64>,
    /// The bytes that are spilled to memory because the registers ran out.
    pub spill_bytes: Option<u64>,
}

/// Returns the usage of every kernel that a build log mentions.
pub fn parse(log: &str) -> Vec<Usage> {
    let mut kernels: Vec<Usage> = Vec::new();
    // The log also lists the properties of helper functions among a kernel's lines. Remember which
    // function the current lines describe, so that a helper's spills are not taken for the
    // kernel's.
    let mut function = "";
    for line in log.lines() {
        if let Some((_, rest)) = line.split_once("Compiling entry function '") {
            let kernel = rest.split('\'').next().unwrap_or_default().to_owned();
            kernels.push(Usage { kernel, ..Usage::default() });
        } else if let Some((_, name)) = line.split_once("Function properties for ") {
            function = name.trim();
        } else if let Some(usage) = kernels.last_mut() {
            usage.registers = usage.registers.or(number_before(line, " registers"));
            if function == usage.kernel {
                usage.spill_bytes =
                    usage.spill_bytes.or(number_before(line, " bytes spill stores"));
            }
        }
    }
    kernels
}

fn number_before(line: &str, words: &str) -> Option<u64> {
    line.split_once(words)?.0.rsplit(' ').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kernel_gets_its_own_figures() {
        let log = "(): Warning: 3 registers\n\
            ptxas info    : Compiling entry function 'big' for 'sm_90a'\n\
            ptxas info    : Function properties for helper\n\
            ptxas         .     0 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads\n\
            ptxas info    : Function properties for big\n\
            ptxas         .     1200 bytes stack frame, 96 bytes spill stores, 80 bytes spill loads\n\
            ptxas info    : Used 255 registers, used 1 barriers, 260 bytes smem\n\
            ptxas info    : Compiling entry function 'small' for 'sm_90a'\n\
            ptxas info    : Used 8 registers, used 0 barriers";
        let figures = |usage: Usage| (usage.kernel, usage.registers, usage.spill_bytes);
        assert_eq!(
            parse(log).into_iter().map(figures).collect::<Vec<_>>(),
            [("big".into(), Some(255), Some(96)), ("small".into(), Some(8), None)]
        );
        assert_eq!(parse("\n"), []);
    }
}
