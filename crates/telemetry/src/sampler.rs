//! The thread that reads the sensors of one process's devices. A reading can take milliseconds and a
//! library a second to start, which the writer must not wait for.

use crate::owner::{Owner, Share};
use crate::{BACKENDS, Backend, Reading, Sensors, exit};
use clprof_format::schema::{Device, Process, Telemetry, TelemetrySetup};
use clprof_os::clock::now_ns;
use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

/// NVIDIA's power and energy change about this often, so more readings would tell nothing new.
const INTERVAL: Duration = Duration::from_millis(100);
/// How long the end of a trace waits for the last readings.
const LONGEST_STOP: Duration = Duration::from_secs(2);

/// What a sampler has to put in the trace.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly every output is a sample, the largest")]
pub enum Output {
    /// A device is sampled from now on.
    Setup(TelemetrySetup),
    /// A stretch of time has ended.
    Sample {
        /// Its end.
        ns: u64,
        /// What the device did in it.
        fact: Telemetry,
        /// The reading at its end.
        reading: Reading,
    },
    /// Something that the user should know.
    Notice(String),
}

/// What a sampler's thread is told.
pub(crate) enum Request {
    /// Sample this device from now on.
    Add(Box<Device>),
    /// Take a last reading of each device, and end.
    Stop,
}

/// A running sampler. Dropping it ends its thread.
pub struct Sampler {
    requests: Sender<Request>,
    outputs: Receiver<Output>,
}

impl Sampler {
    /// Starts a thread for the devices of `process`.
    pub fn start(process: &Process) -> io::Result<Self> {
        let (requests, requested) = mpsc::channel();
        let (output, outputs) = mpsc::channel();
        let (process, guard) = (process.clone(), exit::Guard::new(requests.clone()));
        clprof_os::thread::spawn("clprof-sensors", move || {
            run(&process, &guard, &requested, &|it| _ = output.send(it));
        })?;
        Ok(Self { requests, outputs })
    }

    /// Samples a device from now on.
    pub fn add(&self, device: &Device) {
        let _ = self.requests.send(Request::Add(Box::new(device.clone())));
    }

    /// What has come since the last call.
    pub fn take(&self) -> Vec<Output> {
        self.outputs.try_iter().collect()
    }

    /// Takes a last reading of each device, and gives all that is left.
    pub fn stop(self) -> Vec<Output> {
        let _ = self.requests.send(Request::Stop);
        std::iter::from_fn(|| self.outputs.recv_timeout(LONGEST_STOP).ok()).collect()
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        let _ = self.requests.send(Request::Stop);
    }
}

fn run(
    process: &Process,
    guard: &exit::Guard,
    requests: &Receiver<Request>,
    output: &dyn Fn(Output),
) {
    if guard.is_exiting() {
        return;
    }
    // The libraries start while the program makes its context, so that its first launch is covered.
    let (mut backends, mut errors) = (Vec::new(), Vec::new());
    for load in BACKENDS {
        load().map_or_else(|why| errors.push(why), |backend| backends.push(backend));
    }
    if backends.is_empty() {
        let why = errors.join("; ");
        return output(Output::Notice(format!(
            "there is no telemetry, but all else is recorded: {why}"
        )));
    }
    guard.renew();
    let (mut watched, mut next) = (Vec::new(), Instant::now() + INTERVAL);
    while !(guard.is_exiting() && watched.is_empty()) {
        match requests.recv_timeout(next.saturating_duration_since(Instant::now())) {
            Ok(Request::Add(device)) => {
                watched.extend(Watched::open(&backends, &device, process, output))
            }
            request => {
                next = Instant::now() + INTERVAL;
                watched.iter_mut().for_each(|device| device.sample(output));
                if guard.is_exiting() || !matches!(request, Err(RecvTimeoutError::Timeout)) {
                    return;
                }
            }
        }
    }
}

/// A device that is being sampled.
struct Watched {
    id: u64,
    sensors: Box<dyn Sensors>,
    owner: Owner,
    /// How the traced process was first found among the device's users.
    first_share: Option<Share>,
    /// The time and the energy of the previous reading.
    previous: Option<(u64, Option<u64>)>,
}

impl Watched {
    /// Finds the sensors of a device and takes their first reading, or says that it has none.
    fn open(
        backends: &[Box<dyn Backend>],
        device: &Device,
        process: &Process,
        output: &dyn Fn(Output),
    ) -> Option<Self> {
        let Some(sensors) = backends.iter().find_map(|backend| backend.open(device)) else {
            output(Output::Notice(format!(
                "there is no telemetry for {}: it is only read from GPUs that 'nvidia-smi' lists",
                device.name
            )));
            return None;
        };
        let (id, interval_ns) = (device.device, INTERVAL.as_nanos() as u64);
        output(Output::Setup(TelemetrySetup { device: id, interval_ns, ..sensors.setup() }));
        let owner = Owner::of(process);
        let mut watched = Self { id, sensors, owner, first_share: None, previous: None };
        watched.sample(output);
        Some(watched)
    }

    fn sample(&mut self, output: &dyn Fn(Output)) {
        let ns = now_ns();
        let reading = self.sensors.read();
        let counter = reading.energy_millijoules;
        let (start_ns, before) = self.previous.replace((ns, counter)).unwrap_or((ns, counter));
        let duration_ns = ns.saturating_sub(start_ns);
        let throttles = reading.throttles.clone().unwrap_or_default();
        let is_throttled = !throttles.is_empty();
        let clock_mhz = reading.clock_mhz.map(|mhz| mhz as f64);
        let fact = Telemetry {
            device: self.id,
            duration_ns,
            energy_millijoules: counter.zip(before).and_then(|(now, then)| now.checked_sub(then)),
            energy_counter: counter,
            peak_milliwatts: reading.power_milliwatts,
            clock_mhz,
            peak_celsius: reading.celsius,
            throttled_ns: if is_throttled { duration_ns } else { 0 },
            throttled_clock_mhz: clock_mhz.filter(|_| is_throttled),
            peak_free_clock_mhz: reading.clock_mhz.filter(|_| !is_throttled),
            throttles,
            resident_bytes: self.resident_bytes(&reading, output),
            processes: reading.users.as_ref().map(|users| users.len() as u64),
        };
        output(Output::Sample { ns, fact, reading });
    }

    fn resident_bytes(&mut self, reading: &Reading, output: &dyn Fn(Output)) -> Option<u64> {
        if self.first_share == Some(Share::Ambiguous) {
            return None;
        }
        match self.owner.share(reading.users.as_ref()?, self.first_share.is_none()) {
            Share::Bytes(bytes) => {
                self.first_share.get_or_insert(Share::Bytes(bytes));
                Some(bytes)
            }
            Share::Unlisted => None,
            Share::Ambiguous => {
                self.first_share = Some(Share::Ambiguous);
                output(Output::Notice(
                    "resident memory is unknown: several processes use the GPU, and the driver lists \
                     them by pids from outside this container; give it the host's pid namespace"
                        .into(),
                ));
                None
            }
        }
    }
}
