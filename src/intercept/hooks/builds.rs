//! Building, compiling and linking programs.

use super::build_callbacks::Callback;
use super::hooks;
use super::programs::{self, id_of};
use crate::driver::{Handle, kind, raw};
use crate::intercept as api;
use crate::state::Call;
use crate::state::program::{Build, Content, Header, Program};
use clprof_format::schema::{Argument, ObjectType, ProgramInputs, program_name};
use clprof_options::Domain;
use clprof_spool::record::{Note, ProgramContent};
use opencl_sys::*;
use std::sync::Arc;

/// The errors that mean that the compiler or linker ran and failed.
const FAILURES: [cl_int; 3] =
    [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_LINK_PROGRAM_FAILURE];

/// A build that has been noted in its program's state.
pub struct Building {
    program: u64,
    options: Vec<u8>,
    /// The program's previous build, which still holds if the driver refuses this one.
    previous: Option<Build>,
}

impl Building {
    /// Notes a build before the driver starts it, because the compiler may crash, and because a
    /// callback may create kernels before the call returns.
    fn begin(call: &Call, program: u64, options: &[u8], headers: Vec<Header>) -> Self {
        programs::record_part(call, program, ProgramContent::Options(call.function), options);
        record_inputs(call, program, headers.iter().map(|header| &header.program));
        call.session.kernels.forget_variants(program);
        let previous = call.session.programs.change(program, |state| {
            let (options, constants) = (options.to_vec(), state.constants.clone());
            state.build.replace(Build { function: call.function, options, headers, constants })
        });
        Self { program, options: options.to_vec(), previous: previous.flatten() }
    }

    /// Gives the call's slice the program, the options, and the log of a failure. `handle` is `None`
    /// if a callback has released the program.
    fn finish(self, call: &Call, handle: Option<Handle<kind::Program>>) {
        let has_failed = FAILURES.contains(&call.status());
        if !call.succeeded() && !has_failed {
            call.session.programs.change(self.program, |state| state.build = self.previous);
        }
        call.add_details(|| {
            let mut details = vec![
                (Argument::Program, program_name(self.program).into_bytes()),
                (Argument::Options, self.options),
            ];
            // A log quotes the source, so it is recorded only if sources are.
            if has_failed && call.session.options_now().records(Domain::Programs) {
                details.extend(handle.map(|it| (Argument::Log, it.build_log().into_bytes())));
            }
            details.into_iter().map(|(key, value)| (key.name().to_owned(), value)).collect()
        });
    }

    /// # Safety
    /// `program` must be the argument of `call`.
    unsafe fn finish_for(self, call: &Call, program: cl_program) {
        let is_alive = id_of(call, program) == Some(self.program);
        // SAFETY: `program` is the call's argument, and `is_alive` says that no callback has
        // released it.
        self.finish(call, is_alive.then(|| unsafe { Handle::new(program) }));
    }
}

fn state_of(call: &Call, program: cl_program) -> Option<Arc<Program>> {
    call.session.programs.get(id_of(call, program)?)
}

fn record_inputs<'a>(
    call: &Call,
    program: u64,
    inputs: impl Iterator<Item = &'a Option<Arc<Program>>>,
) {
    let inputs: Vec<_> = inputs.flatten().map(|input| input.id).collect();
    if !inputs.is_empty() {
        call.thread.define(&Note::ProgramInputs(ProgramInputs { program, inputs }));
    }
}

/// A build or compilation on its way to the driver.
pub struct Request {
    building: Building,
    callback: Option<&'static Callback>,
}

impl Request {
    /// # Safety
    /// `program` must be the argument of `call`.
    unsafe fn finish(self, call: &Call, program: cl_program) {
        self.callback.inspect(|it| it.call_returned(call, Some(self.building.program)));
        // SAFETY: `finish_for` requires `program` to be the call's argument, which the caller
        // guarantees.
        unsafe { self.building.finish_for(call, program) };
    }
}

