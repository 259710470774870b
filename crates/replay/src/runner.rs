//! Starts the worker, holds it to a time limit, and replaces it when it has crashed or hung.

use crate::protocol::{DeviceFacts, Fault, KernelFacts, Request, Run, SAMPLING_TIME_LIMIT, Slot};
use crate::trial::Launch;
use crate::{Build, Checking, Via, worker};
use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use std::fmt;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

/// The most kernels that a worker keeps built.
const SLOTS: usize = 256;
/// Starting a driver and building get at least this long, however short the limit for a launch is.
const SHORTEST_BUILD_LIMIT: Duration = Duration::from_secs(120);

/// What `replay` and `tune` both need to know.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The capture's file.
    pub capture: PathBuf,
    /// The number of the device to run on. By default it is the capture's, or else the first.
    pub device: Option<usize>,
    /// How outputs are compared.
    pub checking: Checking,
    /// How long one launch may take, if the user has said.
    pub timeout: Option<Duration>,
}

impl Setup {
    fn launch_limit(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(60))
    }
}

/// Why a launch gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The driver would not build or launch it.
    Refused(String),
    /// It failed on the device, or ended the worker.
    Crashed(String),
    /// It had not ended after this long.
    TimedOut(Duration),
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused(why) => out.write_str(why),
            Self::Crashed(why) => write!(out, "it crashed: {why}"),
            Self::TimedOut(limit) => {
                let limit = clprof_text::duration(limit.as_nanos() as u64);
                write!(out, "it was stopped after {limit}; --timeout allows more")
            }
        }
    }
}

/// Runs launches of one capture on one device.
pub struct Runner {
    pub device: DeviceFacts,
    /// How long one launch may take.
    timeout: Duration,
    setup: Setup,
    /// Whether the driver's own messages, such as Oclgrind's findings, reach the user.
    shows_messages: bool,
    worker: Option<Worker>,
}

impl Runner {
    pub fn open(setup: &Setup, shows_messages: bool) -> Result<Self> {
        let (worker, device) = Worker::start(setup, shows_messages)
            .map_err(|failure| anyhow!("cannot set the launch up: {failure}"))?;
        let setup = Setup { device: Some(device.index), ..setup.clone() };
        Ok(Self {
            device,
            timeout: setup.launch_limit(),
            setup,
            shows_messages,
            worker: Some(worker),
        })
    }

    /// A runner like this one, with a worker of its own.
    pub fn another(&self) -> Result<Self> {
        Ok(Self { timeout: self.timeout, ..Self::open(&self.setup, self.shows_messages)? })
    }

    /// Shortens the time that a launch may take, unless the user has set it.
    pub fn suggest_timeout(&mut self, limit: Duration) {
        self.timeout = self.setup.timeout.unwrap_or(self.timeout.min(limit));
    }

    /// Whether the worker has built the kernel in this way.
    pub fn has(&self, build: &Build) -> bool {
        self.worker.iter().flat_map(|worker| &worker.built).any(|built| built.build == *build)
    }

    /// Ends the worker, so that the next launch gets a new one.
    pub fn restart(&mut self) {
        self.worker = None;
    }

    /// Builds the kernel, unless the worker has it already.
    pub fn build(&mut self, build: &Build) -> Result<KernelFacts, Failure> {
        self.with_worker(|worker| worker.build(build).map(|slot| worker.built[slot].facts.clone()))
    }

    /// Restores the inputs and launches the kernel once.
    pub fn run(&mut self, launch: &Launch, check: bool) -> Result<Run, Failure> {
        let timeout = self.timeout;
        self.with_worker(|worker| {
            let slot = worker.slot(launch)?;
            worker.send(&Request::Run { slot, check })?;
            // The first launch through CUDA also starts that driver and assembles the kernel.
            let is_direct = launch.build.via == Via::OpenCl;
            worker.receive::<()>(if is_direct { timeout } else { worker.build_limit })?;
            // Comparing may take builds, to learn the types of the arguments.
            worker.receive(worker.build_limit)
        })
    }

    /// Samples the kernel on a CPU device.
    pub fn sample(&mut self, launch: &Launch) -> Result<clprof_inspection::Profile, Failure> {
        if !self.has(&launch.build) {
            self.run(launch, false)?;
        }
        let time = self.timeout.saturating_add(SAMPLING_TIME_LIMIT);
        self.ask(launch, time, |slot| Request::Sample { slot })
    }

