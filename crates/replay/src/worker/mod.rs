//! The child process that runs a capture's code. It does what the runner asks, and decides nothing.

mod memory;
mod opencl;
mod parameters;
mod program;
mod sampler;
mod stage;

use crate::file;
use crate::protocol::{Fault, Request, Run};
use anyhow::{Result, bail};
use clprof_capture::Capture;
use crossbeam_channel::Receiver;
use serde::Serialize;
use stage::Stage;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

/// The hidden command of `clprof` that calls [`serve`] with its two arguments.
pub const COMMAND: &str = "replay-worker";

/// Answers the requests on standard input until the runner ends this process. Headers are written
/// under `scratch`.
pub fn serve(capture: &Path, scratch: &Path) -> Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let requests = listen(socket.try_clone()?, scratch.to_owned());
    let file = file::map(capture)?;
    // The runner has checked the sums.
    let capture = Capture::parse_without_checksums(&file)?;
    let Request::Open { device, checking } = requests.recv()? else {
        bail!("expected a device first")
    };
    let (mut stage, facts) = match Stage::open(&capture, scratch, device, checking) {
        Ok(opened) => opened,
        Err(error) => return answer::<()>(&socket, Err(error.into())),
    };
    answer(&socket, Ok(facts))?;
    for request in requests {
        match request {
            Request::Open { .. } => bail!("the device is open already"),
            Request::Build { slot, build } => {
                answer(&socket, stage.build(slot, &build).map_err(Fault::from))?
            }
            Request::Sample { slot, shape, local_scale } => {
                let launch = || stage.launch(slot, &shape, local_scale);
                answer(&socket, sampler::sample(&capture.manifest.kernel, scratch, launch))?
            }
            Request::Run { slot, shape, local_scale, check } => {
                match stage.launch(slot, &shape, local_scale) {
                    Ok(duration_ns) => {
                        // The launch's time limit ends here.
                        answer(&socket, Ok(()))?;
                        let findings = check.then(|| stage.check()).transpose();
                        let run = findings.map(|findings| Run { duration_ns, findings });
                        answer(&socket, run.map_err(|error| Fault::Broken(format!("{error:#}"))))?;
                    }
                    Err(fault) => answer::<()>(&socket, Err(fault))?,
                }
            }
        }
    }
    Ok(())
}

/// Reads requests on a thread, which ends the process when the runner is gone. A kernel that hangs
/// would otherwise outlive a `clprof` that was killed.
fn listen(socket: UnixStream, scratch: PathBuf) -> Receiver<Request> {
    let (sender, receiver) = crossbeam_channel::unbounded();
    std::thread::spawn(move || {
        let lines = BufReader::new(socket).lines().map_while(Result::ok);
        // Sending fails only once the main thread has left.
        lines.map_while(|line| serde_json::from_str(&line).ok()).for_each(|it| _ = sender.send(it));
        remove_headers(&scratch);
        clprof_os::signal::send(std::process::id(), libc::SIGKILL);
    });
    receiver
}

/// Removes the numbered folders in `scratch`, and then `scratch` itself if nothing else is in it.
fn remove_headers(scratch: &Path) {
    let entries = scratch.read_dir().into_iter().flatten().flatten();
    let is_ours =
        |name: &str| name.strip_prefix(stage::HEADERS).is_some_and(|n| n.parse::<u64>().is_ok());
    // The runner is gone, so there is nobody to tell of an error.
    for folder in entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours)) {
        let _ = std::fs::remove_dir_all(folder.path());
    }
    let _ = std::fs::remove_dir(scratch);
}

fn answer<T: Serialize>(mut socket: &UnixStream, answer: Result<T, Fault>) -> Result<()> {
    Ok(socket.write_all((serde_json::to_string(&answer)? + "\n").as_bytes())?)
}
