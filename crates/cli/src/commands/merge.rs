//! `clprof merge`: one trace from many.

use crate::output::Output;
use clprof_analysis::input;
use clprof_format::merge::Merger;
use clprof_terminal as terminal;
use clprof_text::counted;
use std::path::PathBuf;
use std::process::ExitCode;

/// Join traces into one
///
/// The traces may be cut, gzipped, compressed or merged before. Those of other hosts are lined up
/// by their wall clocks.
#[derive(clap::Args)]
pub struct Args {
    /// The merged trace
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Compress it; Perfetto opens it as it is
    #[arg(long)]
    compress: bool,
    /// The traces to join
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let firsts = args.traces.iter().map(|path| input::first_process(path));
    let firsts = firsts.collect::<Result<Vec<_>, _>>()?;
    let output = Output::create_trace(&args.output, &args.traces)?;
    let mut merger = Merger::new(output, args.compress, &firsts);
    let copies = input::read_files(&args.traces, |_, source| Ok(merger.add(source)?))?;
    merger.finish()?.finish()?;
    for (path, copied) in args.traces.iter().zip(copies) {
        input::tail_warning(path, copied.tail).inspect(|warning| terminal::warn(warning));
        if copied.foreign_packets > 0 {
            let (path, count) = (path.display(), counted(copied.foreign_packets, "packet"));
            terminal::warn(format_args!("{path}: left out {count} that clprof did not write"));
        }
    }
    Ok(ExitCode::SUCCESS)
}
