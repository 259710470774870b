//! Asks CUDA's driver about its devices, without creating a CUDA context.

use super::api::symbol;
use crate::{Peaks, Problem};
use std::ffi::c_int;

const CLOCK_KHZ: c_int = 13;
const MULTIPROCESSORS: c_int = 16;
const MEMORY_CLOCK_KHZ: c_int = 36;
const MEMORY_BUS_BITS: c_int = 37;
/// The attributes that hold a device's PCI domain, bus and slot.
const PCI_ADDRESS: [c_int; 3] = [50, 33, 34];
/// Each warp scheduler issues one instruction per cycle.
const SCHEDULERS_PER_MULTIPROCESSOR: f64 = 4.0;

type GetNumber = unsafe extern "C" fn(*mut c_int) -> c_int;

/// An initialised `libcuda`. Devices are known by their index, as in CUPTI.
pub struct Driver {
    pub devices: usize,
    /// The newest major version of CUDA that the driver supports.
    pub version: c_int,
    attribute: unsafe extern "C" fn(*mut c_int, c_int, c_int) -> c_int,
    uuid: unsafe extern "C" fn(*mut [u8; 16], c_int) -> c_int,
}

impl Driver {
    pub fn load() -> Result<Self, Problem> {
        let library =
            super::locate::load_permanently("libcuda.so.1".as_ref()).map_err(|error| {
                format!(
                    "{error}; install NVIDIA's driver, in a container with its compute capability"
                )
            })?;
        let old = |name| format!("NVIDIA's driver lacks {name}; update it");
        let (mut devices, mut version) = (0, 0);
        // SAFETY: each symbol is given the type that `cuda.h` declares, and each call writes at
        // most one integer, to a local.
        unsafe {
            let init: unsafe extern "C" fn(u32) -> c_int =
                symbol(library, "cuInit").map_err(old)?;
            let code = init(0);
            if code != 0 {
                return Err(format!("CUDA does not start (cuInit gave {code}); see 'nvidia-smi'"));
            }
            symbol::<GetNumber>(library, "cuDeviceGetCount").map_err(old)?(&mut devices);
            symbol::<GetNumber>(library, "cuDriverGetVersion").map_err(old)?(&mut version);
            Ok(Self {
                devices: devices as usize,
                version: version / 1000,
                attribute: symbol(library, "cuDeviceGetAttribute").map_err(old)?,
                uuid: symbol(library, "cuDeviceGetUuid_v2").map_err(old)?,
            })
        }
    }

    /// The index of the device with this UUID, or else of the one at this PCI address.
    pub fn find(&self, uuid: Option<[u8; 16]>, pci: Option<[u32; 3]>) -> Result<usize, Problem> {
        let by_uuid = |&device: &usize| uuid.is_some() && self.uuid(device) == uuid;
        let address = |device| PCI_ADDRESS.map(|part| self.attribute(device, part));
        let by_pci = |&device: &usize| pci.is_some_and(|pci| address(device) == pci.map(Some));
        let found = (0..self.devices).find(by_uuid).or_else(|| (0..self.devices).find(by_pci));
        found.ok_or_else(|| "CUDA does not see this GPU; check CUDA_VISIBLE_DEVICES".into())
    }

    pub fn peaks(&self, device: usize) -> Peaks {
        let product = |first, second| {
            let value = |name| self.attribute(device, name).filter(|&n| n > 0).map(f64::from);
            Some(value(first)? * value(second)? * 1000.0)
        };
        Peaks {
            // The memory moves data on both edges of its clock.
            bytes_per_second: product(MEMORY_CLOCK_KHZ, MEMORY_BUS_BITS)
                .map(|bits| bits * 2.0 / 8.0),
            instructions_per_second: product(CLOCK_KHZ, MULTIPROCESSORS)
                .map(|cycles| cycles * SCHEDULERS_PER_MULTIPROCESSOR),
        }
    }

    fn attribute(&self, device: usize, name: c_int) -> Option<u32> {
        let mut value = 0;
        // SAFETY: `cuDeviceGetAttribute` writes one integer to `value`, and rejects a bad device.
        (unsafe { (self.attribute)(&mut value, name, device as c_int) } == 0)
            .then_some(value as u32)
    }

    fn uuid(&self, device: usize) -> Option<[u8; 16]> {
        let mut uuid = [0; 16];
        // SAFETY: `cuDeviceGetUuid_v2` writes 16 bytes to `uuid`, and rejects a bad device.
        (unsafe { (self.uuid)(&mut uuid, device as c_int) } == 0).then_some(uuid)
    }
}
