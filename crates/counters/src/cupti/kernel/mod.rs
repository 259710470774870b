//! Measures one CUDA kernel with CUPTI, in a process that is there for nothing else.
//!
//! The three kinds of measurement exclude each other, so each takes launches of its own.

pub(super) mod api;
mod metrics;
mod module;
mod samples;
mod tallies;

pub use samples::{Sampled, Samples};
pub use tallies::Tallied;

use super::api::Api;
use super::catalog::Catalog;
use crate::Problem;
use api::KernelApi;
use std::cell::OnceCell;
use std::ffi::c_void;
use std::path::Path;
use std::rc::Rc;

/// A launch that can be made again and again.
pub trait Launches {
    /// Puts its inputs back.
    fn prepare(&self) -> Result<(), Problem>;
    /// Runs the kernel, and no other, and waits for it.
    fn launch(&self) -> Result<(), Problem>;
}

/// CUPTI, for one CUDA context.
pub struct Profiler {
    host: Rc<Api>,
    api: KernelApi,
    device: usize,
    context: *mut c_void,
    catalog: OnceCell<Catalog>,
}

impl Profiler {
    /// Loads CUPTI. `path` is the value of `--cupti`, and `device` is CUDA's index of the GPU.
    ///
    /// # Safety
    /// `context` must be a `CUcontext` of that device that outlives the result.
    pub unsafe fn open(
        path: Option<&Path>,
        device: usize,
        context: *mut c_void,
    ) -> Result<Self, Problem> {
        let (_, host) = super::load(path)?;
        let api = KernelApi::new(host.library)
            .map_err(|name| format!("this CUPTI lacks {name}; install 12.8 or a later one"))?;
        Ok(Self { host, api, device, context, catalog: OnceCell::new() })
    }

    fn catalog(&self) -> Result<&Catalog, Problem> {
        if let Some(catalog) = self.catalog.get() {
            return Ok(catalog);
        }
        let made =
            Catalog::for_profiler(self.host.clone(), self.device, Vec::new(), api::PROFILER_RANGE)?;
        Ok(self.catalog.get_or_init(|| made))
    }
}