    /// Sends a request about a launch. It may take `time`, and as long as a build besides.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        launch: &Launch,
        time: Duration,
        request: impl FnOnce(Slot) -> Request,
    ) -> Result<T, Failure> {
        self.with_worker(|worker| {
            let slot = worker.slot(launch)?;
            worker.send(&request(slot))?;
            worker.receive(time.saturating_add(worker.build_limit))
        })
    }

    /// Lets the worker exit by itself. A tool that watches it would take a kill for a failure.
    pub fn finish(&mut self) {
        if let Some(mut worker) = self.worker.take()
            && worker.send(&Request::Exit).is_ok()
        {
            let _ = clprof_os::child::wait_with_timeout(&mut worker.child, worker.build_limit);
        }
    }

    fn with_worker<T>(
        &mut self,
        work: impl FnOnce(&mut Worker) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => Worker::start(&self.setup, self.shows_messages)?.0,
        };
        let result = work(&mut worker);
        if matches!(result, Ok(_) | Err(Failure::Refused(_))) {
            self.worker = Some(worker);
        }
        result
    }
}

struct Built {
    build: Build,
    facts: KernelFacts,
}

struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
    build_limit: Duration,
    /// What each of its slots holds.
    built: Vec<Built>,
    /// Where it writes headers. It cannot remove them itself if it crashes or is killed.
    _scratch: TempDir,
}

impl Worker {
    fn start(setup: &Setup, shows_messages: bool) -> Result<(Self, DeviceFacts), Failure> {
        let mut worker = Self::spawn(setup, shows_messages)
            .context("cannot start a process")
            .map_err(|error| Failure::Refused(format!("{error:#}")))?;
        worker.send(&Request::Open { device: setup.device, checking: setup.checking.clone() })?;
        let device = worker.receive(worker.build_limit)?;
        Ok((worker, device))
    }

    fn spawn(setup: &Setup, shows_messages: bool) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let scratch = tempfile::Builder::new().prefix("clprof-replay-").tempdir()?;
        let child = Command::new(std::env::current_exe()?)
            .args([worker::COMMAND, "--"])
            .args([&setup.capture, scratch.path()])
            // Ctrl-C must not reach it: it removes its headers and ends once this process is gone.
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(if shows_messages { Stdio::inherit() } else { Stdio::null() })
            .spawn()?;
        let build_limit = setup.launch_limit().max(SHORTEST_BUILD_LIMIT);
        Ok(Self {
            child,
            socket: BufReader::new(ours),
            build_limit,
            built: Vec::new(),
            _scratch: scratch,
        })
    }

    fn slot(&mut self, launch: &Launch) -> Result<Slot, Failure> {
        let index = self.build(&launch.build)?;
        Ok(Slot { index, shape: launch.shape.clone(), local_scale: launch.local_scale })
    }

    /// Gives the slot that holds this build.
    fn build(&mut self, build: &Build) -> Result<usize, Failure> {
        if let Some(slot) = self.built.iter().position(|built| built.build == *build) {
            return Ok(slot);
        }
        self.built.truncate(self.built.len() % SLOTS);
        let slot = self.built.len();
        self.send(&Request::Build { slot, build: build.clone() })?;
        let facts = self.receive(self.build_limit)?;
        self.built.push(Built { build: build.clone(), facts });
        Ok(slot)
    }

    fn send(&mut self, request: &Request) -> Result<(), Failure> {
        let line = serde_json::to_string(request).expect("requests are plain data") + "\n";
        self.socket.get_mut().write_all(line.as_bytes()).map_err(|_| self.cause_of_death())
    }

    fn receive<T: DeserializeOwned>(&mut self, limit: Duration) -> Result<T, Failure> {
        let mut line = String::new();
        let read = self.socket.get_ref().set_read_timeout(Some(limit));
        if read
            .and_then(|()| self.socket.read_line(&mut line))
            .is_err_and(|it| it.kind() == ErrorKind::WouldBlock)
        {
            return Err(Failure::TimedOut(limit));
        }
        match serde_json::from_str(&line) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(Fault::Refused(why))) => Err(Failure::Refused(why)),
            Ok(Err(Fault::Broken(why))) => Err(Failure::Crashed(why)),
            Err(_) => Err(self.cause_of_death()),
        }
    }

    fn cause_of_death(&mut self) -> Failure {
        let status = clprof_os::child::wait_with_timeout(&mut self.child, Duration::from_secs(10));
        Failure::Crashed(match status {
            Ok(Some(status)) => format!("its process ended with {status}"),
            _ => "its process stopped answering".to_owned(),
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // A driver's own way out would wait for a kernel that hangs. An error means that it is gone.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
