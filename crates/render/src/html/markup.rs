//! HTML in which text stays text: anything from a trace goes through [`escape`].

use crate::sheets::{List, Sheet, Tone};
use clprof_text::printable;

/// Text for an element or a double-quoted attribute, with control characters spelled out.
pub fn escape(text: &str) -> String {
    let replacements = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;")];
    replacements.iter().fold(printable(text), |text, (from, to)| text.replace(from, to))
}

/// An element that holds text. `tag` may have attributes.
pub fn text(tag: &str, content: &str) -> String {
    element(tag, &escape(content))
}

/// An element that holds markup; nothing if there is none.
pub fn wrapped(tag: &str, markup: &str) -> String {
    if markup.is_empty() { String::new() } else { element(tag, markup) }
}

/// An element that holds markup.
pub fn element(tag: &str, markup: &str) -> String {
    format!("<{tag}>{markup}</{}>", tag.split(' ').next().unwrap_or(tag))
}

/// Text with its lines and tabs, beside the numbers of the lines.
pub fn code(source: &str) -> String {
    let line = |line: &str| line.split('\t').map(escape).collect::<Vec<_>>().join("\t");
    let lines: Vec<_> = source.lines().map(line).collect();
    let numbers: Vec<_> = (1..=lines.len()).map(|number| number.to_string()).collect();
    // A browser drops a line break that opens a `pre`, so each is given one to drop.
    let column = |tag, lines: &[String]| element(tag, &format!("\n{}", lines.join("\n")));
    element("div class=code", &(column("pre class=numbers", &numbers) + &column("pre", &lines)))
}

pub fn table(sheet: &Sheet) -> String {
    table_with(sheet, &[])
}

/// A table with one more column of markup, whose first item is its heading.
pub fn table_with(sheet: &Sheet, pictures: &[String]) -> String {
    if sheet.rows.is_empty() {
        return String::new();
    }
    let row = |(index, cells): (usize, &Vec<String>)| {
        let tag = if index == 0 { "th" } else { "td" };
        let cell = |(column, cell): (usize, &String)| match column {
            0 => text(&format!("{tag} class=name title=\"{}\"", escape(cell)), cell),
            _ if sheet.words.contains(&column) => text(&format!("{tag} class=words"), cell),
            _ => text(tag, cell),
        };
        let mut markup: String = cells.iter().enumerate().map(cell).collect();
        markup.extend(pictures.get(index).map(|svg| element(&format!("{tag} class=picture"), svg)));
        element("tr", &markup) + "\n"
    };
    let rows: String =
        [&sheet.headings].into_iter().chain(&sheet.rows).enumerate().map(row).collect();
    element("div class=scroll", &element("table", &rows)) + &footnotes(&sheet.footnotes)
}

pub fn lists(lists: impl IntoIterator<Item = List>) -> String {
    lists.into_iter().map(|one| list(&one)).collect()
}

fn list(list: &List) -> String {
    let frame = |(function, place): &(String, String)| {
        element("li", &format!("{} {}", escape(function), text("span", place)))
    };
    let entries = list.entries.iter().map(|entry| {
        let stack = wrapped("ol class=stack", &entry.stack.iter().map(frame).collect::<String>());
        element("li", &(escape(&entry.text) + &stack)) + "\n"
    });
    let heading = match list.tone {
        Tone::Plain => "h3",
        Tone::Good => "h3 class=good",
        Tone::Bad => "h3 class=bad",
    };
    text(heading, &list.title)
        + &wrapped("ul", &entries.collect::<String>())
        + &footnotes(&list.footnotes)
}

pub fn footnotes(notes: &[String]) -> String {
    notes.iter().map(|note| text("p class=footnote", note)).collect()
}

/// A picture with a title and a key: each entry has a class that colours it, and its meaning.
pub fn figure(title: &str, key: &[(&str, String)], svg: &str) -> String {
    let entry = |(class, meaning): &(&str, String)| {
        element("span", &format!("<i class={class}></i>{}", escape(meaning)))
    };
    let key = wrapped("div class=key", &key.iter().map(entry).collect::<String>());
    element("figure", &(text("figcaption", title) + svg + &key)) + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_open_a_tag_or_close_an_attribute() {
        assert_eq!(
            text("p id=a", "\"><b>&lt;\x1b"),
            "<p id=a>&quot;&gt;&lt;b&gt;&amp;lt;\\u{1b}</p>"
        );
        assert!(code("a\t</pre>\r\nb").contains("<pre>\na\t&lt;/pre&gt;\nb</pre>"));
    }
}
