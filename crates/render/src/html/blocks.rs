//! Lays tables and lists out as HTML.

use crate::Detail;
use crate::blocks::{Block, List, Table, Tone};
use crate::markup::{Text, footnotes};
use clprof_analysis::Report;
use maud::{Markup, html};

/// Lays out one block. An empty block gives no markup.
pub fn block(block: &Block, report: &Report, detail: Detail) -> Markup {
    match block {
        Block::Table(content) => table(content),
        Block::List(content) => list(content),
        Block::Items { title, items } => html! {
            @if !items.is_empty() { p { b { (Text(title)) ": " } (Text(&items.join(", "))) } }
        },
        Block::Picture(draw) => draw(report, detail),
    }
}

pub fn table(table: &Table) -> Markup {
    let class = |column: usize| match column {
        0 => Some("name"),
        _ => table.words.contains(&column).then_some("words"),
    };
    html! {
        @if !table.rows.is_empty() {
            div.scroll {
                table {
                    tr {
                        @for (column, heading) in table.headings.iter().enumerate() {
                            th class=[class(column)] { (Text(heading)) }
                        }
                        @if let Some(picture) = table.pictures.first() { th.picture { (picture) } }
                    }
                    @for (index, row) in table.rows.iter().enumerate() {
                        tr {
                            @for (column, cell) in row.iter().enumerate() {
                                @if column == 0 {
                                    (name(cell, table.links.get(index).and_then(Option::as_deref)))
                                } @else {
                                    td class=[class(column)] { (Text(cell)) }
                                }
                            }
                            @if let Some(picture) = table.pictures.get(index + 1) {
                                td.picture { (picture) }
                            }
                        }
                        "\n"
                    }
                }
            }
            (footnotes(&table.footnotes))
        }
    }
}

/// A row's name. The style sheet may cut a long one, so the whole name is also its tooltip.
fn name(name: &str, link: Option<&str>) -> Markup {
    html! {
        td.name title=(Text(name)) {
            @if let Some(id) = link { a href={ "#" (id) } { (Text(name)) } } @else { (Text(name)) }
        }
    }
}

fn list(list: &List) -> Markup {
    html! {
        h3.good[list.tone == Tone::Good].bad[list.tone == Tone::Bad] { (Text(&list.title)) }
        @if !list.entries.is_empty() {
            ul {
                @for entry in &list.entries {
                    li {
                        (Text(&entry.text))
                        @if !entry.stack.is_empty() {
                            ol.stack {
                                @for line in &entry.stack {
                                    li { (Text(&line.function)) " " span { (Text(&line.place)) } }
                                }
                            }
                        }
                    }
                    "\n"
                }
            }
        }
        (footnotes(&list.footnotes))
    }
}
