//! Leaks that the user chose to ignore.

use anyhow::{Context, bail, ensure};
use clprof_format::schema::{Frame, ObjectType};
use clprof_format::stack::short_name;
use clprof_text::{decode, suggestion};
use std::path::Path;
use wildmatch::WildMatch;

/// The prefix that stands for every type, as in LeakSanitizer's files.
const ANY_TYPE: &str = "leak";

/// Lines of the form `[TYPE:]PATTERN`. A pattern is sought in the function, file, `file:line` and
/// module of each frame, with `*` and `?` as wildcards and `^` and `$` as anchors.
#[derive(Debug, Default)]
pub struct Suppressions(Vec<Rule>);

/// One line of the file.
#[derive(Debug)]
struct Rule {
    /// The type of object that it is limited to.
    only: Option<ObjectType>,
    pattern: WildMatch,
}

impl Suppressions {
    /// Reads a file; with none, nothing is suppressed.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let read = || Self::parse(&decode(&std::fs::read(path)?).map_err(anyhow::Error::msg)?);
        read().with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let lines = (1..).zip(text.lines().map(without_comment));
        let rules = lines.filter(|(_, line)| !line.is_empty());
        let rules =
            rules.map(|(number, line)| Rule::parse(line).with_context(|| format!("line {number}")));
        rules.collect::<anyhow::Result<_>>().map(Self)
    }

    /// Whether a leak of this type, which was made at this stack, is to be ignored.
    pub fn cover(&self, r#type: ObjectType, stack: &[Frame]) -> bool {
        let mut rules = self.0.iter().filter(|rule| rule.only.is_none_or(|only| only == r#type));
        // Only `*` matches the empty name, which lets it cover leaks that have no stack.
        let names = || stack.iter().flat_map(names_of).chain([String::new()]);
        rules.any(|rule| names().any(|name| rule.pattern.matches(&name)))
    }
}

/// A `#` begins a comment unless it is inside a word, as it is in the name of a C++ lambda.
fn without_comment(line: &str) -> &str {
    let begins_word = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let end = line.match_indices('#').map(|(at, _)| at).find(begins_word);
    line[..end.unwrap_or(line.len())].trim()
}

/// Every text by which a pattern can name a frame, with the places that reports print.
fn names_of(frame: &Frame) -> impl Iterator<Item = String> {
    let place = match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        _ => format!("{}+{:#x}", frame.module, frame.offset),
    };
    let whole = frame.function.as_deref().map(|name| format!("{} at {place}", short_name(name)));
    let names = [frame.function.clone(), frame.file.clone(), whole];
    names.into_iter().flatten().chain([frame.module.clone(), place])
}

impl Rule {
    fn parse(line: &str) -> anyhow::Result<Self> {
        // The colons of `Class::method` and of `file.c:10` belong to the pattern.
        let typed =
            line.split_once(':').filter(|(_, rest)| !rest.starts_with(':') && !is_number(rest));
        let (prefix, pattern) = typed.unwrap_or((ANY_TYPE, line));
        let (prefix, pattern) = (prefix.trim().to_lowercase(), pattern.trim());
        let only = ObjectType::from_name(&prefix);
        if only.is_none() && prefix != ANY_TYPE {
            let known = ObjectType::ALL.iter().map(|known| known.name()).chain([ANY_TYPE]);
            bail!("'{prefix}' is not a type of object{}", suggestion(&prefix, known));
        }
        ensure!(!pattern.is_empty(), "the pattern is empty; * matches every leak");
        // A pattern that ends in a line number is anchored there, so that line 10 does not match
        // line 100.
        let names_line = pattern.rsplit_once(':').is_some_and(|(_, rest)| is_number(rest));
        let start = if pattern.starts_with('^') { "" } else { "*" };
        let end = if pattern.ends_with('$') || names_line { "" } else { "*" };
        let middle = pattern.trim_start_matches('^').trim_end_matches('$');
        // Reports print a frame's function and then its place, without the leading folders.
        let middle = match middle.split_once(" at ").or(middle.split_once("  ")) {
            Some((function, place)) => format!("{} at *{}", function.trim(), place.trim()),
            None => middle.to_owned(),
        };
        Ok(Self { only, pattern: WildMatch::new(&format!("{start}{middle}{end}")) })
    }
}

fn is_number(text: &str) -> bool {
    text.trim_end_matches('$').parse::<u32>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(file: &str, r#type: ObjectType) -> bool {
        let frame = Frame {
            module: "/usr/lib/libblas.so.3".into(),
            function: Some("queue::make(int)".into()),
            file: Some("src/cache.cpp".into()),
            line: Some(105),
            ..Frame::default()
        };
        Suppressions::parse(file).unwrap().cover(r#type, &[frame])
    }

    #[test]
    fn a_pattern_is_sought_in_module_function_and_file() {
        for file in ["# why\r\n libblas \r\n", "leak:queue::m*", "queue::make", "Buffer: .cpp$"] {
            assert!(covers(file, ObjectType::Buffer), "{file}");
        }
        for file in ["", "# libblas", "^libblas", "event:libblas", "cache$"] {
            assert!(!covers(file, ObjectType::Buffer), "{file}");
        }
    }

    #[test]
    fn a_place_may_be_copied_from_a_report() {
        for file in
            ["cache.cpp:105", "buffer:cache.cpp:105\t# known", "queue::make    cache.cpp:105"]
        {
            assert!(covers(file, ObjectType::Buffer), "{file}");
        }
        for file in ["cache.cpp:10", "other at cache.cpp:105", "libblas#1"] {
            assert!(!covers(file, ObjectType::Buffer), "{file}");
        }
    }

    #[test]
    fn a_file_may_have_a_byte_order_mark() {
        let text = "\u{feff}event:*\r\n";
        for bytes in [text.into(), Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            assert!(Suppressions::load(Some(file.path())).unwrap().cover(ObjectType::Event, &[]));
        }
    }

    #[test]
    fn only_a_star_covers_a_leak_without_a_stack() {
        let cover = |file| Suppressions::parse(file).unwrap().cover(ObjectType::Event, &[]);
        assert_eq!(["event:*", "main"].map(cover), [true, false]);
    }

    #[test]
    fn a_mistake_names_its_line() {
        let error = Suppressions::parse("\nbufer:x").unwrap_err();
        assert_eq!(
            format!("{error:#}"),
            "line 2: 'bufer' is not a type of object; did you mean buffer?"
        );
        assert!(Suppressions::parse("leak:").is_err());
    }
}
