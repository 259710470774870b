//! Small pieces of text for people.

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

/// A size such as `512 B` or `1.50 MiB`.
pub fn bytes(count: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match count.max(1).ilog2() / 10 {
        0 => format!("{count} B"),
        unit => format!("{:.2} {}", count as f64 / 1024f64.powi(unit as i32), UNITS[unit as usize]),
    }
}

/// Up to three of `known` that look most like `word`, best first.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let word = word.to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase());
    let mut scored: Vec<_> = known.into_iter().map(|name| (likeness(name), name)).collect();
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
    fn sizes_take_the_largest_unit() {
        assert_eq!([bytes(0), bytes(1023), bytes(3 << 19)], ["0 B", "1023 B", "1.50 MiB"]);
    }

    #[test]
    fn the_closest_name_is_suggested() {
        assert_eq!(suggestion("kernls", ["api", "kernels"]), "; did you mean kernels?");
        assert_eq!(suggestion("x", []), "");
    }
}
