//! The child process that runs a capture's code. It does what the runner asks, and decides nothing.

mod cuda;
mod memory;
mod opencl;
mod parameters;
mod program;
mod ptx;
mod sampler;
mod stage;

use crate::protocol::{Fault, Part, Request, Run, Slot};
use crate::{Via, file};
use anyhow::{Result, bail};
use clprof_capture::Capture;
use crossbeam_channel::Receiver;
use cuda::Cuda;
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
    let mut cuda = Cuda::default();
    for request in requests {
        match request {
            Request::Open { .. } => bail!("the device is open already"),
            Request::Build { slot, build } => {
                cuda.forget(slot);
                let facts = match build.via {
                    Via::OpenCl => stage.build(slot, &build),
                    _ => cuda.build(&mut stage, slot, &build),
                };
                answer(&socket, facts.map_err(Fault::from))?
            }
            Request::Sample { slot } => {
                let launch = || stage.launch(&slot);
                answer(&socket, sampler::sample(&capture.manifest.kernel, scratch, launch))?
            }
            Request::Run { slot, check } => run(&socket, &mut stage, &mut cuda, &slot, check)?,
            Request::Resolve { slot, names } => {
                answer(&socket, cuda.resolve(&mut stage, &slot, &names).map_err(Fault::from))?
            }
            Request::Measure { slot, part, duration_ns } => {
                let measured =
                    cuda.measure(&mut stage, &slot, &part, duration_ns).and_then(|measurement| {
                        let findings = if let Part::Code = part {
                            Vec::new()
                        } else {
                            cuda.check(&mut stage)?
                        };
                        Ok((measurement, findings))
                    });
                answer(&socket, measured.map_err(Fault::from))?
            }
            Request::Count { slot, names, cupti } => {
                let counts = stage.count(&slot, &names, cupti.as_ref().map(Path::new));
                answer(&socket, counts.map_err(Fault::Refused))?
            }
            Request::Exit => break,
        }
    }
    Ok(())
}

fn run<'a>(
    socket: &UnixStream,
    stage: &mut Stage<'a>,
    cuda: &mut Cuda<'a>,
    slot: &Slot,
    check: bool,
) -> Result<()> {
    let is_crossed = cuda.has(slot.index);
    let duration_ns = match if is_crossed { cuda.launch(stage, slot) } else { stage.launch(slot) } {
        Ok(duration_ns) => duration_ns,
        Err(fault) => return answer::<()>(socket, Err(fault)),
    };
    // The launch's time limit ends here.
    answer(socket, Ok(()))?;
    let findings = check.then(|| if is_crossed { cuda.check(stage) } else { stage.check() });
    let run = findings.transpose().map(|findings| Run { duration_ns, findings });
    answer(socket, run.map_err(|error| Fault::Broken(format!("{error:#}"))))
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
