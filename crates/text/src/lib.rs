//! Text for people: safe names, numbers with units, and spelling suggestions.

#![forbid(unsafe_code)]

mod cpp_names;
pub mod namesakes;
mod units;

pub use cpp_names::{demangle, short_kernel_name};
pub use units::{bytes, count, counted, duration, measure, percent, rate};

/// Text from a traced program, safe to print: control characters are spelled out.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// The text of a file that a user wrote: UTF-8, or UTF-16 with a byte order mark, as PowerShell
/// saves it. The error names the first line that is neither.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text.into_owned());
    }
    let good_lines = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER));
    Err(format!("line {} is not {}", good_lines.count() + 1, encoding.name()))
}

/// Up to three of `known` that look most like `word`, best first.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let word = word.to_lowercase();
    let similarity =
        |name: &str| strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase());
    let mut scored: Vec<_> = known.into_iter().map(|name| (similarity(name), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    let best = scored.first().map_or(0.0, |first| first.0);
    scored.iter().take(3).filter(|(score, _)| *score >= best - 0.1).map(|entry| entry.1).collect()
}

/// `; did you mean A or B?`, or nothing when `known` is empty.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(word, known).as_slice() {
        [] => String::new(),
        names => format!("; did you mean {}?", printable(&names.join(" or "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\né"), "a\\u{1b}[2J\\né");
    }

    #[test]
    fn a_byte_order_mark_chooses_the_encoding() {
        for bytes in [&b"a\n"[..], b"\xef\xbb\xbfa\n", b"\xff\xfea\0\n\0", b"\xfe\xff\0a\0\n"] {
            assert_eq!(decode(bytes).as_deref(), Ok("a\n"));
        }
        assert_eq!(decode(b"a\n\xe9\n"), Err("line 2 is not UTF-8".into()));
    }

    #[test]
    fn the_closest_name_is_suggested() {
        assert_eq!(suggestion("kernls", ["api", "kernels"]), "; did you mean kernels?");
        assert_eq!(suggestion("x", []), "");
    }
}
