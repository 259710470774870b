//! Gets the machine code that CUDA's driver makes of a module.
//!
//! The driver's linker would give it too, but compiles calls between functions in another way than
//! loading does, and OpenCL's driver loads.

use super::Profiler;
use super::api::{DOMAIN_RESOURCE, MODULE_LOADED, Resource};
use crate::Problem;
use crate::cupti::block::{Failure, Object, symbol};
use std::sync::Mutex;

type Callback = unsafe extern "C" fn(*const Mutex<Vec<u8>>, u32, u32, *const Resource);
type Subscribe = unsafe extern "C" fn(*mut Object, Callback, *const Mutex<Vec<u8>>) -> u32;
type Enable = unsafe extern "C" fn(u32, Object, u32, u32) -> u32;
type Unsubscribe = unsafe extern "C" fn(Object) -> u32;

impl Profiler {
    /// Runs `load`, and gives its result with the cubin of the last module that it loaded.
    pub fn watch_loading<T>(&self, load: impl FnOnce() -> T) -> Result<(T, Vec<u8>), Problem> {
        let (cubin, mut subscriber) = (Mutex::new(Vec::new()), std::ptr::null_mut());
        let (library, lacks) = (self.api.library, |name| format!("CUPTI lacks {name}"));
        // SAFETY: the functions have the types that CUPTI's headers declare. `cubin` outlives the
        // subscription, which ends before this block does.
        let loaded = unsafe {
            let subscribe: Subscribe = symbol(library, "cuptiSubscribe").map_err(lacks)?;
            let enable: Enable = symbol(library, "cuptiEnableCallback").map_err(lacks)?;
            let unsubscribe: Unsubscribe = symbol(library, "cuptiUnsubscribe").map_err(lacks)?;
            Failure::check("cuptiSubscribe", subscribe(&mut subscriber, keep, &cubin))?;
            let enabled = enable(1, subscriber, DOMAIN_RESOURCE, MODULE_LOADED);
            let loaded = Failure::check("cuptiEnableCallback", enabled).map(|()| load());
            unsubscribe(subscriber);
            loaded?
        };
        Ok((loaded, std::mem::take(&mut crate::lock(&cubin))))
    }
}

unsafe extern "C" fn keep(
    cubin: *const Mutex<Vec<u8>>,
    domain: u32,
    id: u32,
    resource: *const Resource,
) {
    if (domain, id) == (DOMAIN_RESOURCE, MODULE_LOADED) {
        // SAFETY: `cubin` is the pointer that was subscribed with, and for this callback CUPTI passes
        // a resource that describes a module and its bytes.
        unsafe {
            let module = &*(*resource).module;
            *crate::lock(&*cubin) = std::slice::from_raw_parts(module.cubin, module.size).to_vec();
        }
    }
}
