//! Asks the driver about devices and kernels.

use crate::api::driver::{Handle, Query};
use clprof_format::schema::{Device, KernelResources};
use opencl_sys::*;

const INTEL_SPILL_BYTES: cl_uint = 0x4109;
const INTEL_REGISTERS: cl_uint = 0x425B;

pub fn device(id: u64, device: Handle) -> Device {
    let text = |name| device.text(Query::Device, name).trim().to_owned();
    let small = |name| device.get::<u32>(Query::Device, name).map_or(0, u64::from);
    let large = |name| device.get::<u64>(Query::Device, name).unwrap_or(0);
    let platform = device.related(Query::Device, CL_DEVICE_PLATFORM).pop();
    let kinds = [
        (CL_DEVICE_TYPE_GPU, "gpu"),
        (CL_DEVICE_TYPE_CPU, "cpu"),
        (CL_DEVICE_TYPE_ACCELERATOR, "accelerator"),
    ];
    let kind = large(CL_DEVICE_TYPE);
    Device {
        device: id,
        name: text(CL_DEVICE_NAME),
        platform: platform.map(|it| it.text(Query::Platform, CL_PLATFORM_NAME)).unwrap_or_default(),
        vendor: text(CL_DEVICE_VENDOR),
        driver: text(CL_DRIVER_VERSION),
        kind: kinds
            .iter()
            .find(|known| known.0 & kind != 0)
            .map_or("other", |known| known.1)
            .to_owned(),
        compute_units: small(CL_DEVICE_MAX_COMPUTE_UNITS),
        clock_mhz: small(CL_DEVICE_MAX_CLOCK_FREQUENCY),
        max_work_group_size: device
            .get::<usize>(Query::Device, CL_DEVICE_MAX_WORK_GROUP_SIZE)
            .unwrap_or(0) as u64,
        global_memory_bytes: large(CL_DEVICE_GLOBAL_MEM_SIZE),
        local_memory_bytes: large(CL_DEVICE_LOCAL_MEM_SIZE),
    }
}

/// All but the names and the device's id.
pub fn kernel(kernel: Handle, device: Handle) -> KernelResources {
    let query = Query::WorkGroup(device);
    let size = |name| kernel.get::<usize>(query, name).ok().map(|size| size as u64);
    let required = kernel.get::<[usize; 3]>(query, CL_KERNEL_COMPILE_WORK_GROUP_SIZE).ok();
    // A query that a driver does not know could reach the program's error callback.
    let is_intel_gpu = device
        .text(Query::Device, CL_DEVICE_EXTENSIONS)
        .contains("cl_intel_required_subgroup_size")
        && device
            .get::<u64>(Query::Device, CL_DEVICE_TYPE)
            .is_ok_and(|kind| kind & CL_DEVICE_TYPE_GPU != 0);
    KernelResources {
        max_work_group_size: size(CL_KERNEL_WORK_GROUP_SIZE),
        preferred_multiple: size(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE),
        required_work_group_size: required
            .filter(|size| *size != [0; 3])
            .map(|size| size.map(|n| n as u64)),
        local_memory_bytes: kernel.get(query, CL_KERNEL_LOCAL_MEM_SIZE).ok(),
        private_memory_bytes: kernel.get(query, CL_KERNEL_PRIVATE_MEM_SIZE).ok(),
        registers: is_intel_gpu
            .then(|| kernel.get::<u32>(query, INTEL_REGISTERS).ok())
            .flatten()
            .map(u64::from),
        spill_bytes: is_intel_gpu.then(|| kernel.get(query, INTEL_SPILL_BYTES).ok()).flatten(),
        ..KernelResources::default()
    }
}
