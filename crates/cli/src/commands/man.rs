//! `clprof man`: the manual pages.

use crate::output::Output;
use anyhow::Context;
use clap::CommandFactory;
use std::path::PathBuf;
use std::process::ExitCode;

/// Print the man page
#[derive(clap::Args)]
pub struct Args {
    /// Write it, and a page for each command, into this folder
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let command = crate::Cli::command().disable_help_subcommand(true);
    if let Some(folder) = args.dir {
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
    } else {
        let mut out = Output::create(None, &[])?;
        clap_mangen::Man::new(command).render(&mut out)?;
        out.finish()?;
    }
    Ok(ExitCode::SUCCESS)
}
