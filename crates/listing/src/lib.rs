//! Formats the table of live objects. It is a crate of its own because both sides print it: the
//! layer on its own at exit and on `SIGUSR1`, and `clprof run` on that signal.

#![forbid(unsafe_code)]

use clprof_format::schema::Frame;
use clprof_format::stack::{excerpt, short_name};
use clprof_text::{bytes, printable};
use clprof_writer::LiveObjects;

const FRAMES_SHOWN: usize = 4;

/// The table of what a running process holds.
pub fn while_running(pid: u32, objects: &LiveObjects) -> String {
    table(&format!("live objects of process {pid}"), objects)
}

/// The table of what a process never released.
pub fn at_exit(pid: u32, objects: &LiveObjects) -> String {
    table(&format!("objects of process {pid} at exit"), objects)
}

fn table(title: &str, LiveObjects { census, groups, stacks }: &LiveObjects) -> String {
    let mut lines =
        vec![title.to_owned(), format!("  {:<16}{:>10}{:>10}", "type", "alive", "created")];
    for count in &census.objects {
        lines.push(format!(
            "  {:<16}{:>10}{:>10}",
            count.r#type.name(),
            count.alive,
            count.created
        ));
    }
    lines.push(format!(
        "  memory: {} live, {} at the peak",
        bytes(census.live_bytes),
        bytes(census.peak_bytes)
    ));
    for (leak, frames) in groups.iter().zip(stacks) {
        let mut line = format!("  {}", amount(leak.count, leak.r#type.name(), leak.bytes));
        if !leak.names.is_empty() {
            line += &format!(" named {}", leak.names.join(", "));
        }
        if !leak.keeps.is_empty() {
            let kept: Vec<_> =
                leak.keeps.iter().map(|k| amount(k.count, k.r#type.name(), k.bytes)).collect();
            line += &format!(", keeping alive {}", kept.join(", "));
        }
        lines.push(line);
        lines.extend(
            excerpt(frames, FRAMES_SHOWN).iter().map(|frame| format!("      {}", place(frame))),
        );
    }
    if groups.len() > stacks.len() {
        lines.push(format!("  and {} more groups", groups.len() - stacks.len()));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn amount(count: u64, kind: &str, size: u64) -> String {
    let size = if size > 0 { format!(" ({})", bytes(size)) } else { String::new() };
    format!("{count} {kind}{}{size}", if count == 1 { "" } else { "s" })
}

fn place(frame: &Frame) -> String {
    let function = frame.function.as_deref().map(short_name);
    let function = function.map(|name| format!("{name} at ")).unwrap_or_default();
    match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("{function}{file}:{line}"),
        _ => format!("{function}{}+{:#x}", frame.module, frame.offset),
    }
}
