//! Shows a trace in Perfetto's UI, by serving it on loopback to the page in the user's browser.

#![forbid(unsafe_code)]

mod browser;
mod server;

use anyhow::{Context, Result};
use clprof_text::printable;
use server::{ORIGIN, Resource};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

/// The only port on this machine that the UI's content security policy lets it fetch from.
pub const UI_PORT: u16 = 9001;

/// A trace that the UI can fetch.
pub struct Offer {
    listener: TcpListener,
    resource: Resource,
    /// The page that fetches the trace.
    address: String,
}

impl Offer {
    /// Checks the trace, listens on `port`, and prints the address to open.
    pub fn new(trace: &Path, port: u16) -> Result<Self> {
        clprof_analysis::input::first_process(trace)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| {
            format!(
                "cannot listen on 127.0.0.1:{port}; stop what holds it, such as another clprof \
                 open or a trace_processor, or drag the file into {ORIGIN}"
            )
        })?;
        let port = listener.local_addr()?.port();
        // The path is random, so that no other page can ask for the trace.
        let secret = RandomState::new().hash_one(port);
        let url_path = format!("/{secret:016x}/{}", url_name(trace));
        let address = format!("{ORIGIN}/#!/?url=http://127.0.0.1:{UI_PORT}{url_path}");

        let name = printable(&trace.display().to_string());
        let host = printable(&clprof_os::process::host());
        writeln!(
            io::stdout(),
            "Serving {name} on 127.0.0.1:{port} until it is fetched. Open:\n\n  {address}\n\n\
             If your browser is on another machine, first run there:\n\n  \
             ssh -N -L {UI_PORT}:127.0.0.1:{port} {host}\n"
        )?;
        Ok(Self { listener, resource: Resource { file: trace.into(), url_path }, address })
    }

    /// Opens the address in the user's browser, without waiting for it.
    pub fn start_browser(&self) {
        let address = self.address.clone();
        std::thread::spawn(move || browser::start(&address));
    }

    /// Answers requests until the whole trace has been fetched once.
    pub fn serve(self) -> Result<()> {
        server::serve_once(self.listener, self.resource)?;
        clprof_terminal::say("the trace was fetched");
        Ok(())
    }
}

/// The file's name, which the UI shows as the title, in letters that need no escape in an address.
fn url_name(trace: &Path) -> String {
    let name = trace.file_name().unwrap_or_default().to_string_lossy();
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c), "_")
}
