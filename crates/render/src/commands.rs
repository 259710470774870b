//! The commands that the end of a summary suggests running next.

use clprof_analysis::Report;

pub fn html_command(report: &Report) -> String {
    format!("clprof report -o report.html {}", traces(report))
}

pub fn full_command(report: &Report) -> String {
    format!("clprof report --all {}", traces(report))
}

pub fn open_command(report: &Report) -> String {
    match report.traces.len() {
        1 => format!("clprof open {}", traces(report)),
        _ => format!("clprof merge -o all.pftrace {} && clprof open all.pftrace", traces(report)),
    }
}

pub fn inspect_command(capture: &str) -> String {
    format!("clprof inspect -o kernel.html {}", quoted(capture))
}

fn traces(report: &Report) -> String {
    match report.traces.as_slice() {
        [one] => quoted(one),
        _ => "TRACE...".into(),
    }
}

/// A path as a shell would take it.
fn quoted(path: &str) -> String {
    let path = if path.starts_with('-') { format!("./{path}") } else { path.to_owned() };
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+=:,@%".contains(c);
    if path.chars().all(is_plain) { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}
