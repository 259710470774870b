//! `clprof doctor`: whether recording works here, and what to do where it does not.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

/// Check the loader, drivers and devices, and record a kernel on each as a test
///
/// Each problem comes with its fix. The exit status is 1 if there is any.
#[derive(clap::Args)]
pub struct Args {
    /// Check this program too, and the loader that it is linked to. It is not run
    #[arg(value_hint = clap::ValueHint::CommandName)]
    program: Option<OsString>,
    /// What to do as the doctor's child process
    #[arg(long, hide = true, requires = "answer")]
    task: Option<String>,
    /// The file for the outcome of that task
    #[arg(long, hide = true)]
    answer: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let (Some(task), Some(answer)) = (args.task, args.answer) {
        return clprof_doctor::perform_task(&task, &answer).map(|()| ExitCode::SUCCESS);
    }
    let problems = clprof_doctor::check(args.program.as_deref())?;
    Ok(ExitCode::from(u8::from(problems > 0)))
}
