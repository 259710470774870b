//! The sources of programs, which only HTML has room for.

use crate::Detail;
use crate::blocks::Block;
use crate::labels::source_anchor;
use crate::markup::{Text, code, footnotes};
use clprof_analysis::Report;
use clprof_analysis::listings::Listing;
use clprof_terminal::shorten;
use clprof_text::{bytes, counted};
use maud::{Markup, html};

pub fn section(_: &Report, _: Detail) -> Vec<Block> {
    vec![Block::Picture(all)]
}

fn all(report: &Report, _: Detail) -> Markup {
    let omitted = report.listings.omitted;
    html! {
        @for listing in &report.listings.shown { (one(listing)) "\n" }
        @if omitted > 0 { (left_out(&format!("{} left out", counted(omitted, "more program")))) }
    }
}

fn one(Listing { source, name, kernels, options, failed }: &Listing) -> Markup {
    let mut facts = vec![bytes(source.bytes as u64)];
    facts.extend((source.uses > 1).then(|| format!("made {}", counted(source.uses, "time"))));
    facts.extend(failed.then(|| "failed to build".into()));
    let options: Vec<_> = options.iter().map(|options| format!("Built with {options}")).collect();
    html! {
        details {
            summary {
                b { (source.program) @if let Some(name) = name { " " (Text(name)) } }
                span { (Text(&shorten(&kernels.join(", "), 80))) }
                small { (facts.join(", ")) }
            }
            // A browser opens the `details` around the element that a link leads to.
            div id=(source_anchor(source.id)) {
                (footnotes(&options))
                (code(&source.text))
                @if source.text.len() < source.bytes { (left_out("The rest is left out")) }
            }
        }
    }
}

fn left_out(what: &str) -> Markup {
    footnotes(&[format!("{what}; clprof export --what programs writes every program whole.")])
}
