//! Leaks that the user chose to ignore.

use anyhow::{Context, bail, ensure};
use clprof_format::schema::{Frame, ObjectType};
use clprof_text::suggestion;
use std::path::Path;
use wildmatch::WildMatch;

/// The prefix that stands for every type, as in LeakSanitizer's files.
const ANY_TYPE: &str = "leak";

/// Lines of the form `[TYPE:]PATTERN`. A pattern is sought in the function, file and module of each
/// frame, with `*` and `?` as wildcards and `^` and `$` as anchors.
#[derive(Debug, Default)]
pub struct Suppressions(Vec<(Option<ObjectType>, WildMatch)>);

impl Suppressions {
    /// Reads a file; with none, nothing is suppressed.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let text = std::fs::read_to_string(path).map_err(anyhow::Error::from);
        text.and_then(|text| Self::parse(&text)).with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let rules =
            rules.map(|(number, line)| rule(line).with_context(|| format!("line {number}")));
        rules.collect::<anyhow::Result<_>>().map(Self)
    }

    pub fn cover(&self, r#type: ObjectType, stack: &[Frame]) -> bool {
        let names = stack.iter().flat_map(|frame| {
            [Some(&frame.module), frame.function.as_ref(), frame.file.as_ref()]
                .into_iter()
                .flatten()
        });
        // Only `*` matches the empty name, which lets it cover leaks that have no stack.
        let names = names.map(String::as_str).chain([""]);
        self.0.iter().any(|(only, pattern)| {
            only.is_none_or(|only| only == r#type)
                && names.clone().any(|name| pattern.matches(name))
        })
    }
}

fn rule(line: &str) -> anyhow::Result<(Option<ObjectType>, WildMatch)> {
    let typed = line.split_once(':').filter(|(_, rest)| !rest.starts_with(':'));
    let (prefix, pattern) = typed.unwrap_or((ANY_TYPE, line));
    let (prefix, pattern) = (prefix.trim().to_lowercase(), pattern.trim());
    let only = ObjectType::from_name(&prefix);
    if only.is_none() && prefix != ANY_TYPE {
        let known = ObjectType::ALL.iter().map(|known| known.name()).chain([ANY_TYPE]);
        bail!("'{prefix}' is not a type of object{}", suggestion(&prefix, known));
    }
    ensure!(!pattern.is_empty(), "the pattern is empty; * matches every leak");
    let pattern = pattern.strip_prefix('^').map_or_else(|| format!("*{pattern}"), str::to_owned);
    let pattern = pattern.strip_suffix('$').map_or_else(|| format!("{pattern}*"), str::to_owned);
    Ok((only, WildMatch::new(&pattern)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(file: &str, r#type: ObjectType) -> bool {
        let frame = Frame {
            module: "/usr/lib/libblas.so.3".into(),
            function: Some("queue::make(int)".into()),
            file: Some("src/cache.cpp".into()),
            ..Frame::default()
        };
        Suppressions::parse(file).unwrap().cover(r#type, &[frame])
    }

    #[test]
    fn a_pattern_is_sought_in_module_function_and_file() {
        for file in
            ["\u{feff}# why\r\n libblas \r\n", "leak:queue::m*", "queue::make", "Buffer: .cpp$"]
        {
            assert!(covers(file, ObjectType::Buffer), "{file}");
        }
        for file in ["", "# libblas", "^libblas", "event:libblas", "cache$"] {
            assert!(!covers(file, ObjectType::Buffer), "{file}");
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
