//! Colours for a line of OpenCL C or PTX. They only guide the eye, so one line is all that is read.

use crate::markup::Text;
use maud::{Markup, html};

const KEYWORDS: &[&str] = &[
    "break",
    "case",
    "const",
    "constant",
    "continue",
    "default",
    "do",
    "else",
    "for",
    "global",
    "goto",
    "if",
    "inline",
    "kernel",
    "local",
    "private",
    "read_only",
    "restrict",
    "return",
    "static",
    "struct",
    "switch",
    "typedef",
    "volatile",
    "while",
    "write_only",
];

/// The types, without the width of a vector.
const TYPES: &[&str] = &[
    "bool",
    "char",
    "double",
    "float",
    "half",
    "image2d_t",
    "image3d_t",
    "int",
    "long",
    "sampler_t",
    "short",
    "size_t",
    "uchar",
    "uint",
    "ulong",
    "unsigned",
    "ushort",
    "void",
];

pub fn highlight(mut line: &str) -> Markup {
    let tokens = std::iter::from_fn(|| {
        let (class, length) = next_token(line)?;
        let token;
        (token, line) = line.split_at(length);
        Some((class, token))
    });
    html! {
        @for (class, token) in tokens {
            @if let Some(class) = class { span class=(class) { (Text(token)) } } @else { (Text(token)) }
        }
    }
}

/// The class and the length of the token that `text` begins with.
fn next_token(text: &str) -> Option<(Option<&'static str>, usize)> {
    let first = text.chars().next()?;
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '#';
    let until = |ends: &dyn Fn(char) -> bool| text.find(ends).unwrap_or(text.len());
    Some(if text.starts_with("//") {
        (Some("comment"), text.len())
    } else if let Some(comment) = text.strip_prefix("/*") {
        (Some("comment"), comment.find("*/").map_or(text.len(), |end| end + "/**/".len()))
    } else if first.is_ascii_digit() {
        (Some("literal"), until(&|c| !is_word(c) && c != '.'))
    } else if is_word(first) {
        let word = &text[..until(&|c| !is_word(c))];
        let is_keyword = first == '#' || KEYWORDS.contains(&word.trim_start_matches("__"));
        let is_type = TYPES.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit()));
        (is_keyword.then_some("keyword").or(is_type.then_some("type")), word.len())
    } else {
        (None, first.len_utf8())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_stays_text() {
        assert_eq!(
            highlight("int4 é<1.f; /*</b>").0,
            "<span class=\"type\">int4</span> é&lt;<span class=\"literal\">1.f</span>; \
             <span class=\"comment\">/*&lt;/b&gt;</span>"
        );
    }
}
