//! Making kernels, and setting their arguments.

use super::hooks;
use crate::api::driver::{Handle, Query};
use crate::api::{self, Call, kernel_argument, raw};
use crate::objects::{New, Object};
use clprof_format::schema::ObjectType;
use clprof_spool::record::Note;
use opencl_sys::*;

/// Gives a kernel its name: the one that the program asked for, or else the driver's.
fn name(call: &Call, object: &Object, kernel: Handle, given: Option<&[u8]>) {
    let given = given.map(|name| String::from_utf8_lossy(name).into_owned());
    let name = given.unwrap_or_else(|| kernel.text(Query::Kernel, CL_KERNEL_FUNCTION_NAME));
    object.name.set(Some(call.session.kernels.named(call.thread, name)));
}

fn create(call: &Call, kernel: Handle, program: usize, given: Option<&[u8]>) -> &'static Object {
    let objects = &call.session.objects;
    let key = objects.new_key(ObjectType::Kernel);
    let object = objects
        .create(call, New { key, handle: kernel.address(), parent: program, bytes: 0, flags: 0 });
    name(call, object, kernel, given);
    object
}

/// The object of a kernel that the driver has accepted, with a name even if its making was not seen.
#[cold]
pub fn adopt(call: &Call, kernel: Handle) -> &'static Object {
    let object = call.session.objects.adopt(call.thread, kernel.address(), ObjectType::Kernel);
    if object.name.get().is_none() {
        name(call, object, kernel, None);
    }
    object
}

impl api::clCreateKernel {
    pub fn after(&self, call: &Call, (): (), kernel: cl_kernel) {
        if call.succeeded() {
            // SAFETY: the driver has accepted the name, and made the kernel.
            let (kernel, name) = unsafe { (Handle::new(kernel), raw::text(self.kernel_name)) };
            create(call, kernel, self.program.addr(), Some(name));
        }
    }
}

impl api::clCreateKernelsInProgram {
    pub fn after(&self, call: &Call, (): (), _: cl_int) {
        if call.succeeded() && !self.kernels.is_null() {
            // SAFETY: the driver has accepted the program, and written its kernels and their number.
            unsafe {
                let all = || {
                    Handle::new(self.program)
                        .get::<usize>(Query::Program, CL_PROGRAM_NUM_KERNELS)
                        .unwrap_or(0)
                };
                let count = raw::read(self.num_kernels_ret).unwrap_or_else(|| all() as u32);
                for kernel in raw::items(self.kernels, count.min(self.num_kernels)) {
                    create(call, Handle::new(kernel), self.program.addr(), None);
                }
            }
        }
    }
}

impl api::clCloneKernel {
    pub fn after(&self, call: &Call, (): (), kernel: cl_kernel) {
        if call.succeeded() {
            // SAFETY: the driver has made the kernel.
            let kernel = unsafe { Handle::new(kernel) };
            let program =
                kernel.related(Query::Kernel, CL_KERNEL_PROGRAM).pop().map_or(0, Handle::address);
            let to = create(call, kernel, program, None).key().id();
            let source = call.session.objects.get(self.source_kernel.addr(), ObjectType::Kernel);
            if let Some(source) = source.filter(|_| call.session.options.call_args) {
                call.thread.note(&Note::KernelCloned { from: source.key().id(), to });
            }
        }
    }
}

/// With `--call-args`, keeps an argument for the launches to come, also while nothing is recorded.
#[cold]
fn note_argument(call: &Call, kernel: cl_kernel, index: cl_uint, value: String) {
    if let Some(kernel) = call.session.objects.get(kernel.addr(), ObjectType::Kernel) {
        call.add_details(|| vec![("value".to_owned(), value.clone().into_bytes())]);
        call.thread.note(&Note::KernelArgument { kernel: kernel.key().id(), index, value });
    }
}

impl api::clSetKernelArg {
    #[inline(always)]
    pub fn before(&mut self, call: &Call) {
        let objects = &call.session.objects;
        if self.arg_size == size_of::<cl_mem>()
            && objects.get(self.kernel.addr(), ObjectType::Kernel).is_some()
            // SAFETY: the kernel is good, and the program says that the value has this size.
            && let Some(value) = unsafe { raw::read(self.arg_value.cast::<usize>()) }
        {
            objects.check_if_known(call, value, |kind| {
                kind.is_mem_object() || kind == ObjectType::Sampler
            });
        }
    }

    #[inline(always)]
    pub fn after(&self, call: &Call, (): (), _: cl_int) {
        if call.session.options.call_args && call.succeeded() {
            // SAFETY: the driver has accepted the value and its size.
            let bytes = (!self.arg_value.is_null())
                .then(|| unsafe { raw::list(self.arg_value.cast(), self.arg_size) });
            note_argument(
                call,
                self.kernel,
                self.arg_index,
                kernel_argument(call, self.arg_size, bytes),
            );
        }
    }
}

hooks! { clSetKernelArgSVMPointer, clSetKernelArgMemPointerINTEL => {
    pub fn after(&self, call: &Call, (): (), _: cl_int) {
        if call.session.options.call_args && call.succeeded() {
            let known = call.session.objects.live(self.arg_value.addr()).map(|object| object.key().to_string());
            let value = known.unwrap_or_else(|| format!("{:p}", self.arg_value));
            note_argument(call, self.kernel, self.arg_index, value);
        }
    }
}}
