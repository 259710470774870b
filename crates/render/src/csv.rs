//! The statistics as one CSV table.

use crate::labels::{place, size};
use clprof_analysis::Report;
use clprof_analysis::ranges::Inside;
use clprof_analysis::statistics::Statistics;
use clprof_analysis::tables::Row;
use clprof_text::printable;
use std::borrow::Cow;
use std::io::Write;

const COLUMNS: &str = "kind,name,count,timed,total_ns,mean_ns,min_ns,max_ns,p50_ns,p99_ns,\
                       estimated,margin_ns,share,bytes,errors,process,global,local,direction,\
                       program,device,queue,range,buffers,commands,untimed_commands,device_ns,site";

/// Text from a traced program as a cell: a spreadsheet will not take it for a formula, nor a
/// terminal for an escape code.
pub fn cell(text: &str) -> Cow<'_, str> {
    let text = match text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        true => Cow::Borrowed(text),
        false => printable(text).into(),
    };
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}").into()
    } else {
        text
    }
}

/// Writes a row for each kernel, transfer, call and range.
pub fn write(report: &Report, out: &mut dyn Write) -> csv::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(COLUMNS.split(','))?;
    let tables =
        [("kernel", &report.kernels), ("transfer", &report.transfers), ("call", &report.calls)];
    for (kind, rows) in tables {
        for row in rows {
            let cells = figures(kind, &row.name, &row.stats).chain(details(report, row));
            let site = optional(row.site.as_ref().map(|site| cell(&place(site)).into_owned()));
            writer.write_record(cells.chain(<[String; 3]>::default()).chain([site]))?;
        }
    }
    for range in &report.ranges {
        let blank: Details = Default::default();
        let Inside { commands, untimed_commands, device_ns } = range.inside;
        let inside = [commands, untimed_commands, device_ns].map(|number| number.to_string());
        writer.write_record(
            figures("range", &range.name, &range.stats)
                .chain(blank)
                .chain(inside)
                .chain([String::new()]),
        )?;
    }
    Ok(writer.flush()?)
}

type Details = [String; 12];

fn figures(kind: &str, name: &str, stats: &Statistics) -> impl Iterator<Item = String> {
    let exact = [stats.count, stats.timed, stats.total_ns].map(Some);
    let times = [stats.mean_ns, stats.min_ns, stats.max_ns, stats.p50_ns, stats.p99_ns];
    ([kind.to_owned(), cell(name).into()].into_iter())
        .chain(exact.into_iter().chain(times).map(optional))
        .chain([stats.estimated.to_string(), optional(stats.margin_ns)])
}

fn details(report: &Report, row: &Row) -> Details {
    [
        format!("{:.6}", row.share),
        optional(row.bytes),
        optional(row.errors),
        optional(row.process.map(|process| cell(&report.processes[process].label))),
        optional(row.shape.global.map(size)),
        optional(row.shape.local.map(size)),
        optional(row.shape.direction.map(|direction| direction.name())),
        optional(row.program.as_deref().map(cell)),
        optional(row.device),
        optional(row.queue.as_ref().map(|queue| queue.id)),
        optional(row.range.as_deref().map(cell)),
        row.buffers.iter().map(|buffer| buffer.id.to_string()).collect::<Vec<_>>().join(" "),
    ]
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::cell;

    #[test]
    fn formulas_and_escape_codes_stay_text() {
        let cells = ["=1+1", " @SUM(A1)", "\t=1", "\x1b[2J", "a-b", "é"].map(cell);
        assert_eq!(cells, ["'=1+1", "' @SUM(A1)", "\\t=1", "\\u{1b}[2J", "a-b", "é"]);
    }
}
