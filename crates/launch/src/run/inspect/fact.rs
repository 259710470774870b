//! The part of an inspection that a trace keeps.

use clprof_analysis::Report;
use clprof_analysis::inspections::for_variant;
use clprof_analysis::tables::Row;
use clprof_format::perfetto::{packet, track};
use clprof_format::read::{Fields, Packets, Wire};
use clprof_format::schema::{self, HotLine, InspectionFinding, TAG_SHIFT};
use clprof_inspection::{Finding, Inspection, Line};
use clprof_options::{Domain, Names, Options};
use std::fs::File;
use std::path::Path;

const MOST_LINES: usize = 10;
/// Generated code can have a whole kernel on one line.
const LONGEST_TEXT: usize = 200;
/// The sequence of the packets. The idle slices have the one above it, and the writer reaches neither.
const SEQUENCE: u32 = u32::MAX - 1;

pub fn of(row: &Row, it: &Inspection, options: &Options) -> schema::Inspection {
    let keeps_text = options.domains.contains(&Domain::Programs) && !options.hide_source_lines;
    let line = |line: &Line| HotLine {
        file: line.file.clone(),
        line: line.line,
        text: line.text.trim().chars().take(if keeps_text { LONGEST_TEXT } else { 0 }).collect(),
        share: line.share,
        reason: line.main_stall().map(|stall| stall.words().to_owned()),
    };
    let finding = |finding: &Finding| InspectionFinding {
        title: it.title_of(finding),
        message: finding.message.clone(),
        fix: finding.fix.clone(),
    };
    let limit = it.hardware.limited_by;
    let notes = it.warnings.iter().chain(&it.notes).cloned().chain(note_unusual_launch(row, it));
    schema::Inspection {
        dispatch: Some(it.dispatch),
        duration_ns: it.duration_ns,
        samples: it.samples,
        limited_by: limit
            .and_then(|limit| Some(serde_json::to_value(limit).ok()?.as_str()?.to_owned())),
        limit: it.describe_limit(),
        lines: it.hottest().take(MOST_LINES).map(line).collect(),
        findings: it.hardware.findings.iter().map(finding).collect(),
        notes: notes.collect(),
        ..for_variant(row)
    }
}

/// Only a variant's first launch is captured, and that may be a small one that warms up.
fn note_unusual_launch(row: &Row, it: &Inspection) -> Option<String> {
    const FAR: u64 = 4;
    let items =
        |size: &[u64]| size.iter().fold(1_u64, |items, &size| items.saturating_mul(size.max(1)));
    let (own, usual) = (items(&it.global), items(&row.kernel.as_ref()?.usual_shape?.global));
    (own.max(usual) / own.min(usual) >= FAR).then(|| {
        format!(
            "Launch {} was inspected, which has {} against the usual {}; --dispatches chooses another.",
            it.dispatch,
            clprof_text::counted(own, "work-item"),
            clprof_text::count(usual)
        )
    })
}

/// The report's inspections as packets, which lie at the end of the trace's first process.
pub fn packets(report: &Report, trace: &Path, options: &Options) -> Option<Vec<u8>> {
    let (tag, ns) = (first_tag(trace)?, report.processes.first()?.end_ns());
    let facts = report.inspections.iter().flat_map(|it| {
        clprof_writer::fact_of_sink(
            tag,
            Some(SEQUENCE),
            options.names == Names::Clkp,
            ns,
            &it.inspection,
        )
    });
    Some(facts.collect())
}

/// The tag in the uuids of the first process's tracks.
fn first_tag(trace: &Path) -> Option<u32> {
    fn field(message: &[u8], number: u32) -> Option<Wire<'_>> {
        Fields::new(message).map_while(Result::ok).find(|it| it.number == number).map(|it| it.value)
    }
    let mut packets = Packets::new(File::open(trace).ok()?).ok()?;
    loop {
        if let Some(Wire::Bytes(track)) =
            field(packets.next_packet().ok()??, packet::TRACK_DESCRIPTOR)
            && let Some(Wire::Varint(uuid)) = field(track, track::UUID)
        {
            return Some((uuid >> TAG_SHIFT) as u32);
        }
    }
}
