//! The devices of this machine, and what they say about themselves.

use crate::Checked;
use anyhow::Result;
use cl3::device::{CL_DEVICE_TYPE_ALL, get_device_data, get_device_ids};
use cl3::error_codes::CL_PLATFORM_NOT_FOUND_KHR;
use cl3::platform::{get_platform_data, get_platform_ids};
use cl3::types::{cl_device_id, cl_device_info, cl_platform_id, cl_platform_info};

/// One device of one platform.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    platform: cl_platform_id,
    id: cl_device_id,
}

/// Every device of every platform, in the loader's order.
pub fn devices() -> Result<Vec<Device>> {
    let platforms = match get_platform_ids() {
        Err(CL_PLATFORM_NOT_FOUND_KHR) => Vec::new(),
        found => found.checked("clGetPlatformIDs")?,
    };
    let mut devices = Vec::new();
    for platform in platforms {
        let ids = get_device_ids(platform, CL_DEVICE_TYPE_ALL).checked("clGetDeviceIDs")?;
        devices.extend(ids.into_iter().map(|id| Device { platform, id }));
    }
    Ok(devices)
}

impl Device {
    /// The driver's handle of the device.
    pub fn id(self) -> cl_device_id {
        self.id
    }

    /// The driver's handle of the device's platform.
    pub fn platform(self) -> cl_platform_id {
        self.platform
    }

    /// Makes a context that holds only this device.
    pub fn context(self) -> Result<opencl3::context::Context> {
        opencl3::context::Context::from_device(&self.id.into()).checked("clCreateContext")
    }

    /// The answer to a `clGetDeviceInfo` query, if the device knows the query.
    pub fn bytes(self, query: cl_device_info) -> Option<Vec<u8>> {
        get_device_data(self.id, query).ok()
    }

    /// The answer to a `clGetDeviceInfo` query for text; empty if the device does not know it.
    pub fn text(self, query: cl_device_info) -> String {
        text(&self.bytes(query).unwrap_or_default())
    }

    /// The answer to a `clGetDeviceInfo` query for an integer of 32 or 64 bits.
    pub fn number(self, query: cl_device_info) -> Option<u64> {
        let bytes = self.bytes(query)?;
        let narrow = || Some(u32::from_ne_bytes(bytes[..].try_into().ok()?).into());
        bytes[..].try_into().ok().map(u64::from_ne_bytes).or_else(narrow)
    }

    /// The answer to a `clGetPlatformInfo` query for text; empty if the platform does not know it.
    pub fn platform_text(self, query: cl_platform_info) -> String {
        text(&get_platform_data(self.platform, query).unwrap_or_default())
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').trim().into()
}
