//! Makes one trace from many, a packet at a time and with one input open.

mod message;
mod numbers;
mod packet;

use crate::perfetto;
use crate::read::{Error, Packets, Tail};
use crate::schema::Process;
use crate::wire::{Message, compressed};
use packet::{Clock, Packet, Rewriter};
use rustc_hash::FxHashMap;
use std::io::{self, Read, Write};

const CHUNK_BYTES: usize = 1 << 20;

/// Copies traces into one output, and renumbers whatever would collide there.
pub struct Merger<W> {
    output: W,
    compress: bool,
    chunk: Vec<u8>,
    clocks: std::vec::IntoIter<Clock>,
    rewriter: Rewriter,
}

/// What [`Merger::add`] found in an input.
pub struct Copied {
    /// How the input ended.
    pub tail: Tail,
    /// How many packets were left out because another producer wrote them.
    pub foreign_packets: u64,
}

impl<W: Write> Merger<W> {
    /// `first_processes` holds the first process of each input, in the order in which the inputs
    /// will be added.
    pub fn new(output: W, compress: bool, first_processes: &[Process]) -> Self {
        let clocks = clocks(first_processes).into_iter();
        Self { output, compress, chunk: Vec::new(), clocks, rewriter: Rewriter::new() }
    }

    /// Copies the next input, up to its end or to the first damaged packet.
    pub fn add(&mut self, source: impl Read) -> Result<Copied, Error> {
        self.rewriter.next_input(self.clocks.next().unwrap_or_default());
        let mut packets = Packets::new(source)?;
        let (mut new, mut held, mut foreign_packets) = (Vec::new(), Vec::new(), 0);
        while let Some(packet) = packets.next_packet()? {
            new.clear();
            match self.rewriter.rewrite(packet, &mut new) {
                Err(_) => packets.reject(),
                Ok(Packet::Foreign) => foreign_packets += 1,
                Ok(kind) => {
                    held.bytes(perfetto::PACKET, &new);
                    // A slice's begin is held back until its end arrives. If the end was cut off,
                    // the slice would otherwise stay open to the end of the merged trace.
                    if kind == Packet::Whole {
                        self.write(&held)?;
                        held.clear();
                    }
                }
            }
        }
        Ok(Copied { tail: packets.tail(), foreign_packets })
    }

    /// Writes the last packets and gives the output back.
    pub fn finish(mut self) -> io::Result<W> {
        self.flush()?;
        Ok(self.output)
    }

    fn write(&mut self, packets: &[u8]) -> io::Result<()> {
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

/// Works out how far to shift each input's times. The output uses the clock of the host that booted
/// first, so that no time becomes negative. Traces from one boot get the same shift, because they
/// share an exact clock while their offsets to the wall clock drift.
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

/// Identifies a process's boot. The host's name is used where a container hides the boot id.
fn boot(process: &Process) -> &str {
    if process.boot_id.is_empty() { &process.host } else { &process.boot_id }
}
