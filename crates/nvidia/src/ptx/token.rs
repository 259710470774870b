//! Splits PTX into tokens.

use anyhow::{Context, Result};
use std::ops::Range;

/// A word, a string with its quotes, or one character of punctuation.
///
/// A word includes its dots, so `ld.param.u64`, `%tid.x` and `9.0` are one token each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Where it begins, in bytes.
    pub start: usize,
    /// Its line, counted from 1.
    pub line: u32,
}

impl Token<'_> {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// The bytes from the first of these tokens to the last.
pub fn span(tokens: &[Token]) -> Range<usize> {
    tokens.first().zip(tokens.last()).map_or(0..0, |(first, last)| first.start..last.span().end)
}

/// The tokens of a text, without its comments.
pub fn tokenize(text: &str) -> Result<Vec<Token<'_>>> {
    let (mut tokens, mut start, mut line) = (Vec::new(), 0, 1);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let unended = |what| format!("{what} on line {line} of the PTX does not end");
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => {
                (rest[2..].find("*/").with_context(|| unended("a comment"))? + 4, false)
            }
            '"' => (string_length(rest).with_context(|| unended("a string"))?, true),
            _ if is_in_word(first) => (word_length(rest), true),
            _ => (first.len_utf8(), !first.is_whitespace() && first != '\0'),
        };
        if is_token {
            tokens.push(Token { text: &rest[..length], start, line });
        }
        line += rest[..length].matches('\n').count() as u32;
        start += length;
    }
    Ok(tokens)
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_$%.".contains(c)
}

/// Two colons join the parts of a qualifier such as `.shared::cta`, while one ends a label.
fn word_length(text: &str) -> usize {
    let mut length = 0;
    loop {
        length += text[length..].find(|c| !is_in_word(c)).unwrap_or(text.len() - length);
        if !text[length..].starts_with("::") {
            return length;
        }
        length += 2;
    }
}

fn string_length(text: &str) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (_, '\\') => _ = characters.next(),
            (end, '"') => return Some(end + 1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_hide_what_they_hold() {
        let text = "L: ld.shared::cta.u32 %r1, [a+-4]; // %envreg3\n/* \" \n */ \"a \\\" // b\"\0";
        let tokens = tokenize(text).unwrap();
        let texts: Vec<_> = tokens.iter().map(|token| token.text).collect();
        assert_eq!(texts.join("|"), r#"L|:|ld.shared::cta.u32|%r1|,|[|a|+|-|4|]|;|"a \" // b""#);
        assert_eq!(tokens.last().unwrap().line, 3);
    }

    #[test]
    fn an_open_string_is_an_error() {
        let error = tokenize("\n\"a").unwrap_err().to_string();
        assert_eq!(error, "a string on line 2 of the PTX does not end");
    }
}
