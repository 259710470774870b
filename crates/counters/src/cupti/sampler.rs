//! A running PM sampler.
//!
//! CUPTI ignores a second configuration and does not recover from an overflow, so each change takes
//! a new sampler. A decode empties the hardware's buffer, and drops what the image has no room for.

use super::api::{self, Api, Failure, Object};
use super::catalog::Config;
use crate::backend::{Interruption, Kind, Sample, Sampler};
use std::time::Duration;

/// The image holds this much time, within bounds on its samples: each takes some 15 KiB.
const IMAGE_TIME: Duration = Duration::from_millis(400);
const IMAGE_SAMPLES: (u32, u32) = (64, 8192);
/// A sample takes some 4 KiB of the hardware's buffer on the largest chips.
const BUFFER_BYTES_PER_SAMPLE: usize = 8 << 10;
const SMALLEST_BUFFER: usize = 16 << 20;

pub struct PmSampler<'a> {
    api: &'a Api,
    object: Object,
    config: Config,
    kinds: Vec<Kind>,
    image: Vec<u8>,
    period: Duration,
    clock: Clock,
}

impl<'a> PmSampler<'a> {
    /// `kinds` are those of the metrics in `config` after the first.
    pub fn start(
        api: &'a Api,
        device: usize,
        config: Config,
        kinds: Vec<Kind>,
        interval: Duration,
    ) -> Result<Self, Failure> {
        let samples = IMAGE_TIME.div_duration_f64(interval) as u32;
        let samples = samples.clamp(IMAGE_SAMPLES.0, IMAGE_SAMPLES.1);
        let clock = Clock::new(interval.as_nanos() as i64, crate::now() - api.now()?);
        // SAFETY: the block holds no pointer.
        let object = unsafe { api.enable(api::Enable { device, ..Default::default() }) }?.sampler;
        let period = (interval * samples).min(IMAGE_TIME) / 4;
        let mut this = Self { api, object, config, kinds, image: Vec::new(), period, clock };
        let (sampler, config) = (object, &this.config);
        // SAFETY: the sampler is live, and the pointers and sizes are those of `config`.
        unsafe {
            api.configure(api::Configure {
                sampler,
                size: config.image.len(),
                config: config.image.as_ptr(),
                buffer_size: (samples as usize * BUFFER_BYTES_PER_SAMPLE)
                    .max(SMALLEST_BUFFER)
                    .next_power_of_two(),
                interval: interval.as_nanos() as u64,
                trigger: api::TRIGGER_BY_TIME,
                append_mode: 0,
            })?;
            let (names, count) = (config.names.as_ptr(), config.names.len());
            let size =
                api.image_size(api::ImageSize { sampler, names, count, samples, size: 0 })?.size;
            this.image = vec![0; size];
            this.clear()?;
            api.start(api::Start { sampler })?;
        }
        Ok(this)
    }

    fn clear(&mut self) -> Result<(), Failure> {
        let (sampler, size, image) = (self.object, self.image.len(), self.image.as_mut_ptr());
        // SAFETY: the sampler is live, and the image has this size.
        unsafe { self.api.clear_image(api::ClearImage { sampler, size, image }) }.map(drop)
    }

    /// Returns whether every sample fitted.
    fn decode(&mut self, samples: &mut Vec<Sample>) -> Result<bool, Failure> {
        let (sampler, size, image) = (self.object, self.image.len(), self.image.as_mut_ptr());
        // SAFETY: the sampler is live, and the image has this size and was cleared.
        let (decoded, info) = unsafe {
            let decoded =
                self.api.decode(api::Decode { sampler, image, size, ..Default::default() })?;
            (decoded, self.api.image_info(api::ImageInfo { image, size, ..Default::default() })?)
        };
        for index in 0..info.completed {
            samples.extend(self.sample(index)?);
        }
        self.clear()?;
        Ok(decoded.overflow == 0 && decoded.stop_reason != api::DECODED_IMAGE_FULL)
    }

