//! Whatever touches a driver runs in a child process, so that one that crashes or hangs becomes a
//! finding.

use anyhow::{Context, Result, anyhow, bail};
use clprof_client::{Checked, Device, devices, loader};
use opencl_sys::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ffi::CStr;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

/// The self-test's kernel.
pub const KERNEL: &CStr = c"clprof_self_test";
/// How often the self-test launches it. The first launch of a kernel is too slow to judge clocks by.
pub const LAUNCHES: u32 = 8;

const PATIENCE: Duration = Duration::from_secs(120);

/// How the doctor hands a task to its child.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[arg(long, hide = true, requires = "answer")]
    task: Option<String>,
    /// A file, since drivers print to both standard streams.
    #[arg(long, hide = true)]
    answer: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Load a driver's library.
    Load(String),
    /// Give a [`Description`] of each device of a loader.
    List(PathBuf),
    /// Run the self-test's kernel on one of those.
    Launch(PathBuf, usize),
    /// Say whether one of those has counters.
    Counters(PathBuf, usize),
}

#[derive(Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub platform: String,
    pub version: String,
    pub driver: String,
    pub resolution_ns: Option<u64>,
}

/// Has a child do `task`.
pub fn run<T: DeserializeOwned>(task: &Task) -> Result<T> {
    ask(Command::new(env::current_exe()?), task)
}

/// Has a child do `task` under `clprof run`, with none of the user's options.
pub fn record(task: &Task, trace: &Path) -> Result<()> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["run", "--quiet", "-o"]).arg(trace).arg("--").arg(env::current_exe()?);
    for option in clprof_options::OPTIONS {
        command.env_remove(option.variable());
    }
    for variable in ["CLPROF_CONFIG", "CLKP_KERNEL_DIR", "CLKP_TRACE_MAX_SIZE"] {
        command.env_remove(variable);
    }
    ask(command, task)
}

fn ask<T: DeserializeOwned>(mut command: Command, task: &Task) -> Result<T> {
    // An installed layer would leave a trace of the examination in the working folder.
    let layers = clprof_launch::attach::manifest::hide_ours(&mut command)?;
    let (answer, mut messages) = (tempfile::NamedTempFile::new()?, tempfile::tempfile()?);
    command
        .args(["doctor", "--task", &serde_json::to_string(task)?, "--answer"])
        .arg(answer.path());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(messages.try_clone()?);
    if let Task::List(path) | Task::Launch(path, _) | Task::Counters(path, _) = task {
        loader::choose(&mut command, path);
    }
    let status = clprof_os::child::wait_with_timeout(&mut command.spawn()?, PATIENCE)?
        .with_context(|| format!("no answer in {} s", PATIENCE.as_secs()))?;
    drop(layers);
    if let Ok(answer) = serde_json::from_slice::<Result<T, String>>(&fs::read(&answer)?) {
        return answer.map_err(|why| anyhow!(why));
    }
    let mut said = Vec::new();
    messages.rewind().and_then(|()| messages.read_to_end(&mut said))?;
    let said = String::from_utf8_lossy(&said);
    bail!("{}", format!("it ended with {status}. {}", said.lines().last().unwrap_or("")).trim())
}

impl Args {
    /// Does the task, if this process was given one.
    pub fn run(&self) -> Option<Result<()>> {
        let (task, answer) = self.task.as_ref().zip(self.answer.as_ref())?;
        let outcome = perform(task).map_err(|why| format!("{why:#}"));
        Some(
            serde_json::to_vec(&outcome)
                .map_err(Into::into)
                .and_then(|json| Ok(fs::write(answer, json)?)),
        )
    }
}

fn perform(task: &str) -> Result<serde_json::Value> {
    let device = |index: usize| devices()?.get(index).copied().context("the device is gone");
    match serde_json::from_str(task)? {
        Task::Load(library) => loader::load_driver(library.as_ref())?,
        Task::List(_) => {
            return Ok(serde_json::to_value(Vec::from_iter(devices()?.into_iter().map(describe)))?);
        }
        Task::Launch(_, index) => launch(device(index)?)?,
        Task::Counters(_, index) => {
            let support = crate::commands::counters::support(device(index)?);
            return Ok(support.map_err(anyhow::Error::msg)?.into());
        }
    }
    Ok(serde_json::Value::Null)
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

#[allow(deprecated, reason = "OpenCL 1.2 has no other way to make a queue")]
fn launch(device: Device) -> Result<()> {
    use clprof_client::opencl3::command_queue::CommandQueue;
    use clprof_client::opencl3::kernel::{ExecuteKernel, Kernel};
    use clprof_client::opencl3::memory::Buffer;
    use clprof_client::opencl3::program::Program;
    const ITEMS: usize = 1024;
    let source = "kernel void clprof_self_test(global uint *n) { n[get_global_id(0)] = 1; }";
    let context = device.context()?;
    let queue = CommandQueue::create_default(&context, 0).checked("clCreateCommandQueue")?;
    let mut program =
        Program::create_from_source(&context, source).checked("clCreateProgramWithSource")?;
    program.build(context.devices(), "").checked("clBuildProgram")?;
    let kernel = Kernel::create(&program, KERNEL.to_str()?).checked("clCreateKernel")?;
    // SAFETY: no host memory is passed.
    let buffer = unsafe { Buffer::<u32>::create(&context, 0, ITEMS, std::ptr::null_mut()) };
    let buffer = buffer.checked("clCreateBuffer")?;
    for _ in 0..LAUNCHES {
        let mut launch = ExecuteKernel::new(&kernel);
        // SAFETY: the kernel takes one buffer, which has an element for each work-item.
        unsafe { launch.set_arg(&buffer).set_global_work_size(ITEMS).enqueue_nd_range(&queue) }
            .checked("clEnqueueNDRangeKernel")?;
        queue.finish().checked("clFinish")?;
    }
    Ok(())
}
