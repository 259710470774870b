//! The options by which `report`, `diff` and `export` choose a part of a trace.

use clprof_analysis::selection::{Pattern, Selection};

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing a part")]
pub struct SelectionArgs {
    /// Keep what began at this time or later, counted from the start of the run, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    from: Option<u64>,
    /// Keep what began before this time
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    to: Option<u64>,
    /// Keep what was called or enqueued inside ranges whose name contains a match
    #[arg(long, value_name = "REGEX")]
    range: Option<Pattern>,
    /// Keep only the kernels whose raw or printed name contains a match
    #[arg(long, value_name = "REGEX")]
    kernels: Option<Pattern>,
    /// Leave out the kernels whose raw or printed name contains a match
    #[arg(long, value_name = "REGEX")]
    exclude_kernels: Option<Pattern>,
    /// Keep only the commands of this device, as the report numbers it
    #[arg(long, value_name = "N")]
    device: Option<u64>,
    /// Leave out the first N launches of each kernel
    #[arg(long, value_name = "N")]
    skip_first: Option<u64>,
}

fn nanoseconds(text: &str) -> Result<u64, String> {
    clprof_options::duration(text.trim()).map(|time| time.as_nanos() as u64)
}

impl From<SelectionArgs> for Selection {
    fn from(args: SelectionArgs) -> Self {
        let SelectionArgs { from, to, range, kernels, exclude_kernels, device, skip_first } = args;
        Self {
            from_ns: from,
            to_ns: to,
            range,
            kernels,
            exclude_kernels,
            device,
            skip_first: skip_first.unwrap_or(0),
        }
    }
}
