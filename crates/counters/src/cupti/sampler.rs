//! A running PM sampler.
//!
//! CUPTI ignores a second configuration and does not recover from an overflow, so either needs a
//! new sampler. The GPU writes samples to a hardware buffer, and decoding moves them to an image in
//! host memory. Decoding always empties the buffer, and drops the samples that do not fit in the
//! image.

use super::api::{self, Api, Failure, Object};
use super::catalog::Config;
use crate::attribution::Span;
use crate::backend::{Interruption, Kind, Sample, Sampler};
use std::time::Duration;

/// The image is sized for this much time, within the limits below, because a sample takes about 15
/// KiB of it.
const IMAGE_TIME: Duration = Duration::from_millis(400);
const FEWEST_IMAGE_SAMPLES: u32 = 64;
const MOST_IMAGE_SAMPLES: u32 = 8192;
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
    /// Starts sampling. `kinds` describes the metrics of `config` that follow the busy percentage.
    pub fn start(
        api: &'a Api,
        device: usize,
        config: Config,
        kinds: Vec<Kind>,
        interval: Duration,
    ) -> Result<Self, Failure> {
        let samples = IMAGE_TIME.div_duration_f64(interval) as u32;
        let samples = samples.clamp(FEWEST_IMAGE_SAMPLES, MOST_IMAGE_SAMPLES);
        let clock = Clock::new(interval.as_nanos() as i64, crate::now() - api.now()?);
        // SAFETY: `enable` reads no pointer from the block, and rejects a bad device.
        let object = unsafe { api.enable(api::Enable { device, ..Default::default() }) }?.sampler;
        let period = (interval * samples).min(IMAGE_TIME) / 4;
        let mut this = Self { api, object, config, kinds, image: Vec::new(), period, clock };
        let (sampler, config) = (object, &this.config);
        // SAFETY: `sampler` was enabled above, and every pointer and size comes from `config`.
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
        // SAFETY: `sampler` is live until `self` is dropped, and `size` is the length of `image`.
        unsafe { self.api.clear_image(api::ClearImage { sampler, size, image }) }.map(drop)
    }

    /// Moves the hardware's samples to `samples`, and returns whether none was dropped.
    fn decode(&mut self, samples: &mut Vec<Sample>) -> Result<bool, Failure> {
        let (sampler, size, image) = (self.object, self.image.len(), self.image.as_mut_ptr());
        // SAFETY: `sampler` is live, `size` is the length of `image`, and `clear` has initialised
        // the image.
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
        // SAFETY: the host object and the sampler are live, `index` is that of a completed sample
        // in the image, and `values` has room for one value for each name.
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
        let Some(Span { start, end }) = self.clock.place(times.start as i64, times.end as i64)
        else {
            return Ok(None);
        };
        // CUPTI gives NaN for a ratio whose denominator counted nothing.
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
        // SAFETY: `self` owns the sampler, and this is its last use. If the sampler never started,
        // `stop` only returns an error.
        unsafe {
            let _ = self.api.stop(api::Stop { sampler: self.object });
            let _ = self.api.disable(api::Disable { sampler: self.object });
        }
    }
}

/// Converts the samples' times back to the GPU's own timer, which also stamps OpenCL's events.
///
/// CUPTI scales the times so that they follow the host's clock. The GPU's timer triggers samples at
/// whole intervals, so counting intervals undoes that scaling, and one offset then holds for the
/// whole run.
#[derive(Debug)]
struct Clock {
    interval: i64,
    to_host: i64,
    /// The end of the first sample, as CUPTI reported it.
    first: Option<i64>,
    last: SampleEnd,
}

/// The end of a sample, by three measures.
#[derive(Clone, Copy, Debug, Default)]
struct SampleEnd {
    /// The time that CUPTI reported.
    reported: i64,
    /// The end of the first sample plus the whole intervals since then.
    counted: i64,
    /// The time that [`Clock::place`] returned.
    placed: i64,
}

impl Clock {
    /// Clocks drift by at most one part in this many. A larger difference means that the chip
    /// rounds the interval, and CUPTI's times are then used as they are.
    const MOST_DRIFT: i64 = 5000;

    fn new(interval: i64, to_host: i64) -> Self {
        Self { interval, to_host, first: None, last: SampleEnd::default() }
    }

    /// The corrected span of a sample. The first sample is discarded, because it begins before the
    /// sampler started.
    fn place(&mut self, start: i64, end: i64) -> Option<Span> {
        let Some(first) = self.first else {
            self.first = Some(end);
            self.last = SampleEnd { reported: end, counted: end, placed: end + self.to_host };
            return None;
        };
        let SampleEnd { reported: last, counted, placed: last_placed } = self.last;
        let counted = counted + (end - last + self.interval / 2) / self.interval * self.interval;
        let is_kept = (counted - end).abs() <= (end - first) / Self::MOST_DRIFT + 2000;
        let placed = if is_kept { counted } else { end } + self.to_host;
        self.last = SampleEnd { reported: end, counted, placed };
        let follows = (start - last).abs() < self.interval / 2;
        Some(Span {
            start: if follows { last_placed } else { placed - (end - start) },
            end: placed,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_of(count: i64, length: i64) -> Option<Span> {
        let mut clock = Clock::new(50_000, 7);
        assert_eq!(clock.place(-400_000_000, 0), None);
        (0..count).map(|n| clock.place(n * length, (n + 1) * length)).fold(None, |_, last| last)
    }

    #[test]
    fn drift_is_undone() {
        assert_eq!(
            last_of(100_000, 50_001),
            Some(Span { start: 4_999_950_007, end: 5_000_000_007 })
        );
    }

    #[test]
    fn a_chip_that_rounds_the_interval_keeps_its_own_times() {
        assert_eq!(
            last_of(1000, 50_176),
            Some(Span { start: 999 * 50_176 + 7, end: 1000 * 50_176 + 7 })
        );
    }

    #[test]
    fn missing_samples_leave_a_gap() {
        let mut clock = Clock::new(50_000, 0);
        clock.place(-1, 0);
        assert_eq!(clock.place(100_000, 150_000), Some(Span { start: 100_000, end: 150_000 }));
    }
}
