//! Facts about the power, clocks, temperature and memory of devices.

use super::facts::facts;
use super::{Category, Fact};
use clprof_api::named;
use serde::{Deserialize, Serialize};

named! {
    /// Why a device holds its clock down.
    Throttle {
        /// It has reached its limit of power.
        Power = "power",
        /// It is too hot.
        Thermal = "thermal",
        /// The hardware has slowed it, such as at the request of the power supply.
        Hardware = "hardware",
    }
}

facts! {
    /// With `--telemetry`, a device is sampled from here on.
    TelemetrySetup = Telemetry "setup" {
        /// The device.
        device: u64,
        /// The source of the readings.
        backend: String,
        /// That source's name for the hardware, which is the same in every process.
        hardware: Option<String>,
        /// The time between readings. The hardware's values may be as much older than a reading.
        interval_ns: u64,
        /// The highest clock of the compute units.
        max_clock_mhz: Option<u64>,
        /// The power above which the device lowers its clock.
        power_limit_milliwatts: Option<u64>,
    }

    /// What a device did in the stretch of time that ends with this event. With `--summary-only`, one
    /// stands for the whole run.
    Telemetry = Telemetry "sample" {
        /// The device.
        device: u64,
        /// The length of the stretch.
        duration_ns: u64,
        /// The energy that the whole device used in it.
        energy_millijoules: Option<u64>,
        /// The device's count of millijoules at its end, which all processes share.
        energy_counter: Option<u64>,
        /// The highest power that was read.
        peak_milliwatts: Option<u64>,
        /// The mean clock of the compute units.
        clock_mhz: Option<f64>,
        /// The highest temperature that was read.
        peak_celsius: Option<u64>,
        /// How long the device was throttled.
        throttled_ns: u64,
        /// Its mean clock while it was.
        throttled_clock_mhz: Option<f64>,
        /// Its highest clock while it was not.
        peak_free_clock_mhz: Option<u64>,
        /// The reasons: any of `power`, `thermal` and `hardware`.
        throttles: Vec<Throttle>,
        /// The most of the device's memory that this process held.
        resident_bytes: Option<u64>,
        /// The most processes that had a context on the device at once.
        processes: Option<u64>,
    }
}

impl Telemetry {
    /// Makes this stand for a later stretch too. Its energy is known only if that of both is.
    pub fn merge(&mut self, later: &Self) {
        let mean = |(a, a_ns): (Option<f64>, u64), (b, b_ns): (Option<f64>, u64)| match (a, b) {
            (Some(a), Some(b)) if b_ns > 0 => {
                Some(a + (b - a) * b_ns as f64 / (a_ns as f64 + b_ns as f64))
            }
            _ => a.or(b),
        };
        self.clock_mhz =
            mean((self.clock_mhz, self.duration_ns), (later.clock_mhz, later.duration_ns));
        self.throttled_clock_mhz = mean(
            (self.throttled_clock_mhz, self.throttled_ns),
            (later.throttled_clock_mhz, later.throttled_ns),
        );
        self.duration_ns = self.duration_ns.saturating_add(later.duration_ns);
        self.throttled_ns = self.throttled_ns.saturating_add(later.throttled_ns);
        self.energy_millijoules = (self.energy_millijoules.zip(later.energy_millijoules))
            .map(|(earlier, later)| earlier.saturating_add(later));
        self.energy_counter = later.energy_counter;
        self.peak_milliwatts = self.peak_milliwatts.max(later.peak_milliwatts);
        self.peak_celsius = self.peak_celsius.max(later.peak_celsius);
        self.peak_free_clock_mhz = self.peak_free_clock_mhz.max(later.peak_free_clock_mhz);
        self.resident_bytes = self.resident_bytes.max(later.resident_bytes);
        self.processes = self.processes.max(later.processes);
        self.throttles.extend(&later.throttles);
        self.throttles.sort_unstable();
        self.throttles.dedup();
    }
}
