//! Checks whether recording works on this machine, and says what to do where it does not.

#![deny(unsafe_code)]

mod checklist;
pub mod counters;
mod devices;
mod probe;
mod self_test;
mod setup;

pub use probe::perform_task;

use checklist::Checklist;
use clprof_launch::attach::program::Program;
use std::ffi::OsStr;

/// Prints the findings about this machine, and about `program` if one is given. Returns how many
/// problems there are.
pub fn check(program: Option<&OsStr>) -> anyhow::Result<u64> {
    let program = program.map(Program::find).transpose()?;
    let mut list = Checklist::new()?;
    let linked = program.and_then(|program| setup::program(&mut list, &program));
    let can_record = setup::libraries(&mut list);
    let loader = setup::loader(&mut list, linked);
    setup::drivers(&mut list, loader.as_deref());
    if let Some(loader) = loader {
        devices::check(&mut list, &loader, can_record);
    }
    list.finish()
}
