//! Chooses the backend for an OpenCL device.

use crate::{Backend, Problem, cupti, perf};
use opencl_sys::{
    CL_DEVICE_NAME, CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU, CL_DEVICE_VENDOR_ID, cl_device_info,
};
use std::path::Path;

const NVIDIA: u32 = 0x10DE;
const DEVICE_UUID_KHR: cl_device_info = 0x106A;
/// The queries of `cl_nv_device_attribute_query` for the PCI domain, bus and slot.
const DEVICE_PCI_NV: [cl_device_info; 3] = [0x400A, 0x4008, 0x4009];

/// An OpenCL runtime for the CPU whose worker threads can be recognised.
struct CpuRuntime {
    /// A part of the platform's name.
    platform: &'static str,
    /// Prefixes of the file names of the libraries that start the worker threads.
    libraries: &'static [&'static str],
}

const CPU_RUNTIMES: [CpuRuntime; 2] = [
    CpuRuntime { platform: "Portable Computing", libraries: &["libpocl"] },
    CpuRuntime { platform: "Intel", libraries: &["libtbb", "libintelocl", "libtask_executor"] },
];

/// The hardware behind an OpenCL device. Devices with equal targets share one sampler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// The CPU. The runtime's worker threads are started by libraries whose names have these
    /// prefixes.
    Cpu(&'static [&'static str]),
    /// An NVIDIA GPU.
    Nvidia {
        /// The GPU's UUID, by which CUDA's device is found.
        uuid: Option<[u8; 16]>,
        /// The GPU's PCI domain, bus and slot, for drivers that report no UUID.
        pci: Option<[u32; 3]>,
    },
    /// A device without counters, and the reason.
    Unsupported(Problem),
}

impl Target {
    /// Identifies a device from its platform's name and its answers to `clGetDeviceInfo`.
    pub fn of(platform: &str, info: impl Fn(cl_device_info) -> Option<Vec<u8>>) -> Self {
        let number = |name| Some(u32::from_ne_bytes(info(name)?.try_into().ok()?));
        if number(CL_DEVICE_VENDOR_ID) == Some(NVIDIA) {
            let uuid = info(DEVICE_UUID_KHR).and_then(|bytes| bytes.try_into().ok());
            let pci: Option<Vec<u32>> = DEVICE_PCI_NV.into_iter().map(number).collect();
            return Self::Nvidia { uuid, pci: pci.and_then(|address| address.try_into().ok()) };
        }
        let kind = info(CL_DEVICE_TYPE).and_then(|bytes| bytes.try_into().ok());
        let is_cpu = kind.is_some_and(|kind| u64::from_ne_bytes(kind) & CL_DEVICE_TYPE_CPU != 0);
        let name = info(CL_DEVICE_NAME).unwrap_or_default();
        let has_workers = !name.starts_with(b"basic") && !name.starts_with(b"cpu-minimal");
        let why =
            match CPU_RUNTIMES.iter().find(|runtime| is_cpu && platform.contains(runtime.platform))
            {
                Some(runtime) if has_workers => return Self::Cpu(runtime.libraries),
                Some(_) => {
                    "this PoCL device has no worker threads; unset POCL_DEVICES to get one that has"
                }
                None => {
                    "clprof has counters only for NVIDIA GPUs and for the CPU devices of PoCL and \
                 Intel; run the program on one of those, or use this vendor's own profiler"
                }
            };
        Self::Unsupported(why.into())
    }

    /// The index of an NVIDIA GPU among CUDA's devices.
    pub fn cuda_index(&self) -> Result<usize, Problem> {
        let Self::Nvidia { uuid, pci } = *self else {
            return Err("CUDA runs only on NVIDIA's GPUs".into());
        };
        cupti::Driver::load()?.find(uuid, pci)
    }

    /// Opens the backend, which takes up to a second on a GPU. `cupti` is the value of `--cupti`.
    pub fn open(&self, cupti: Option<&Path>) -> Result<Box<dyn Backend>, Problem> {
        match self {
            Self::Cpu(libraries) => Ok(Box::new(perf::Perf::open(libraries)?)),
            Self::Nvidia { uuid, pci } => Ok(Box::new(cupti::Cupti::open(*uuid, *pci, cupti)?)),
            Self::Unsupported(why) => Err(why.clone()),
        }
    }
}

/// One line that names the source of a device's counters, or says why it has none and what to do.
pub fn support(target: &Target, cupti: Option<&Path>) -> Result<String, Problem> {
    let backend = target.open(cupti)?;
    let caveat = backend.caveat().map(|caveat| format!(", but {caveat}")).unwrap_or_default();
    Ok(format!("available from {}{caveat}", backend.name()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use opencl_sys::CL_DEVICE_TYPE_GPU;

    fn target(platform: &str, name: &str, kind: u64, vendor: u32) -> Target {
        Target::of(platform, |query| match query {
            CL_DEVICE_NAME => Some(name.into()),
            CL_DEVICE_TYPE => Some(kind.to_ne_bytes().into()),
            CL_DEVICE_VENDOR_ID => Some(vendor.to_ne_bytes().into()),
            DEVICE_UUID_KHR => None,
            pci => Some((pci & 0xF).to_ne_bytes().into()),
        })
    }

    #[test]
    fn devices_get_their_back_end_or_a_reason() {
        let pocl = "Portable Computing Language";
        assert_eq!(
            target(pocl, "pthread-znver3", CL_DEVICE_TYPE_CPU, 1),
            Target::Cpu(&["libpocl"])
        );
        assert_eq!(
            target("NVIDIA CUDA", "H100", CL_DEVICE_TYPE_GPU, NVIDIA),
            Target::Nvidia { uuid: None, pci: Some([0xA, 8, 9]) }
        );
        let why = |target: Target| support(&target, None).unwrap_err();
        assert!(why(target(pocl, "basic-znver3", CL_DEVICE_TYPE_CPU, 1)).contains("POCL_DEVICES"));
        assert!(why(target("Intel(R) OpenCL", "Arc", CL_DEVICE_TYPE_GPU, 2)).contains("only for"));
    }
}
