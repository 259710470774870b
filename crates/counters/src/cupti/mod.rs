//! The backend for NVIDIA GPUs, built on CUPTI's PM (performance monitor) sampler. That sampler
//! watches the whole device, which makes it the only part of CUPTI that sees OpenCL kernels.

mod api;
mod block;
mod catalog;
mod driver;
#[cfg(test)]
mod headers;
pub mod kernel;
mod locate;
mod sampler;

pub use catalog::Catalog;
pub use driver::Driver;
pub use locate::nvidia_tool;

use crate::backend::{Metric, Sampler};
use crate::{Backend, Counter, Peaks, Preset, Problem};
use api::Api;
use sampler::PmSampler;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

/// The counters of one GPU.
pub struct Cupti {
    device: usize,
    catalog: Catalog,
    peaks: Peaks,
}

fn load(path: Option<&Path>) -> Result<(Driver, Rc<Api>), Problem> {
    let driver = Driver::load()?;
    let api = locate::load(path, driver.version)?;
    // SAFETY: the block of `cuptiProfilerInitialize` has no fields that could be invalid.
    unsafe { api.initialize(api::Initialize {}) }?;
    Ok((driver, Rc::new(api)))
}

/// The metrics of every GPU, or `None` if CUDA or CUPTI cannot be loaded. This works without
/// permission to read counters.
pub fn catalogs(path: Option<&Path>) -> Option<Vec<Catalog>> {
    let (driver, api) = load(path).ok()?;
    (0..driver.devices).map(|device| Catalog::new(api.clone(), device, Vec::new()).ok()).collect()
}

impl Cupti {
    pub fn open(
        uuid: Option<[u8; 16]>,
        pci: Option<[u32; 3]>,
        path: Option<&Path>,
    ) -> Result<Self, Problem> {
        let (driver, api) = load(path)?;
        let device = driver.find(uuid, pci)?;
        // SAFETY: the first call passes a null image and only returns the size. The second passes
        // an image of that size.
        let availability = unsafe {
            let size = api.availability(api::Availability { device, ..Default::default() })?.size;
            let mut image = vec![0; size];
            api.availability(api::Availability { device, size, image: image.as_mut_ptr() })?;
            image
        };
        let catalog = Catalog::new(api, device, availability)?;
        Ok(Self { device, catalog, peaks: driver.peaks(device) })
    }

    fn is_one_pass<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        self.catalog.config(names).is_ok_and(|config| config.passes == 1)
    }
}

fn names(metrics: &[Metric]) -> impl Iterator<Item = &str> {
    metrics.iter().map(|metric| metric.name.as_str())
}

impl Backend for Cupti {
    fn name(&self) -> &'static str {
        "cupti"
    }

    fn list(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<Counter> {
        let describe = self.catalog.describer();
        let usable = |name: &String| wanted(name) && self.is_one_pass([name.as_str()]);
        let counter =
            |name: String| Counter { description: describe(&name).unwrap_or_default(), name };
        self.catalog.counters().filter(usable).map(counter).collect()
    }

    fn names(&self) -> Vec<String> {
        self.catalog.names().collect()
    }

    fn resolve(&self, name: &str) -> Option<Result<Metric, Problem>> {
        let name = self.catalog.complete(name)?;
        Some(if self.is_one_pass([name.as_str()]) {
            Ok(Metric { kind: catalog::kind(&name), name })
        } else {
            Err("it needs several runs of the same dispatch; take the counters it is made of"
                .into())
        })
    }

    fn preset(&self, preset: Preset) -> Vec<&'static str> {
        match preset {
            // The DRAM counters are named differently on different chips, so both pairs are listed.
            Preset::Memory => vec![
                "dram__bytes_read.sum",
                "dram__bytes_write.sum",
                "dram__bytes_op_read.sum",
                "dram__bytes_op_write.sum",
                "lts__t_bytes.sum",
            ],
            Preset::Compute => vec![
                "sm__inst_executed_realtime.sum",
                "sm__cycles_active.avg",
                "sm__warps_active_realtime.avg.pct_of_peak_sustained_elapsed",
            ],
        }
    }

    fn fits(&self, metrics: &[Metric]) -> bool {
        self.is_one_pass(names(metrics))
    }

    fn peaks(&self) -> Peaks {
        self.peaks
    }

    /// Decoding one sample of both presets takes 40 to 70 µs of one core, so at half this interval
    /// the hardware's buffer would overflow.
    fn default_interval(&self) -> Duration {
        Duration::from_micros(100)
    }

    fn shortest_interval(&self) -> Duration {
        Duration::from_micros(2)
    }

    fn start(
        &self,
        metrics: &[Metric],
        interval: Duration,
    ) -> Result<Box<dyn Sampler + '_>, Problem> {
        let config = self.catalog.config(names(metrics))?;
        let kinds = metrics.iter().map(|metric| metric.kind).collect();
        Ok(Box::new(PmSampler::start(&self.catalog.api, self.device, config, kinds, interval)?))
    }
}