    fn sample(&mut self, index: usize) -> Result<Option<Sample>, Failure> {
        let (sampler, size, image) = (self.object, self.image.len(), self.image.as_ptr());
        let (names, count) = (self.config.names.as_ptr(), self.config.names.len());
        let mut values = vec![0.0; count];
        // SAFETY: both objects are live, the image holds this sample, and there is room for a value
        // of each name.
        let times = unsafe {
            let (host, values) = (self.config.host.object, values.as_mut_ptr());
            self.api.evaluate(api::Evaluate { host, image, size, index, names, count, values })?;
            self.api.sample_times(api::SampleTimes {
                sampler,
                image,
                size,
                index,
                start: 0,
                end: 0,
            })?
        };
        let Some((start, end)) = self.clock.place(times.start as i64, times.end as i64) else {
            return Ok(None);
        };
        // A ratio of nothing is not a number.
        let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
        let amount = |(&value, kind): (&f64, &Kind)| match kind {
            Kind::Count => finite(value),
            Kind::Level | Kind::Ratio => finite(value) * (end - start) as f64,
        };
        let amounts = values[1..].iter().zip(&self.kinds).map(amount).collect();
        Ok(Some(Sample { start, end, busy: Some(finite(values[0]) / 100.0), amounts }))
    }
}

impl Sampler for PmSampler<'_> {
    fn period(&self) -> Duration {
        self.period
    }

    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<(), Interruption> {
        match self.decode(samples) {
            Ok(true) => Ok(()),
            Err(failure) if !failure.is_overflow() => Err(Interruption::Failed(failure.into())),
            _ => Err(Interruption::Overflow),
        }
    }
}

impl Drop for PmSampler<'_> {
    fn drop(&mut self) {
        // SAFETY: the sampler is live, and not used again. Stopping one that never started is only
        // an error.
        unsafe {
            let _ = self.api.stop(api::Stop { sampler: self.object });
            let _ = self.api.disable(api::Disable { sampler: self.object });
        }
    }
}

/// Puts samples back on the GPU's own timer, which also stamps OpenCL's events.
///
/// CUPTI stretches their times to follow the host's clock. But the timer triggers them at whole
/// intervals, so counting those undoes the stretch, and one alignment holds for a whole run.
#[derive(Debug)]
struct Clock {
    interval: i64,
    to_host: i64,
    first: Option<i64>,
    /// The end of the last sample: by CUPTI, in whole intervals after the first, and as placed.
    last: (i64, i64, i64),
}

impl Clock {
    /// A stretch beyond this is no drift: the chip does not keep the interval.
    const MOST_DRIFT: i64 = 5000;

    fn new(interval: i64, to_host: i64) -> Self {
        Self { interval, to_host, first: None, last: (0, 0, 0) }
    }

    /// The first sample reaches back to before the sampler started, and gets no place.
    fn place(&mut self, start: i64, end: i64) -> Option<(i64, i64)> {
        let Some(first) = self.first else {
            (self.first, self.last) = (Some(end), (end, end, end + self.to_host));
            return None;
        };
        let (last, counted, last_placed) = self.last;
        let counted = counted + (end - last + self.interval / 2) / self.interval * self.interval;
        let is_kept = (counted - end).abs() <= (end - first) / Self::MOST_DRIFT + 2000;
        let placed = if is_kept { counted } else { end } + self.to_host;
        self.last = (end, counted, placed);
        let follows = (start - last).abs() < self.interval / 2;
        Some((if follows { last_placed } else { placed - (end - start) }, placed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_of(count: i64, length: i64) -> Option<(i64, i64)> {
        let mut clock = Clock::new(50_000, 7);
        assert_eq!(clock.place(-400_000_000, 0), None);
        (0..count).map(|n| clock.place(n * length, (n + 1) * length)).fold(None, |_, last| last)
    }

    #[test]
    fn drift_is_undone() {
        assert_eq!(last_of(100_000, 50_001), Some((4_999_950_007, 5_000_000_007)));
    }

    #[test]
    fn a_chip_that_rounds_the_interval_keeps_its_own_times() {
        assert_eq!(last_of(1000, 50_176), Some((999 * 50_176 + 7, 1000 * 50_176 + 7)));
    }

    #[test]
    fn missing_samples_leave_a_gap() {
        let mut clock = Clock::new(50_000, 0);
        clock.place(-1, 0);
        assert_eq!(clock.place(100_000, 150_000), Some((100_000, 150_000)));
    }
}
