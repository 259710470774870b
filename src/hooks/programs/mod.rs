//! Making and building programs.

mod dumps;

pub use dumps::Dumps;

use super::{hooks, lifetimes};
use crate::api::driver::{Handle, Query};
use crate::api::{self, Call, raw};
use clprof_format::schema::{Argument, ObjectType, program_name};
use clprof_options::Domain;
use clprof_spool::record::{Note, ProgramContent};
use opencl_sys::*;
use std::ffi::c_char;

/// Notes a new program, and gives its id.
fn create(call: &Call, program: cl_program, context: cl_context) -> Option<u64> {
    lifetimes::create(call, ObjectType::Program, program, context).map(|object| object.key().id())
}

/// Dumps and records part of a program. That goes on while recording is paused, because a launch
/// inside a window needs the source from before it.
fn keep(call: &Call, program: u64, content: ProgramContent, bytes: impl FnOnce() -> Vec<u8>) {
    let options = &call.session.options;
    if options.dump_programs.is_some() || options.records(Domain::Programs) && !options.summary_only
    {
        let bytes = bytes();
        let dump = call.session.dumps.write(call, program, content, &bytes);
        call.thread.note(&Note::Program { program, content, bytes, dump });
    }
}

impl api::clCreateProgramWithSource {
    pub fn after(&self, call: &Call, (): (), program: cl_program) {
        let Some(program) = create(call, program, self.context) else { return };
        // SAFETY: the driver has accepted the strings; one without a length is terminated.
        keep(call, program, ProgramContent::Source, || unsafe {
            let lengths = raw::list(self.lengths, self.count);
            let part = |(index, &string): (usize, &*const c_char)| match lengths.get(index) {
                None | Some(0) => raw::text(string),
                Some(&length) => raw::list(string.cast(), length),
            };
            raw::list(self.strings, self.count)
                .iter()
                .enumerate()
                .map(part)
                .collect::<Vec<_>>()
                .concat()
        });
    }
}

hooks! { clCreateProgramWithIL, clCreateProgramWithILKHR => {
    pub fn after(&self, call: &Call, (): (), program: cl_program) {
        if let Some(program) = create(call, program, self.context) {
            // SAFETY: the driver has accepted the IL.
            keep(call, program, ProgramContent::Il, || unsafe { raw::list(self.il.cast(), self.length) }.to_vec());
        }
    }
}}

impl api::clCreateProgramWithBinary {
    pub fn after(&self, call: &Call, (): (), program: cl_program) {
        let Some(program) = create(call, program, self.context) else { return };
        // SAFETY: the driver has accepted a binary and its length for each device.
        unsafe {
            let binaries = raw::items(self.binaries, self.num_devices)
                .zip(raw::items(self.lengths, self.num_devices));
            for (index, (binary, length)) in (0..).zip(binaries) {
                keep(call, program, ProgramContent::Binary(index), || {
                    raw::list(binary, length).to_vec()
                });
            }
        }
    }
}

impl api::clCreateProgramWithBuiltInKernels {
    pub fn after(&self, call: &Call, (): (), program: cl_program) {
        create(call, program, self.context);
    }
}

/// A program's id, and the options that it is built with.
pub struct Build(u64, Vec<u8>);

impl Build {
    /// # Safety
    /// `options` must be null or terminated.
    unsafe fn new(call: &Call, program: u64, options: *const c_char) -> Self {
        // SAFETY: the caller vouches for it.
        let options = unsafe { raw::text(options) }.to_vec();
        keep(call, program, ProgramContent::Options(call.function), || options.clone());
        Self(program, options)
    }

    /// # Safety
    /// If the build itself failed, `program` must be alive.
    unsafe fn show(self, call: &Call, program: cl_program) {
        call.add_details(|| {
            let mut details = vec![
                (Argument::Program, program_name(self.0).into_bytes()),
                (Argument::Options, self.1),
            ];
            let failures =
                [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_LINK_PROGRAM_FAILURE];
            // A log quotes the source, so it goes where the source may.
            if failures.contains(&call.status()) && call.session.options.records(Domain::Programs) {
                // SAFETY: the caller vouches for it.
                details.push((Argument::Log, log(unsafe { Handle::new(program) }).into_bytes()));
            }
            details.into_iter().map(|(key, value)| (key.name().to_owned(), value)).collect()
        });
    }
}

fn log(program: Handle) -> String {
    let devices = program.related(Query::Program, CL_PROGRAM_DEVICES).into_iter();
    let mut logs: Vec<_> =
        devices.map(|device| program.text(Query::Build(device), CL_PROGRAM_BUILD_LOG)).collect();
    logs.retain(|log| !log.trim().is_empty());
    logs.dedup();
    logs.join("\n")
}

hooks! { clBuildProgram, clCompileProgram => {
    /// The options are kept first, in case the compiler crashes.
    pub fn before(&mut self, call: &Call) -> Option<Build> {
        let program = call.session.objects.get(self.program.addr(), ObjectType::Program)?;
        // SAFETY: the program is good, so the driver is about to read the options too.
        Some(unsafe { Build::new(call, program.key().id(), self.options) })
    }

    pub fn after(&self, call: &Call, build: Option<Build>, _: cl_int) {
        // A callback may have released the program.
        let is_alive = call.session.objects.get(self.program.addr(), ObjectType::Program).is_some();
        if let Some(build) = build.filter(|_| is_alive || call.succeeded()) {
            // SAFETY: it is alive unless the build succeeded.
            unsafe { build.show(call, self.program) };
        }
    }
}}

impl api::clLinkProgram {
    /// A link that fails may still give a program, for its log.
    pub fn after(&self, call: &Call, (): (), program: cl_program) {
        if let Some(id) = create(call, program, self.context) {
            // SAFETY: the driver has read the options, and made the program.
            unsafe { Build::new(call, id, self.options).show(call, program) };
        } else if call.status() == CL_LINK_PROGRAM_FAILURE {
            // SAFETY: the driver has read the options.
            let options = unsafe { raw::text(self.options) }.to_vec();
            call.add_details(|| vec![(Argument::Options.name().to_owned(), options)]);
        }
    }
}
