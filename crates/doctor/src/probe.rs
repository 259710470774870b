//! Runs whatever touches a driver in a child process, so that a driver that crashes or hangs becomes
//! a finding. The child is `clprof doctor --task TASK --answer FILE`.

use crate::{counters, self_test};
use anyhow::{Context, Result, anyhow, bail};
use clprof_client::{Device, devices, loader};
use opencl_sys::{
    CL_DEVICE_NAME, CL_DEVICE_PROFILING_TIMER_RESOLUTION, CL_DEVICE_VERSION, CL_DRIVER_VERSION,
    CL_PLATFORM_NAME,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};
use tempfile::NamedTempFile;

const TIMEOUT: Duration = Duration::from_secs(120);

/// What a child is asked to do. Devices are numbered in the order of their loader.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Load a driver's library.
    Load { library: String },
    /// Give a [`Description`] of each device.
    List { loader: PathBuf },
    /// Run the self-test's kernel on a device.
    Launch { loader: PathBuf, device: usize },
    /// Say whether a device has counters.
    Counters { loader: PathBuf, device: usize },
}

/// What a device says about itself.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub platform: String,
    pub version: String,
    pub driver: String,
    pub resolution_ns: Option<u64>,
}

/// Runs `task` in a child process, and returns its answer.
pub fn run<T: DeserializeOwned>(task: &Task) -> Result<T> {
    ask(Command::new(env::current_exe()?), task)
}

/// Runs `task` in a child process under `clprof run`, with none of the user's options.
pub fn record(task: &Task, trace: &Path) -> Result<()> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["run", "--quiet", "-o"]).arg(trace).arg("--").arg(env::current_exe()?);
    clprof_launch::run::remove_option_variables(&mut command);
    ask(command, task)
}

fn ask<T: DeserializeOwned>(mut command: Command, task: &Task) -> Result<T> {
    // An installed layer would leave a trace of the child in the working folder.
    let _layers = clprof_launch::attach::manifest::hide_ours(&mut command)?;
    if let Task::List { loader } | Task::Launch { loader, .. } | Task::Counters { loader, .. } =
        task
    {
        loader::choose(&mut command, loader);
    }
    // The answer comes in a file, because drivers print to both standard streams.
    let (answer, messages) = (NamedTempFile::new()?, NamedTempFile::new()?);
    command
        .args(["doctor", "--task", &serde_json::to_string(task)?, "--answer"])
        .arg(answer.path());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(messages.reopen()?);
    let status = clprof_os::child::wait_with_timeout(&mut command.spawn()?, TIMEOUT)?
        .with_context(|| format!("no answer in {} s", TIMEOUT.as_secs()))?;
    if let Ok(answer) = serde_json::from_slice::<Result<T, String>>(&fs::read(&answer)?) {
        return answer.map_err(|why| anyhow!(why));
    }
    let messages = fs::read(&messages)?;
    let messages = String::from_utf8_lossy(&messages);
    let last_message = messages.lines().last().unwrap_or_default();
    bail!("{}", format!("it ended with {status}. {last_message}").trim())
}

/// The child's side: does the task, which is given as JSON, and writes the outcome to `answer`.
pub fn perform_task(task: &str, answer: &Path) -> Result<()> {
    let outcome = perform(serde_json::from_str(task)?).map_err(|why| format!("{why:#}"));
    Ok(fs::write(answer, serde_json::to_vec(&outcome)?)?)
}

fn perform(task: Task) -> Result<Value> {
    let find = |index: usize| devices()?.get(index).copied().context("the device is gone");
    match task {
        Task::Load { library } => loader::load_driver(library.as_ref()).map(|()| Value::Null),
        Task::List { .. } => Ok(json!(Vec::from_iter(devices()?.into_iter().map(describe)))),
        Task::Launch { device, .. } => self_test::launch(find(device)?).map(|()| Value::Null),
        Task::Counters { device, .. } => Ok(counters::support(find(device)?)?.into()),
    }
}

fn describe(device: Device) -> Description {
    Description {
        name: device.text(CL_DEVICE_NAME),
        platform: device.platform_text(CL_PLATFORM_NAME),
        version: device.text(CL_DEVICE_VERSION).split(' ').take(2).collect::<Vec<_>>().join(" "),
        driver: device.text(CL_DRIVER_VERSION),
        resolution_ns: device.number(CL_DEVICE_PROFILING_TIMER_RESOLUTION),
    }
}
