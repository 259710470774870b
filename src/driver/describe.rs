//! Asks the driver about devices and kernels, for the facts that describe them in the trace.

use super::{Handle, kind};
use clprof_format::schema::{Device, DeviceKind, KernelResources};
use opencl_sys::*;

const INTEL_SPILL_BYTES: cl_uint = 0x4109;
const INTEL_REGISTERS: cl_uint = 0x425B;
const DEVICE_UUID: cl_uint = 0x106A;
const DEVICE_PCI_BUS_INFO: cl_uint = 0x410F;
/// NVIDIA's queries for the domain, the bus and the slot.
const NVIDIA_PCI_ADDRESS: [cl_uint; 3] = [0x400A, 0x4008, 0x4009];

/// Describes a device. The caller fills in its id.
pub fn device(device: Handle<kind::Device>) -> Device {
    let info = device.info();
    let text = |name| info.text(name).trim().to_owned();
    let small = |name| info.get::<u32>(name).map_or(0, u64::from);
    let large = |name| info.get::<u64>(name).unwrap_or(0);
    let kind = match large(CL_DEVICE_TYPE) {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        bits if bits & CL_DEVICE_TYPE_ACCELERATOR != 0 => DeviceKind::Accelerator,
        _ => DeviceKind::Other,
    };
    let extensions = text(CL_DEVICE_EXTENSIONS);
    Device {
        device: 0,
        name: text(CL_DEVICE_NAME),
        platform: device.platform().map(|it| it.info().text(CL_PLATFORM_NAME)).unwrap_or_default(),
        vendor: text(CL_DEVICE_VENDOR),
        driver: text(CL_DRIVER_VERSION),
        kind,
        compute_units: small(CL_DEVICE_MAX_COMPUTE_UNITS),
        clock_mhz: small(CL_DEVICE_MAX_CLOCK_FREQUENCY),
        max_work_group_size: info.get::<usize>(CL_DEVICE_MAX_WORK_GROUP_SIZE).unwrap_or(0) as u64,
        global_memory_bytes: large(CL_DEVICE_GLOBAL_MEM_SIZE),
        local_memory_bytes: large(CL_DEVICE_LOCAL_MEM_SIZE),
        unified_memory: info
            .get::<u32>(CL_DEVICE_HOST_UNIFIED_MEMORY)
            .ok()
            .map(|it| it != CL_FALSE),
        uuid: uuid(device, &extensions),
        pci_address: pci_address(device, &extensions),
    }
}

fn uuid(device: Handle<kind::Device>, extensions: &str) -> Option<String> {
    let bytes = extensions.contains("cl_khr_device_uuid").then(|| device.info().list(DEVICE_UUID));
    let hex = format!("{:032x}", u128::from_be_bytes(bytes?.ok()?.try_into().ok()?));
    Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}

fn pci_address(device: Handle<kind::Device>, extensions: &str) -> Option<String> {
    let info = device.info();
    let [domain, bus, slot, function]: [u32; 4] = if extensions.contains("cl_khr_pci_bus_info") {
        info.list(DEVICE_PCI_BUS_INFO).ok()?.try_into().ok()?
    } else if extensions.contains("cl_nv_device_attribute_query") {
        let [domain, bus, slot] = NVIDIA_PCI_ADDRESS.map(|name| info.get::<u32>(name).ok());
        [domain?, bus?, slot?, 0]
    } else {
        return None;
    };
    Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}"))
}

/// Describes what a kernel needs on a device. The caller fills in the names and ids.
pub fn kernel(kernel: Handle<kind::Kernel>, device: Handle<kind::Device>) -> KernelResources {
    let info = kernel.work_group_info(device);
    let size = |name| info.get::<usize>(name).ok().map(|size| size as u64);
    let required = info.get::<[usize; 3]>(CL_KERNEL_COMPILE_WORK_GROUP_SIZE).ok();
    // Only Intel's GPUs get Intel's queries, because another driver could report an unknown query to
    // the program's error callback.
    let is_intel_gpu =
        device.info().text(CL_DEVICE_EXTENSIONS).contains("cl_intel_required_subgroup_size")
            && device.info().get(CL_DEVICE_TYPE).is_ok_and(|it: u64| it & CL_DEVICE_TYPE_GPU != 0);
    KernelResources {
        max_work_group_size: size(CL_KERNEL_WORK_GROUP_SIZE),
        preferred_multiple: size(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE),
        required_work_group_size: required
            .filter(|size| *size != [0; 3])
            .map(|size| size.map(|n| n as u64)),
        local_memory_bytes: info.get(CL_KERNEL_LOCAL_MEM_SIZE).ok(),
        private_memory_bytes: info.get(CL_KERNEL_PRIVATE_MEM_SIZE).ok(),
        registers: is_intel_gpu
            .then(|| info.get::<u32>(INTEL_REGISTERS).ok())
            .flatten()
            .map(u64::from),
        spill_bytes: is_intel_gpu.then(|| info.get(INTEL_SPILL_BYTES).ok()).flatten(),
        ..KernelResources::default()
    }
}
