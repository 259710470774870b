//! Creating kernels, and setting their arguments.

use super::hooks;
use crate::driver::{Handle, kind, raw};
use crate::intercept::{self as api, Word};
use crate::state::{Call, ExecInfo, Kernel, lock};
use clprof_format::schema::ObjectType;
use clprof_spool::record::ObjectKey;
use opencl_sys::*;

/// Adds a new kernel. Its name is the one that the program asked for, or else the driver's.
fn create(
    call: &Call,
    kernel: Handle<kind::Kernel>,
    program: usize,
    name: Option<&[u8]>,
) -> &'static Kernel {
    let objects = &call.session.objects;
    let object =
        objects.create(call, objects.describe(ObjectType::Kernel, kernel.address(), program));
    let name = name.map(|name| String::from_utf8_lossy(name).into_owned());
    let name = name.unwrap_or_else(|| kernel.info().text(CL_KERNEL_FUNCTION_NAME));
    call.session.kernels.add(call.thread, object, name)
}

/// The state of a kernel, even if its creation was not seen.
#[cold]
pub fn adopt(call: &Call, kernel: Handle<kind::Kernel>) -> &'static Kernel {
    let object = call.session.objects.adopt(call.thread, kernel.address(), ObjectType::Kernel);
    object.kernel.get().unwrap_or_else(|| {
        call.session.kernels.add(call.thread, object, kernel.info().text(CL_KERNEL_FUNCTION_NAME))
    })
}

/// The state of a kernel that the driver has accepted, given what `before` had found for it.
///
/// # Safety
/// `handle` must be an argument of the call.
#[inline(always)]
unsafe fn accepted(
    call: &Call,
    found: Option<&'static Kernel>,
    handle: cl_kernel,
) -> Option<&'static Kernel> {
    // SAFETY: the driver has accepted the kernel.
    call.succeeded().then(|| found.unwrap_or_else(|| adopt(call, unsafe { Handle::new(handle) })))
}

impl api::clCreateKernel {
    pub unsafe fn after(&self, call: &Call, (): (), kernel: cl_kernel) {
        if call.succeeded() {
            // SAFETY: the driver has accepted the name, and made the kernel.
            let (kernel, name) = unsafe { (Handle::new(kernel), raw::text(self.kernel_name)) };
            create(call, kernel, self.program.addr(), Some(name));
        }
    }
}

impl api::clCreateKernelsInProgram {
    pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
        if call.succeeded() && !self.kernels.is_null() {
            // SAFETY: the driver has accepted the program, and written its kernels and their number.
            unsafe {
                let program = Handle::<kind::Program>::new(self.program);
                let all =
                    || program.info().get::<usize>(CL_PROGRAM_NUM_KERNELS).unwrap_or(0) as u32;
                let count = raw::read(self.num_kernels_ret).unwrap_or_else(all);
                for kernel in raw::items(self.kernels, count.min(self.num_kernels)) {
                    create(call, Handle::new(kernel), program.address(), None);
                }
            }
        }
    }
}

impl api::clCloneKernel {
    pub unsafe fn after(&self, call: &Call, (): (), kernel: cl_kernel) {
        if call.succeeded() {
            // SAFETY: the driver has made the kernel.
            let kernel = unsafe { Handle::<kind::Kernel>::new(kernel) };
            let clone = create(call, kernel, kernel.program().map_or(0, Handle::address), None);
            let source = call.session.objects.kernel(self.source_kernel.addr());
            source.inspect(|source| clone.copy_settings(source));
        }
    }
}

/// What is known of a `clSetKernelArg` before the driver gets it.
#[derive(Clone, Copy)]
pub struct Setting {
    kernel: Option<&'static Kernel>,
    /// The object whose handle the value is, or [`ObjectKey::NONE`].
    object: ObjectKey,
}

impl api::clSetKernelArg {
    /// # Safety
    /// The value must be null, or have the size that the call says.
    #[inline(always)]
    unsafe fn handle_sized_value(&self) -> Option<usize> {
        if self.arg_size != size_of::<cl_mem>() {
            return None;
        }
        // SAFETY: the caller guarantees that the value is null or has the size that was passed,
        // which is that of a handle here.
        unsafe { raw::read(self.arg_value.cast()) }
    }

    /// A released handle is reported here, because the driver may crash on it.
    #[inline(always)]
    fn find_object(call: &Call, value: Option<usize>) -> ObjectKey {
        let is_argument = |kind: ObjectType| {
            kind.is_mem_object() || matches!(kind, ObjectType::Sampler | ObjectType::Queue)
        };
        let object =
            value.and_then(|it| call.session.objects.check_if_known(call, it, is_argument));
        object.unwrap_or(ObjectKey::NONE)
    }

    #[inline(always)]
    pub unsafe fn before(&mut self, call: &Call) -> Setting {
        let kernel = call.session.objects.kernel(self.kernel.addr());
        // SAFETY: the kernel is valid, so the driver is about to read the value too.
        let value = kernel.and_then(|_| unsafe { self.handle_sized_value() });
        Setting { kernel, object: Self::find_object(call, value) }
    }

    #[inline(always)]
    pub unsafe fn after(&self, call: &Call, setting: Setting, _: cl_int) {
        // SAFETY: `self.kernel` is this call's argument, and the value is read only if the driver
        // has accepted it.
        unsafe {
            let Some(kernel) = accepted(call, setting.kernel, self.kernel) else { return };
            let (arguments, index) = (&kernel.arguments, self.arg_index);
            let object = match setting.kernel {
                Some(_) => setting.object,
                None => Self::find_object(call, self.handle_sized_value()),
            };
            if let (Some(key), Some(handle)) = (object.some(), self.handle_sized_value()) {
                arguments.set_object(index, handle, key);
            } else if self.arg_value.is_null() {
                arguments.set_local(index, self.arg_size);
            } else {
                arguments.set_value(index, raw::list(self.arg_value.cast(), self.arg_size));
            }
        }
    }
}

hooks! {
    clSetKernelArgSVMPointer, clSetKernelArgSVMPointerARM, clSetKernelArgMemPointerINTEL,
    clSetKernelArgDevicePointerEXT => {
    #[inline(always)]
    pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
        let (session, address) = (call.session, self.arg_value.word() as usize);
        // SAFETY: `accepted` requires the handle to be an argument of the call, which `self.kernel`
        // is.
        if let Some(kernel) = unsafe { accepted(call, session.objects.kernel(self.kernel.addr()), self.kernel) } {
            kernel.arguments.set_pointer(self.arg_index, address, session.addresses.locate(session, address));
        }
    }
}}

hooks! { clSetKernelExecInfo, clSetKernelExecInfoARM => {
    pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
        // SAFETY: `self.kernel` is this call's argument, and the value is read only if the driver
        // has accepted it.
        unsafe {
            if let Some(kernel) = accepted(call, call.session.objects.kernel(self.kernel.addr()), self.kernel) {
                let value = exec_info(self.param_name, raw::list(self.param_value.cast(), self.param_value_size));
                lock(&kernel.exec_info).insert(self.param_name, value);
            }
        }
    }
}}

fn exec_info(name: cl_uint, bytes: &[u8]) -> ExecInfo {
    match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS
        | CL_KERNEL_EXEC_INFO_SVM_PTRS_ARM
        | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => ExecInfo::Pointers(
            bytes.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect(),
        ),
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM
        | CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM_ARM => {
            ExecInfo::SystemMemory(bytes.iter().any(|&byte| byte != 0))
        }
        _ => ExecInfo::Other,
    }
}
