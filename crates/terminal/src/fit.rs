//! Fitting text into a width.

use super::WIDTH;
use clprof_text::printable;
use std::collections::{BTreeMap, BTreeSet};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// How many bytes of these characters fit into `room` columns.
fn fitting(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
    let fits =
        |c: &char| room.checked_sub(c.width().unwrap_or(1)).map(|left| room = left).is_some();
    chars.take_while(fits).map(char::len_utf8).sum()
}

/// Shortens each name, so that names which differ still differ afterwards.
pub fn shorten_apart(names: &[&str], width: usize) -> Vec<String> {
    let mut short: BTreeMap<_, _> =
        names.iter().map(|&name| (name, shorten(name, width))).collect();
    // Each round finds the names that were shortened to the same text, and shows the place where
    // they first differ. The last round numbers those that still clash.
    for round in 0..4 {
        let mut groups = BTreeMap::<String, BTreeSet<&str>>::new();
        short
            .iter()
            .for_each(|(name, text)| _ = groups.entry(text.clone()).or_default().insert(name));
        for (text, group) in groups.iter().filter(|(_, group)| group.len() > 1) {
            let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
            let common = first.chars().zip(last.chars()).take_while(|(a, b)| a == b);
            let differs_at = common.map(|(c, _)| c.len_utf8()).sum();
            for (number, name) in (1..).zip(group) {
                let numbered = || {
                    let suffix = format!(" #{number}");
                    shorten(text, width.saturating_sub(suffix.len())) + &suffix
                };
                short.insert(
                    name,
                    if round < 3 { around(name, differs_at, width) } else { numbered() },
                );
            }
        }
    }
    names.iter().map(|name| short[name].clone()).collect()
}

/// The beginning of a name, and the part around the byte `at`.
fn around(name: &str, at: usize, width: usize) -> String {
    let head = fitting(name.chars(), width / 4);
    let from = (at - fitting(name[..at].chars().rev(), width * 2 / 5)).max(head);
    let mut text =
        format!("{}{}{}", &name[..head], if from > head { "…" } else { "" }, &name[from..]);
    if text.width() > width {
        text.truncate(fitting(text.chars(), width.saturating_sub(1)));
        text.push('…');
    }
    text
}

/// Cuts the middle out of text wider than `width`: names tend to differ at either end.
pub fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let room = width.saturating_sub(1);
    let head = fitting(text.chars(), room - room / 2);
    let tail = fitting(text[head..].chars().rev(), room / 2);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

/// Makes text safe to print and breaks it into lines. The first starts with `lead`, and the others
/// are indented as far.
pub fn wrap(lead: &str, text: &str) -> String {
    wrap_within(WIDTH, lead, text)
}

pub fn wrap_within(width: usize, lead: &str, text: &str) -> String {
    let (mut wrapped, mut column) = (lead.to_owned(), lead.width());
    for (index, word) in printable(text).split(' ').enumerate() {
        if index > 0 && column + 1 + word.width() > width {
            column = lead.width();
            wrapped += &format!("\n{:column$}", "");
        } else if index > 0 {
            column += 1;
            wrapped.push(' ');
        }
        column += word.width();
        wrapped += word;
    }
    wrapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortened_names_show_where_they_differ() {
        let name = |tile| {
            format!(
                "sycl::detail::wrapper<solver::Apply<TileConfig<{tile}, 8>, float, Periodic, SeventhOrder>>"
            )
        };
        let [a, b] = [32, 64].map(name);
        let short = shorten_apart(&[&a, &b, &a, "add"], 32);
        assert_eq!(
            short[..2],
            ["sycl::de…<TileConfig<32, 8>, fl…", "sycl::de…<TileConfig<64, 8>, fl…"]
        );
        assert_eq!([&short[2], "add"], [&short[0], &*short[3]]);
    }

    #[test]
    fn wrapped_lines_hang_under_the_first() {
        let text = wrap("note: ", &["word"; 30].join(" "));
        assert_eq!(text.lines().map(str::len).collect::<Vec<_>>(), [100, 60]);
    }
}
