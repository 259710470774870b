//! Changes to a text that leave every line its number.

use super::token::{Token, span};
use std::ops::Range;

/// Replacements that do not overlap. None of them may hold a line break.
#[derive(Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, tokens: &[Token], text: impl Into<String>) {
        self.0.push((span(tokens), text.into()));
    }

    pub fn remove(&mut self, tokens: &[Token]) {
        self.replace(tokens, "");
    }

    pub fn insert_before(&mut self, tokens: &[Token], text: impl Into<String>) {
        let start = span(tokens).start;
        self.0.push((start..start, text.into()));
    }

    pub fn insert_after(&mut self, tokens: &[Token], text: impl Into<String>) {
        let end = span(tokens).end;
        self.0.push((end..end, text.into()));
    }

    pub fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut changed, mut copied) = (String::with_capacity(text.len()), 0);
        for (range, replacement) in &self.0 {
            // Only text that is not valid PTX makes two edits meet.
            if range.start >= copied {
                changed.extend([&text[copied..range.start], replacement]);
                changed.extend(text[range.clone()].matches('\n'));
                copied = range.end;
            }
        }
        changed + text[copied..].trim_end_matches('\0')
    }
}
