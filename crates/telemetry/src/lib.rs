//! `--telemetry`: reads a device's power, clocks, temperature and throttling, and the memory that a
//! process has resident on it.
//!
//! A [`Sampler`] runs beside the writer, so under `clprof run` no vendor's library is loaded into the
//! program. To add a vendor, implement [`Backend`] and [`Sensors`], and list it in [`BACKENDS`].

mod exit;
mod nvml;
mod owner;
mod sampler;

pub use sampler::{Output, Sampler};

use clprof_format::schema::{Device, TelemetrySetup, Throttle};

/// Loads a vendor's library, or says why it cannot.
pub type Load = fn() -> Result<Box<dyn Backend>, String>;

/// Every vendor's back end.
pub const BACKENDS: &[Load] = &[nvml::load];

/// A vendor's management library.
pub trait Backend {
    /// The sensors of the hardware that has the UUID or the PCI address of an OpenCL device. It gives
    /// `None` for a device that it does not know, and never guesses by index or name.
    fn open(&self, device: &Device) -> Option<Box<dyn Sensors>>;
}

/// The sensors of one device.
pub trait Sensors {
    /// What does not change during a run. The caller fills in the device's id and the interval.
    fn setup(&self) -> TelemetrySetup;

    /// Reads every sensor.
    fn read(&mut self) -> Reading;
}

/// The state of a device at one moment. What the hardware cannot tell is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// The energy that the device has used since some fixed moment, which all processes share.
    pub energy_millijoules: Option<u64>,
    /// The power that it draws.
    pub power_milliwatts: Option<u64>,
    /// The clock of its compute units.
    pub clock_mhz: Option<u64>,
    /// The clock of its memory.
    pub memory_clock_mhz: Option<u64>,
    /// Its temperature.
    pub celsius: Option<u64>,
    /// Why it holds its clock down. Being idle is no such reason.
    pub throttles: Option<Vec<Throttle>>,
    /// The processes that have a context on it.
    pub users: Option<Vec<User>>,
}

/// A process that has a context on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User {
    /// Its pid, in whichever pid namespace the driver chooses.
    pub pid: u32,
    /// The device's memory that it holds.
    pub resident_bytes: Option<u64>,
}
