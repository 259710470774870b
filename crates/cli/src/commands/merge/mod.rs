//! `clprof merge`: one trace from many, a packet at a time and with one input open.

mod message;
mod numbers;
mod packet;

use crate::output::Output;
use crate::{input, terminal};
use clprof_trace::read::Packets;
use clprof_trace::schema::Process;
use clprof_trace::wire::Message;
use clprof_writer::sink::compressed;
use clprof_writer::sink::field;
use packet::{Clock, Packet, Rewriter};
use rustc_hash::FxHashMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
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
    let mut clocks = clocks(&firsts.collect::<Result<Vec<_>, _>>()?).into_iter();
    let output = Output::create(Some(&args.output), &args.traces)?;
    let mut writer = Writer { output, compress: args.compress, chunk: Vec::new() };
    let mut rewriter = Rewriter::new();
    let warnings = input::read_files(&args.traces, |path, source| {
        rewriter.next_input(clocks.next().unwrap_or_default());
        copy(path, source, &mut rewriter, &mut writer)
    })?;
    writer.flush()?;
    writer.output.finish()?;
    warnings.iter().flatten().for_each(terminal::warn);
    Ok(ExitCode::SUCCESS)
}

/// The output has the clock of the host that booted first, so that no time becomes negative.
/// Traces of one boot move together: their clock is exact, while their wall clock drifts.
fn clocks(inputs: &[Process]) -> Vec<Clock> {
    let mut booted = FxHashMap::default();
    let booted: Vec<i64> = (inputs.iter())
        .map(|input| *booted.entry(boot(input)).or_insert(input.realtime_offset_ns))
        .collect();
    let Some((earliest, first)) = booted.iter().zip(inputs).min_by_key(|input| input.0) else {
        return Vec::new();
    };
    let clock = |(booted, input): (&i64, &Process)| Clock {
        shift_ns: booted.abs_diff(*earliest),
        boot_id: (boot(input) != boot(first)).then(|| boot(first).to_owned()),
    };
    booted.iter().zip(inputs).map(clock).collect()
}

/// Some containers hide the boot id.
fn boot(process: &Process) -> &str {
    if process.boot_id.is_empty() { &process.host } else { &process.boot_id }
}

/// Copies one input, and returns what the user should know about it.
fn copy(
    path: &Path,
    source: &mut dyn Read,
    rewriter: &mut Rewriter,
    writer: &mut Writer,
) -> anyhow::Result<Vec<String>> {
    let mut packets = Packets::new(source)?;
    let (mut new, mut held, mut foreign) = (Vec::new(), Vec::new(), 0);
    while let Some(packet) = packets.next_packet()? {
        new.clear();
        match rewriter.rewrite(packet, &mut new) {
            Err(_) => packets.reject(),
            Ok(Packet::Foreign) => foreign += 1,
            Ok(kind) => {
                held.bytes(field::PACKET, &new);
                // A slice whose end was cut off would stay open to the end of the merged trace.
                if kind == Packet::Whole {
                    writer.write(&held)?;
                    held.clear();
                }
            }
        }
    }
    let left_out = (foreign > 0).then(|| {
        let count = terminal::counted(foreign, "packet");
        format!("{}: left out {count} that clprof did not write", path.display())
    });
    Ok(input::tail_warning(path, packets.tail()).into_iter().chain(left_out).collect())
}

struct Writer {
    output: Output,
    compress: bool,
    chunk: Vec<u8>,
}

impl Writer {
    fn write(&mut self, packets: &[u8]) -> io::Result<()> {
        const CHUNK_BYTES: usize = 1 << 20;
        if self.chunk.len() + packets.len() > CHUNK_BYTES {
            self.flush()?;
        }
        self.chunk.extend(packets);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let packed = (self.compress && !self.chunk.is_empty()).then(|| compressed(&self.chunk));
        self.output.write_all(packed.flatten().as_ref().unwrap_or(&self.chunk))?;
        self.chunk.clear();
        Ok(())
    }
}
