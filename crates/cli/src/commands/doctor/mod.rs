//! `clprof doctor`: whether recording works here, and what to do where it does not.

mod checklist;
mod devices;
mod examination;
mod setup;

use checklist::Checklist;
use std::ffi::OsString;
use std::process::ExitCode;

/// Check the loader, drivers and devices, and record a kernel on each as a test
///
/// Each problem comes with its fix. The exit status is 1 if there is any.
#[derive(clap::Args)]
pub struct Args {
    /// Check this program too, and the loader that it is linked to. It is not run
    #[arg(value_hint = clap::ValueHint::CommandName)]
    program: Option<OsString>,
    #[command(flatten)]
    examination: examination::Args,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(done) = args.examination.run() {
        return done.map(|()| ExitCode::SUCCESS);
    }
    let program =
        args.program.as_deref().map(clprof_launch::attach::program::Program::find).transpose()?;
    let mut list = Checklist::new()?;
    let linked = program.and_then(|program| setup::program(&mut list, &program));
    let can_record = setup::libraries(&mut list);
    let loader = setup::loader(&mut list, linked);
    setup::drivers(&mut list, loader.as_deref());
    if let Some(loader) = loader {
        devices::check(&mut list, &loader, can_record)?;
    }
    list.finish()
}