impl api::clBuildProgram {
    pub unsafe fn before(&mut self, call: &Call) -> Option<Request> {
        let program = id_of(call, self.program)?;
        // SAFETY: the program is valid, so the driver is about to read the options too.
        let building =
            Building::begin(call, program, unsafe { raw::text(self.options) }, Vec::new());
        let (notify, data) = (&mut self.pfn_notify, &mut self.user_data);
        Some(Request {
            building,
            callback: Callback::insert(call, notify, data, CL_BUILD_PROGRAM_FAILURE),
        })
    }
}

impl api::clCompileProgram {
    pub unsafe fn before(&mut self, call: &Call) -> Option<Request> {
        let program = id_of(call, self.program)?;
        // SAFETY: the program is valid, so the driver is about to read the options and the headers too.
        let building = unsafe {
            let names = raw::items(self.header_include_names, self.num_input_headers);
            let headers = raw::items(self.input_headers, self.num_input_headers).zip(names);
            let header = |(handle, name)| Header {
                name: raw::text(name).to_vec(),
                program: state_of(call, handle),
            };
            Building::begin(call, program, raw::text(self.options), headers.map(header).collect())
        };
        let (notify, data) = (&mut self.pfn_notify, &mut self.user_data);
        Some(Request {
            building,
            callback: Callback::insert(call, notify, data, CL_COMPILE_PROGRAM_FAILURE),
        })
    }
}

hooks! { clBuildProgram, clCompileProgram => {
    pub unsafe fn after(&self, call: &Call, request: Option<Request>, _: cl_int) {
        if let Some(request) = request {
            // SAFETY: the program is the call's own argument.
            unsafe { request.finish(call, self.program) };
        }
    }
}}

/// What a link is given. Its program exists only once the driver has made it.
pub struct Link {
    context: usize,
    options: Vec<u8>,
    inputs: Vec<Option<Arc<Program>>>,
}

impl Link {
    /// Adds the program that the link has made, unless it is null.
    pub fn add_program(self, call: &Call, program: cl_program) -> Option<Building> {
        let id = programs::create(
            call,
            program,
            std::ptr::without_provenance_mut(self.context),
            |id| {
                record_inputs(call, id, self.inputs.iter());
                Content::Linked(self.inputs)
            },
        )?;
        Some(Building::begin(call, id, &self.options, Vec::new()))
    }
}

impl api::clLinkProgram {
    /// # Safety
    /// The driver must read the options and the inputs too.
    unsafe fn link(&self, call: &Call) -> Link {
        // SAFETY: the caller guarantees that the driver reads the options and the list of inputs,
        // so both are valid.
        let (options, inputs) = unsafe {
            (raw::text(self.options), raw::items(self.input_programs, self.num_input_programs))
        };
        let inputs = inputs.map(|input| state_of(call, input)).collect();
        Link { context: self.context.addr(), options: options.to_vec(), inputs }
    }

    pub unsafe fn before(&mut self, call: &Call) -> Option<&'static Callback> {
        call.session.objects.get(self.context.addr(), ObjectType::Context)?;
        let callback = Callback::insert(
            call,
            &mut self.pfn_notify,
            &mut self.user_data,
            CL_LINK_PROGRAM_FAILURE,
        )?;
        // SAFETY: the context is valid, so the driver is about to read the other arguments.
        callback.expect_link(unsafe { self.link(call) });
        Some(callback)
    }

    /// A link that fails may still give a program, for its log.
    pub unsafe fn after(
        &self,
        call: &Call,
        callback: Option<&'static Callback>,
        program: cl_program,
    ) {
        // SAFETY: a driver that has made a program, or failed to link, has read the arguments.
        unsafe {
            let building = match callback {
                Some(callback) => callback.linked(call, program),
                None if program.is_null() => None,
                None => self.link(call).add_program(call, program),
            };
            callback.inspect(|it| it.call_returned(call, building.as_ref().map(|it| it.program)));
            match building {
                Some(building) => building.finish_for(call, program),
                None if call.status() == CL_LINK_PROGRAM_FAILURE => call.add_details(|| {
                    vec![(Argument::Options.name().to_owned(), raw::text(self.options).to_vec())]
                }),
                None => {}
            }
        }
    }
}
