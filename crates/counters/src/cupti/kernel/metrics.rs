//! The range profiler, which reads the hardware's counters for one kernel in as many passes as they need.

use super::{Launches, Profiler, api};
use crate::Problem;
use crate::cupti::api::{Evaluate, Object};
use crate::cupti::catalog::Config;
use clprof_text::{printable, suggestion};
use std::collections::BTreeMap;

impl Profiler {
    /// The full names of metrics that a user has typed, perhaps without their suffixes.
    pub fn resolve(&self, names: &[String]) -> Result<Vec<String>, Problem> {
        let resolve = |name: &String| {
            let catalog = self.catalog()?;
            catalog.complete(name).ok_or_else(|| {
                let known: Vec<_> = catalog.names().collect();
                let hint = suggestion(name, known.iter().map(String::as_str));
                format!("this GPU has no counter '{}'{hint}", printable(name))
            })
        };
        names.iter().map(resolve).collect()
    }

    /// The median over some rounds of each metric that the chip has. A ratio of nothing is left out.
    pub fn count(
        &self,
        names: &[&str],
        round_count: u32,
        launches: &dyn Launches,
    ) -> Result<BTreeMap<String, f64>, Problem> {
        let catalog = self.catalog()?;
        let names: Vec<_> = names.iter().copied().filter(|name| catalog.has(name)).collect();
        let config = catalog.config(names.iter().copied())?;
        let enable = api::EnableRanges { context: self.context, ..Default::default() };
        let mut rounds = Vec::new();
        for _ in 0..round_count {
            // SAFETY: the context is live, and the profiler is not used once it is disabled.
            unsafe {
                let profiler = self.api.enable_ranges(enable)?.profiler;
                let mut image = Vec::new();
                let values = self.run_passes(profiler, &config, &mut image, launches);
                self.api.disable_ranges(api::DisableRanges { profiler })?;
                rounds.push(values?);
            }
        }
        let median = |index: usize| {
            let mut values: Vec<_> = rounds.iter().map(|round| round[index]).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
        };
        // A configuration begins with a metric of its own.
        let named = names.into_iter().map(String::from).zip((1..config.names.len()).map(median));
        Ok(named.filter(|(_, value)| value.is_finite()).collect())
    }

    /// # Safety
    /// `profiler` must be enabled. It keeps a pointer into `data` until it is disabled.
    unsafe fn run_passes(
        &self,
        profiler: Object,
        config: &Config,
        data: &mut Vec<u8>,
        launches: &dyn Launches,
    ) -> Result<Vec<f64>, Problem> {
        let (cupti, names, count) = (&self.api, config.names.as_ptr(), config.names.len());
        let mut values = vec![0.0; count];
        // SAFETY: the caller guarantees the profiler. Each pointer comes with its own size.
        unsafe {
            let asked = api::ImageSize { profiler, names, count, ranges: 1, nodes: 1, size: 0 };
            data.resize(cupti.image_size(asked)?.size, 0);
            let (image, size) = (data.as_mut_ptr(), data.len());
            cupti.clear_image(api::ClearImage { profiler, size, image })?;
            cupti.configure_ranges(api::ConfigureRanges {
                profiler,
                config_size: config.image.len(),
                config: config.image.as_ptr(),
                image_size: size,
                image,
                range: api::RANGE_FOR_EACH_KERNEL,
                replay: api::REPLAY_BY_USER,
                ranges: 1,
                levels: 1,
                first_level: 1,
                pass: 0,
                level: 1,
            })?;
            loop {
                launches.prepare()?;
                cupti.start_pass(api::StartPass { profiler })?;
                launches.launch()?;
                if cupti.stop_pass(api::StopPass { profiler, ..Default::default() })?.is_last != 0 {
                    break;
                }
            }
            if cupti.decode(api::Decode { profiler, dropped: 0 })?.dropped > 0 {
                return Err("CUPTI dropped the kernel's counters".into());
            }
            let (host, values) = (config.host.object, values.as_mut_ptr());
            self.host.evaluate(Evaluate { host, image, size, index: 0, names, count, values })?;
        }
        Ok(values)
    }
}
