//! Lists the metrics of a chip and builds the configurations that sample them. This module uses
//! only CUPTI's host-side functions, so it needs no permission to read the GPU's counters.

use super::api::{self, Api, Failure, Object};
use crate::backend::Kind;
use std::ffi::{CString, c_char};
use std::rc::Rc;

/// The GPU's busy percentage. It is added to every pass, because aligning the clocks needs to know
/// when kernels ran.
const BUSY: &str = "gr__cycles_active.avg.pct_of_peak_sustained_elapsed";
/// The default suffix for a name without one, for each of CUPTI's kinds of metric: counters, ratios
/// and throughputs.
const SUFFIXES: [&str; 3] = [".sum", ".pct", ".avg.pct_of_peak_sustained_elapsed"];

/// The metrics of one chip.
pub struct Catalog {
    pub(super) api: Rc<Api>,
    pub(super) chip: CString,
    /// The `CUpti_ProfilerType` that the metrics are for.
    profiler: u32,
    /// CUPTI's image of the counters that the driver allows. It is empty if the driver was not
    /// asked.
    availability: Vec<u8>,
    /// The names without suffixes, for each kind of metric in the order of [`SUFFIXES`].
    bases: [Vec<String>; 3],
}

/// CUPTI's object for building and evaluating one set of metrics.
pub(super) struct Host {
    api: Rc<Api>,
    pub object: Object,
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: `self` owns the host object, and this is its last use.
        let _ = unsafe { self.api.close_host(api::CloseHost { host: self.object }) };
    }
}

/// A set of metrics that is ready to be sampled. The first metric is always [`BUSY`].
pub(super) struct Config {
    pub host: Host,
    pub image: Vec<u8>,
    pub passes: usize,
    /// Pointers into `_names`.
    pub names: Vec<*const c_char>,
    _names: Vec<CString>,
}

impl Catalog {
    pub(super) fn new(api: Rc<Api>, device: usize, availability: Vec<u8>) -> Result<Self, Failure> {
        Self::for_profiler(api, device, availability, api::PROFILER_PM_SAMPLING)
    }

    pub(super) fn for_profiler(
        api: Rc<Api>,
        device: usize,
        availability: Vec<u8>,
        profiler: u32,
    ) -> Result<Self, Failure> {
        // SAFETY: `chip_name` reads no pointer from the block, and returns a C string.
        let chip = unsafe {
            api::string(api.chip_name(api::ChipName { device, ..Default::default() })?.name)
        };
        let chip = CString::new(chip).unwrap_or_default();
        let mut catalog = Self { api, chip, profiler, availability, bases: Default::default() };
        let host = catalog.host()?;
        for (kind, bases) in (0..).zip(&mut catalog.bases) {
            let asked = api::BaseMetrics { host: host.object, kind, ..Default::default() };
            // SAFETY: `host` is live, and owns the `count` C strings that `base_metrics` lists.
            *bases = unsafe {
                let list = host.api.base_metrics(asked)?;
                (0..list.count).map(|index| api::string(*list.names.add(index))).collect()
            };
        }
        Ok(catalog)
    }

    fn host(&self) -> Result<Host, Failure> {
        let asked = api::OpenHost {
            profiler: self.profiler,
            chip: self.chip.as_ptr(),
            availability: self
                .availability
                .first()
                .map_or(std::ptr::null(), |_| self.availability.as_ptr()),
            ..Default::default()
        };
        // SAFETY: `chip` is a C string, and `availability` is null or an image that CUPTI wrote.
        let object = unsafe { self.api.open_host(asked) }?.host;
        Ok(Host { api: self.api.clone(), object })
    }

    fn names_of(&self, kind: usize) -> impl Iterator<Item = String> {
        // Names with a dot repeat others, under the name of a ready-made set.
        let plain = self.bases[kind].iter().filter(|base| !base.contains('.'));
        plain.map(move |base| format!("{base}{}", SUFFIXES[kind]))
    }

    /// The metrics that are plain counters, without ratios and throughputs.
    pub(super) fn counters(&self) -> impl Iterator<Item = String> {
        self.names_of(0)
    }

    /// Every metric, with its usual suffix.
    pub fn names(&self) -> impl Iterator<Item = String> {
        (0..SUFFIXES.len()).flat_map(|kind| self.names_of(kind))
    }

    /// Whether the chip has a metric of this name, whatever its suffix.
    pub(super) fn has(&self, name: &str) -> bool {
        let base = name.split('.').next();
        self.bases.iter().flatten().any(|known| Some(known.as_str()) == base)
    }

    /// The full name of a metric that may lack its suffix, if the chip has it.
    pub fn complete(&self, name: &str) -> Option<String> {
        let bare = self.bases.iter().position(|bases| bases.iter().any(|base| base == name));
        let name = format!("{name}{}", bare.map_or("", |kind| SUFFIXES[kind]));
        self.config([name.as_str()]).is_ok().then_some(name)
    }

    /// Returns a function that gives a metric's description. It reuses one host object for all
    /// names.
    pub(super) fn describer(&self) -> impl Fn(&str) -> Option<String> {
        let host = self.host().ok();
        move |name| {
            let (host, name) = (host.as_ref()?, CString::new(name).ok()?);
            let asked =
                api::Properties { host: host.object, name: name.as_ptr(), ..Default::default() };
            // SAFETY: `host` is live and `name` is a C string. `properties` returns a C string as
            // the description.
            Some(unsafe { api::string(host.api.properties(asked).ok()?.description) })
        }
    }

    pub(super) fn config<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<Config, Failure> {
        let (api, host) = (&self.api, self.host()?);
        let owned =
            [BUSY].into_iter().chain(names).map(|name| CString::new(name).unwrap_or_default());
        let owned: Vec<_> = owned.collect();
        let names: Vec<_> = owned.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: `host` is live, `names` points to the C strings in `owned`, and `image` has the
        // size that `config_size` returned.
        unsafe {
            let object = host.object;
            api.add_metrics(api::AddMetrics {
                host: object,
                names: names.as_ptr(),
                count: names.len(),
            })?;
            let size = api.config_size(api::ConfigSize { host: object, size: 0 })?.size;
            let mut image = vec![0; size];
            api.config(api::Config { host: object, size, image: image.as_mut_ptr() })?;
            let passes =
                api.passes(api::Passes { size, image: image.as_mut_ptr(), passes: 0 })?.passes;
            Ok(Config { host, image, passes, names, _names: owned })
        }
    }
}

/// How the samples of a metric combine, from the suffixes of its name.
pub(super) fn kind(name: &str) -> Kind {
    if name.split('.').any(|part| part == "max" || part == "min") {
        return Kind::Ratio;
    }
    match name.rsplit('.').next().unwrap_or_default() {
        "sum" | "avg" | "peak_sustained_active" | "peak_sustained_elapsed" => Kind::Count,
        "per_second" | "per_cycle_elapsed" | "pct_of_peak_sustained_elapsed" | "peak_sustained" => {
            Kind::Level
        }
        _ => Kind::Ratio,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_counts_add_up() {
        let names = ["a__b.sum", "a__b.sum.per_second", BUSY, "a__b.max", "a__hit_rate.pct"];
        assert_eq!(
            names.map(kind),
            [Kind::Count, Kind::Level, Kind::Level, Kind::Ratio, Kind::Ratio]
        );
    }
}
