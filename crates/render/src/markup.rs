//! Text from a trace as HTML. `maud` escapes it; this module also spells out control characters.

use clprof_text::printable;
use maud::{Markup, Render, html};

/// Text for an element or an attribute.
pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, buffer: &mut String) {
        printable(self.0).render_to(buffer);
    }
}

/// Text with its lines and tabs, beside the numbers of the lines.
pub fn code(source: &str) -> Markup {
    // A browser drops a line break at the start of a `pre`. Each line is therefore preceded by one,
    // so that an empty first line survives.
    html! {
        div.code {
            pre.numbers { @for number in 1..=source.lines().count() { "\n" (number) } }
            pre {
                @for line in source.lines() {
                    "\n"
                    @for (index, piece) in line.split('\t').enumerate() {
                        @if index > 0 { "\t" }
                        (Text(piece))
                    }
                }
            }
        }
    }
}

pub fn footnotes(notes: &[String]) -> Markup {
    html! { @for note in notes { p.footnote { (Text(note)) } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_open_a_tag_or_close_an_attribute() {
        assert_eq!(Text("\"><b>&lt;\x1b").render().0, "&quot;&gt;&lt;b&gt;&amp;lt;\\u{1b}");
        assert!(code("a\t</pre>\r\nb").0.contains("<pre>\na\t&lt;/pre&gt;\nb</pre>"));
    }
}
