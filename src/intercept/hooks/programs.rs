//! Creating programs.

use super::{hooks, lifetimes};
use crate::driver::raw;
use crate::intercept as api;
use crate::state::Call;
use crate::state::NewObject;
use crate::state::observer::ProgramPart;
use crate::state::program::{Bytes, Content};
use clprof_api::Function;
use clprof_format::schema::{Argument, ObjectType, program_name};
use clprof_options::{Domain, Names};
use clprof_spool::record::{Note, ObjectKey, ProgramContent};
use opencl_sys::*;
use std::ffi::c_char;
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Adds the program that a call has created and returns its id, unless the call failed. `content`
/// is called with that id.
pub fn create(
    call: &Call,
    program: cl_program,
    context: cl_context,
    content: impl FnOnce(u64) -> Content,
) -> Option<u64> {
    if program.is_null() {
        return None;
    }
    let new = NewObject {
        key: new_key(call),
        handle: program.addr(),
        parent: context.addr(),
        bytes: 0,
        flags: 0,
    };
    let id = call.session.objects.create(call, new).key().id();
    call.session.programs.add(id, content(id));
    Some(id)
}

/// The key of a program without a source, IL or binary. opencl-kernel-profiler does not number
/// those, so under `--names clkp` they get ids from a separate range, and the other programs' ids
/// match that tool's.
fn new_key(call: &Call) -> ObjectKey {
    static NEXT_OF_OTHERS: AtomicU64 = AtomicU64::new(1_000_000_000);
    const OTHERS: [Function; 2] =
        [Function::of_row("clLinkProgram"), Function::of_row("clCreateProgramWithBuiltInKernels")];
    if call.session.options.names != Names::Plain && OTHERS.contains(&call.function) {
        return ObjectKey::new(ObjectType::Program, NEXT_OF_OTHERS.fetch_add(1, Relaxed));
    }
    call.session.objects.new_key(ObjectType::Program)
}

/// The id of the program with this handle, if it is known to be alive.
pub fn id_of(call: &Call, program: cl_program) -> Option<u64> {
    call.session.objects.get(program.addr(), ObjectType::Program).map(|object| object.key().id())
}

/// Records a part of a program, and shows it to the observers. That goes on while recording is paused,
/// because a later launch needs the source from before it.
pub fn record_part(call: &Call, program: u64, content: ProgramContent, bytes: &[u8]) {
    let mut part = ProgramPart { program, content, bytes, dump: None };
    call.session.observers.iter().for_each(|observer| observer.program_part(call, &mut part));
    let options = &call.session.options;
    if part.dump.is_some() || options.records(Domain::Programs) && !options.summary_only {
        let dump = part.dump.map(|path| path.into_os_string().into_vec());
        call.thread.define(&Note::Program { program, content, bytes: bytes.to_vec(), dump });
    }
}

/// As [`record_part`], and gives what the program's state keeps of the part.
fn keep(call: &Call, program: u64, content: ProgramContent, bytes: &[u8]) -> Bytes {
    record_part(call, program, content, bytes);
    Bytes::new(bytes, call.session.observers.iter().any(|it| it.needs_program_content()))
}

impl api::clCreateProgramWithSource {
    pub unsafe fn after(&self, call: &Call, (): (), program: cl_program) {
        // SAFETY: the driver has accepted the strings. One without a length is terminated.
        create(call, program, self.context, |id| unsafe {
            let lengths = raw::list(self.lengths, self.count);
            let part = |(index, string): (usize, *const c_char)| match lengths.get(index) {
                None | Some(0) => raw::text(string),
                Some(&length) => raw::list(string.cast(), length),
            };
            let parts: Vec<_> =
                raw::items(self.strings, self.count).enumerate().map(part).collect();
            Content::Source(keep(call, id, ProgramContent::Source, &parts.concat()))
        });
    }
}

hooks! { clCreateProgramWithIL, clCreateProgramWithILKHR => {
    pub unsafe fn after(&self, call: &Call, (): (), program: cl_program) {
        create(call, program, self.context, |id| {
            // SAFETY: the driver has accepted the IL.
            Content::Il(keep(call, id, ProgramContent::Il, unsafe { raw::list(self.il.cast(), self.length) }))
        });
    }
}}

impl api::clCreateProgramWithBinary {
    pub unsafe fn after(&self, call: &Call, (): (), program: cl_program) {
        // SAFETY: the driver has accepted a binary and its length for each device.
        create(call, program, self.context, |id| unsafe {
            let lengths = raw::items(self.lengths, self.num_devices);
            let binaries = raw::items(self.binaries, self.num_devices).zip(lengths);
            let keep = |(index, (binary, length)): (u32, (_, usize))| {
                keep(call, id, ProgramContent::Binary(index), raw::list(binary, length))
            };
            Content::Binaries((0..).zip(binaries).map(keep).collect())
        });
    }
}

impl api::clCreateProgramWithBuiltInKernels {
    pub unsafe fn after(&self, call: &Call, (): (), program: cl_program) {
        create(call, program, self.context, |_| {
            // SAFETY: the driver has accepted the names.
            Content::BuiltIn(Bytes::new(unsafe { raw::text(self.kernel_names) }, true))
        });
    }
}

impl api::clSetProgramSpecializationConstant {
    pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
        if let Some(id) = id_of(call, self.program).filter(|_| call.succeeded()) {
            // SAFETY: the driver has accepted the value and its size.
            let value = unsafe { raw::list(self.spec_value.cast(), self.spec_size) }.to_vec();
            call.session
                .programs
                .change(id, |program| program.constants.insert(self.spec_id, value));
        }
    }
}

impl api::clGetProgramInfo {
    pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
        match self.param_name {
            // SAFETY: the driver has answered with a handle.
            CL_PROGRAM_CONTEXT if call.succeeded() => unsafe {
                lifetimes::lend(call, self.param_value, ObjectType::Context);
            },
            // PoCL compiles when it is asked for binaries, so the call names the program that it was for.
            CL_PROGRAM_BINARY_SIZES | CL_PROGRAM_BINARIES => {
                if let Some(id) = id_of(call, self.program) {
                    let name = Argument::Program.name().to_owned();
                    call.add_details(|| vec![(name, program_name(id).into_bytes())]);
                }
            }
            _ => {}
        }
    }
}
