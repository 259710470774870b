//! The rules `pageable-transfers` and `unused-transfers`, about transfers that are slow or
//! needless.

use super::memory::describe_buffer;
use super::{Advice, Rule, Run};
use crate::stacks::{ByStack, Share};
use crate::{Context, grow};
use clprof_api::Domain;
use clprof_format::read::{AnyFact, Command, Event, Kind, State};
use clprof_format::schema::{CommandType, DeviceKind, Direction, Placement};
use clprof_text::{bytes, counted, duration, rate};

const PAGEABLE_TRANSFERS: Rule = Rule {
    name: "pageable-transfers",
    action: "transfer from pinned memory",
    native: "Make a buffer with CL_MEM_ALLOC_HOST_PTR, map it once, keep the host's data in that \
             mapping, and pass its pointer to the reads and writes.",
    pyopencl: "Make a Buffer with mem_flags.ALLOC_HOST_PTR, map it once with enqueue_map_buffer, keep \
               the host's data in the array that it gives, and copy from and to that.",
    python: "Use the library's pinned (page-locked) host memory if it offers any. Otherwise move less: \
             keep the data on the device between steps, and upload what does not change only once.",
};

const UNUSED_TRANSFERS: Rule = Rule {
    name: "unused-transfers",
    action: "drop the uploads that nothing uses",
    native: "Write a buffer only if a kernel will read it, or check that the kernel gets the buffer \
             that was meant.",
    pyopencl: "Copy to the device only what a kernel will read, or check that the kernel gets the \
               array that was meant.",
    python: "Move to the device only the arrays that are used there.",
};

/// Below this size, a transfer's time is mostly its round trip, which pinning does not shorten.
const LARGE_TRANSFER_BYTES: u64 = 1 << 20;

/// Allocating pinned memory costs about as much as it saves in this many transfers.
const FEWEST_TRANSFERS: u64 = 4;

/// A faster transfer than this is not held up by the driver's copy into its own pinned memory.
const PAGEABLE_BYTES_PER_SECOND: f64 = 20e9;

/// Large reads and writes between a discrete GPU and the program's ordinary memory.
#[derive(Default)]
pub struct PageableTransfers {
    /// A transfer that is larger than every pinned allocation so far cannot have used one.
    largest_pinned_bytes: u64,
    count: u64,
    bytes: u64,
    total_ns: u64,
    by_stack: ByStack,
}

impl PageableTransfers {
    #[inline]
    pub fn add(&mut self, event: &Event, context: &Context) {
        use CommandType::*;
        match &event.kind {
            // In format 1 it is unknown where memory lives, so any of it may be pinned.
            Kind::Fact(AnyFact::Alloc(alloc))
                if matches!(alloc.placement, None | Some(Placement::Host | Placement::Shared)) =>
            {
                self.largest_pinned_bytes = self.largest_pinned_bytes.max(alloc.bytes);
            }
            Kind::Command(
                transfer @ Command {
                    r#type:
                        ReadBuffer | WriteBuffer | ReadBufferRect | WriteBufferRect | ReadImage
                        | WriteImage,
                    direction: Some(Direction::HostToDevice | Direction::DeviceToHost),
                    state: State::Timed,
                    bytes: Some(size @ LARGE_TRANSFER_BYTES..),
                    device,
                    ..
                },
            ) if *size > self.largest_pinned_bytes => {
                let process = &context.processes[event.process];
                let discrete = process.device(*device).is_some_and(|device| {
                    device.kind == DeviceKind::Gpu && device.unified_memory == Some(false)
                });
                if discrete && process.records(Domain::Memory) && process.trimmed_ns.is_none() {
                    self.count += 1;
                    grow(&mut self.bytes, *size);
                    grow(&mut self.total_ns, event.duration_ns);
                    self.by_stack.add(
                        transfer.stack(),
                        Share { bytes: *size, ..Share::of_time(event.duration_ns) },
                    );
                }
            }
            _ => {}
        }
    }

    /// The advice states no saving, because the trace does not say how fast the bus is.
    pub fn advise(&self, run: &Run) -> Option<Advice> {
        let per_second = self.bytes as f64 * 1e9 / self.total_ns as f64;
        let slow = self.count >= FEWEST_TRANSFERS && per_second < PAGEABLE_BYTES_PER_SECOND;
        (slow && run.matters(self.total_ns, 10)).then(|| {
            let message = format!(
                "{} moved {} between the GPU and ordinary host memory in {}, at {}. The driver must \
                 copy such memory through a pinned buffer of its own.",
                counted(self.count, "transfer"),
                bytes(self.bytes),
                duration(self.total_ns),
                rate(per_second, "B")
            );
            run.advice(&PAGEABLE_TRANSFERS, self.total_ns, &self.by_stack, message)
        })
    }
}

pub fn unused(run: &Run) -> Option<Advice> {
    let unused = run.report.buffers.findings.get(run.index)?.unused.as_ref()?;
    let (uploads, (worst, _)) = (&unused.uploads, unused.worst.as_ref()?);
    run.matters(uploads.total_ns, 5).then(|| {
        let message = format!(
            "{} ({}) took {}, and no command used the data before it was overwritten or freed. The \
             most time went to {}.",
            counted(uploads.count, "upload"),
            bytes(uploads.bytes),
            duration(uploads.total_ns),
            describe_buffer(worst)
        );
        Advice {
            cost_ns: Some(uploads.total_ns),
            ..run.advice(&UNUSED_TRANSFERS, uploads.total_ns, &uploads.by_stack, message)
        }
    })
}
