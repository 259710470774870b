//! What `--names clkp` and `--names clkp-exact` add to a trace, for queries that were written for
//! opencl-kernel-profiler.

use super::Output;
use super::calls::Thread;
use super::commands::Queue;
use crate::packets::{Event, On, Span, Text};
use clprof_api::Function;
use clprof_format::schema::codec::Encoder;
use clprof_format::schema::{Argument, ProgramContent, ProgramId};
use clprof_options::Names;
use clprof_spool::record::Command;

/// The arguments that the slice of a call gets.
pub struct CallArguments {
    /// The function that was called.
    pub function: Function,
    /// The program that the call created, or whose kernel it launched.
    program: ProgramId,
    launch: Option<Launch>,
}

struct Launch {
    kernel_name: String,
    global: [u64; 3],
}

impl CallArguments {
    pub fn of_program(program: u64, content: ProgramContent) -> Option<Self> {
        let is_new = !matches!(content, ProgramContent::Options(_));
        is_new.then(|| Self {
            function: content.function(),
            program: ProgramId(program),
            launch: None,
        })
    }

    pub fn of_launch(launch: &Command, kernel_name: &str) -> Self {
        Self {
            function: const { Function::of_row("clEnqueueNDRangeKernel") },
            program: ProgramId(launch.program),
            launch: Some(Launch { kernel_name: kernel_name.to_owned(), global: launch.global }),
        }
    }

    pub fn encode(&self, to: &mut Event) {
        to.program(Argument::Program, self.program);
        if let Some(Launch { kernel_name, global }) = &self.launch {
            to.name(Argument::KernelName, kernel_name);
            let keys = [Argument::GlobalX, Argument::GlobalY, Argument::GlobalZ];
            keys.into_iter().zip(global).for_each(|(key, &size)| to.number(key, size));
        }
    }
}

/// Whether the trace gets the events and arguments of this module.
#[inline]
pub fn is_wanted(out: &Output) -> bool {
    out.packets.names != Names::Plain && out.is_detailed()
}

/// Writes the events for a new queue. `properties` are the flags that the program asked for, if it
/// gave any.
pub fn queue_created(
    out: &mut Output,
    thread: &Thread,
    queue: &mut Queue,
    ns: u64,
    properties: Option<u64>,
) {
    let on_thread = On::Track(&thread.lane.track);
    match properties {
        Some(flags) => out
            .packets
            .clkp_instant(on_thread, ns, "clCreateCommandQueue-properties")
            .number("properties", flags),
        None => drop(out.packets.clkp_instant(
            on_thread,
            ns,
            "clCreateCommandQueue-properties-not-found",
        )),
    }
    let lane = queue.instants.take(&mut out.packets, 0, 0);
    out.packets.clkp_instant(
        On::Track(&lane.track),
        ns,
        &format!("clkp-queue_{}", queue.fact.queue),
    );
}

/// Writes the event which says that a program was dumped to the file at `path`.
pub fn program_dumped(out: &mut Output, thread: &Thread, ns: u64, path: &[u8]) {
    out.packets
        .clkp_instant(On::Track(&thread.lane.track), ns, "writeProgramOnDisk")
        .text("dir", Text::Inline(path));
}

/// Writes the span `wait`, from a launch's call until the layer saw it end. Few queries need that
/// event, and it doubles the size of a trace, so only `clkp-exact` writes it.
#[inline]
pub fn launch_ended(out: &mut Output, queue: &mut Queue, wait: Span) {
    if out.packets.names == Names::ClkpExact {
        let lane = queue.waits.take(&mut out.packets, wait.start, wait.end);
        out.packets.clkp_slice(&lane.track, wait, "clkp_wait");
        out.packets.clkp_instant(On::Track(&lane.track), wait.end, "clkp-callback");
    }
}
