//! `clprof open`: shows a trace in Perfetto's UI.

use clprof_viewer::UI_PORT;
use std::path::PathBuf;
use std::process::ExitCode;

/// Open a trace in ui.perfetto.dev
///
/// The page fetches the trace from this machine, and it is not uploaded. clprof serves it on
/// loopback, once. The browser is $BROWSER, or else the desktop's.
#[derive(clap::Args)]
pub struct Args {
    /// The trace
    trace: PathBuf,
    /// Only print the address
    #[arg(long)]
    no_browser: bool,
    /// Listen on this port; 0 takes any free one. The page reaches another port than 9001 only
    /// through a forward
    #[arg(long, default_value_t = UI_PORT)]
    port: u16,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let offer = clprof_viewer::Offer::new(&args.trace, args.port)?;
    if !args.no_browser {
        offer.start_browser();
    }
    offer.serve().map(|()| ExitCode::SUCCESS)
}
