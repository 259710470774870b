//! Each buffer's size and traffic, and the kernels that use it.

use crate::Detail;
use crate::blocks::{Block, Table, blocks, more, or_dash};
use clprof_analysis::Report;
use clprof_analysis::buffers::Buffer;
use clprof_analysis::names::noun;
use clprof_format::schema::Placement;
use clprof_terminal::shorten;
use clprof_text::{bytes, count, counted};

/// The most characters that name a buffer's kernels in a terminal, and in a full report.
const KERNELS_WIDTH: usize = 32;
const FULL_KERNELS_WIDTH: usize = 72;

pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    if detail.brief {
        return Vec::new();
    }
    let all = &report.buffers;
    let headings = ["Buffers", "Size", "Lives in", "To device", "To host", "Launches", "Kernels"];
    let mut table =
        Table { words: vec![2, 6], optional: &["Launches", "Lives in"], ..Table::new(&headings) };
    let traffic = |size: u64| or_dash((size > 0).then_some(size), bytes);
    let width = if detail.is_full() { FULL_KERNELS_WIDTH } else { KERNELS_WIDTH };
    for buffer in all.buffers.iter().take(detail.rows) {
        table.rows.push(vec![
            label(report, buffer),
            bytes(buffer.bytes),
            or_dash(buffer.placement.map(Placement::name), str::to_owned),
            traffic(buffer.to_device_bytes),
            traffic(buffer.to_host_bytes),
            count(buffer.launches),
            kernels(&buffer.kernels, width),
        ]);
    }
    table
        .footnotes
        .extend(more(all.buffers.len() - table.rows.len() + all.buffers_omitted as usize));
    if all.commands_without_buffer > 0 {
        let commands = counted(all.commands_without_buffer, "command");
        table
            .footnotes
            .push(format!("No row counts {commands}, whose memory was no longer known."));
    }
    blocks([table])
}

fn label(report: &Report, buffer: &Buffer) -> String {
    let mut label = format!("{} {}", noun(buffer.r#type), buffer.id);
    label.extend(buffer.name.as_ref().map(|name| format!(" '{name}'")));
    if report.processes.len() > 1 {
        label += &format!(" [{}]", report.processes[buffer.process].label);
    }
    label
}

/// As many whole labels as fit into `width`, and at least the first.
fn kernels(labels: &[String], width: usize) -> String {
    let fits = |shown: &usize| labels[..*shown].join(", ").chars().count() <= width;
    match (1..=labels.len()).rfind(fits).unwrap_or(1) {
        shown if shown >= labels.len() => shorten(&labels.join(", "), width),
        shown => format!("{}, …", shorten(&labels[..shown].join(", "), width)),
    }
}
