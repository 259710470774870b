//! Starts the user's web browser.

use clprof_terminal as terminal;
use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

/// Opens `address`, and returns when the browser does. By custom, `$BROWSER` is a list of commands
/// split by colons, with `%s` for the address.
pub fn start(address: &str) {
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
