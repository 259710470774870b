//! Which events get the category of opencl-kernel-profiler in place of their usual one.

use super::{Event, On, Packets, Span, Text, Track};
use clprof_api::Function;
use clprof_format::perfetto::event;
use clprof_format::schema::{Category, ProgramContent};
use clprof_options::Names;

/// The functions that opencl-kernel-profiler has slices for.
const ITS_FUNCTIONS: [Function; 7] = [
    Function::of_row("clCreateProgramWithSource"),
    Function::of_row("clCreateProgramWithIL"),
    Function::of_row("clCreateProgramWithBinary"),
    Function::of_row("clCreateCommandQueue"),
    Function::of_row("clCreateCommandQueueWithProperties"),
    Function::of_row("clReleaseCommandQueue"),
    Function::of_row("clEnqueueNDRangeKernel"),
];

/// Whether an event gets the category `clkp`.
#[inline]
pub(super) fn is_clkp(names: Names, category: Category, name: Text) -> bool {
    match names {
        Names::Plain => false,
        Names::Clkp => true,
        Names::ClkpExact => is_one_of_its_events(category, name),
    }
}

#[cold]
fn is_one_of_its_events(category: Category, name: Text) -> bool {
    let programs = [ProgramContent::Source, ProgramContent::Il];
    match category {
        Category::Kernel => true,
        Category::Api => ITS_FUNCTIONS.iter().any(|&function| name == function.into()),
        Category::Program => programs.iter().any(|part| name == part.event_name().as_str().into()),
        _ => false,
    }
}

impl Packets {
    /// Begins an instant that only opencl-kernel-profiler's queries look for.
    pub fn clkp_instant<'a>(&'a mut self, on: On<'a>, ns: u64, name: &str) -> Event<'a> {
        let mut event = self.event(on, ns, Some(event::INSTANT));
        event.label(Category::Meta, name.into(), true);
        event
    }

    /// Writes a slice that only opencl-kernel-profiler's queries look for.
    pub fn clkp_slice(&mut self, track: &Track, span: Span, name: &str) {
        self.event(On::Track(track), span.start, Some(event::BEGIN)).label(
            Category::Meta,
            name.into(),
            true,
        );
        self.end(On::Track(track), span.end);
    }
}
