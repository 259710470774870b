//! `clprof open`: shows a trace in Perfetto's UI.

mod server;

use anyhow::Context;
use clprof_analysis::input;
use clprof_terminal as terminal;
use clprof_text::printable;
use server::{ORIGIN, Offer};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, thread};

/// The only port on this machine that the UI's content security policy lets it fetch from.
const UI_PORT: u16 = 9001;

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
    input::first_process(&args.trace)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).with_context(|| {
        format!(
            "cannot listen on 127.0.0.1:{}; stop what holds it, such as another clprof open or a \
             trace_processor, or drag the file into {ORIGIN}",
            args.port
        )
    })?;
    let port = listener.local_addr()?.port();
    // A page that does not know the path cannot ask for the trace.
    let secret = RandomState::new().hash_one(port);
    let url_path = format!("/{secret:016x}/{}", url_name(&args.trace));
    let address = format!("{ORIGIN}/#!/?url=http://127.0.0.1:{UI_PORT}{url_path}");

    let name = printable(&args.trace.display().to_string());
    let host = printable(&clprof_os::process::host());
    writeln!(
        io::stdout(),
        "Serving {name} on 127.0.0.1:{port} until it is fetched. Open:\n\n  {address}\n\n\
         If your browser is on another machine, first run there:\n\n  \
         ssh -N -L {UI_PORT}:127.0.0.1:{port} {host}\n"
    )?;
    if !args.no_browser {
        thread::spawn(move || start_browser(&address));
    }
    server::serve_once(listener, Offer { file: args.trace, url_path })?;
    terminal::say("the trace was fetched");
    Ok(ExitCode::SUCCESS)
}

/// The file's name, which the UI shows as the title, in letters that need no escape in an address.
fn url_name(trace: &Path) -> String {
    let name = trace.file_name().unwrap_or_default().to_string_lossy();
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c), "_")
}

/// `$BROWSER` is by custom a list of commands split by colons, with `%s` for the address.
fn start_browser(address: &str) {
    let set = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    // Without a desktop, xdg-open would start a text browser in this terminal.
    let desktop = || set("DISPLAY").or(set("WAYLAND_DISPLAY")).map(|_| "xdg-open".to_owned());
    let Some(browsers) = set("BROWSER").or_else(desktop) else { return };
    let starts = |browser: &str| {
        let mut words: Vec<_> = match Path::new(browser).is_file() {
            true => vec![browser.to_owned()],
            false => browser.split_whitespace().map(|word| word.replace("%s", address)).collect(),
        };
        if !browser.contains("%s") {
            words.push(address.to_owned());
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.status().is_ok_and(|status| status.success())
    };
    if !browsers.split(':').filter(|browser| !browser.trim().is_empty()).any(starts) {
        terminal::warn(format_args!("'{browsers}' did not open the address; open it yourself"));
    }
}
