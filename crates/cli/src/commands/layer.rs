//! `clprof layer`: the library itself.

use crate::output::Output;
use anyhow::Result;
use clprof_launch::attach::libraries::{FORWARDER, LAYER};
use clprof_launch::attach::manifest;
use clprof_terminal::{say, warn};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

/// Print the layer's path, or have the loader give it to every program
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the library to name in OPENCL_LAYERS
    Path {
        /// Print the library to name in LD_PRELOAD, for loaders that ignore OPENCL_LAYERS
        #[arg(long)]
        forwarder: bool,
    },
    /// Record every OpenCL program on this machine, through a .lay file
    Install(Place),
    /// Undo `install`
    Uninstall(Place),
}

#[derive(clap::Args)]
struct Place {
    /// The loader's folder of .lay files [default: $OPENCL_LAYER_PATH, or /etc/OpenCL/layers]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Place {
    fn folder(self) -> Result<PathBuf> {
        Ok(std::path::absolute(self.dir.unwrap_or_else(manifest::folder))?)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.action {
        Action::Path { forwarder } => {
            let path = if forwarder { FORWARDER.path() } else { LAYER.path() }?;
            let mut out = Output::create(None, &[])?;
            out.write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
            out.finish()?;
        }
        Action::Install(place) => {
            let folder = place.folder()?;
            say(format_args!(
                "wrote {}\nOpenCL programs now leave a trace in their working folder, until \
                 'clprof layer uninstall'",
                manifest::install(&folder)?.display()
            ));
            if folder != std::path::absolute(manifest::folder())? {
                say(format_args!("set {}={}", manifest::FOLDER_VARIABLE, folder.display()));
            }
            let loader = clprof_client::loader::system_path();
            if let Err(why) = loader.and_then(|loader| manifest::check_loader(&loader)) {
                warn(format_args!("{why:#}"));
            }
        }
        Action::Uninstall(place) => {
            let folder = place.folder()?;
            let done =
                if manifest::uninstall(&folder)? { "removed from" } else { "not installed in" };
            say(format_args!("the layer was {done} {}", folder.display()));
        }
    }
    Ok(ExitCode::SUCCESS)
}
