//! The sources of programs.

use super::markup::{code, element, footnotes, text};
use clprof_analysis::Report;
use clprof_analysis::programs::Source;
use clprof_analysis::tables::Row;
use clprof_terminal::shorten;
use clprof_text::{bytes, counted};
use std::collections::BTreeSet;

pub fn all(report: &Report) -> String {
    let programs = &report.programs;
    let mut markup: String = programs.sources.iter().map(|source| one(report, source)).collect();
    if programs.omitted > 0 {
        markup += &left_out(&format!("{} left out", counted(programs.omitted, "more program")));
    }
    markup
}

fn one(report: &Report, source: &Source) -> String {
    let is_from_here = |row: &&Row| {
        let mut resources = row.kernel.iter().flat_map(|kernel| &kernel.resources);
        let name = row.mangled_name.as_ref().unwrap_or(&row.name);
        // Processes number their programs alike, so the number alone could be another's.
        resources.any(|needs| needs.program == source.program)
            && (report.processes.len() == 1 || source.text.contains(name))
    };
    let kernels: BTreeSet<_> =
        report.kernels.iter().filter(is_from_here).map(|row| &*row.name).collect();
    let mut facts = vec![bytes(source.bytes as u64)];
    facts.extend((source.uses > 1).then(|| format!("made {}", counted(source.uses, "time"))));
    facts.extend((!source.log.is_empty()).then(|| "failed to build".into()));
    let names = shorten(&Vec::from_iter(kernels).join(", "), 80);
    let summary =
        text("b", &source.program) + &text("span", &names) + &text("small", &facts.join(", "));

    let mut body = element("summary", &summary);
    if !source.options.is_empty() {
        body += &footnotes(&[format!("Built with {}", source.options)]);
    }
    if !source.log.is_empty() {
        body += &(text("h3 class=bad", "Build log") + &code(&source.log));
    }
    body += &code(&source.text);
    if source.text.len() < source.bytes {
        body += &left_out("The rest is left out");
    }
    element("details", &body) + "\n"
}

fn left_out(what: &str) -> String {
    footnotes(&[format!("{what}; clprof export --what programs writes every program whole.")])
}
