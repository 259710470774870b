//! Finds the `#include` directives of OpenCL C, and splits build options into words. The layer
//! follows the directives to save headers, and a replay redirects them to its copies.

use std::ops::Range;

/// A preprocessor directive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive<'a> {
    /// The word after the `#`, such as `define`.
    pub keyword: &'a [u8],
    /// Where it lies in the source, from the `#` to the end of its last line.
    pub whole: Range<usize>,
    /// Where the text after the keyword begins.
    pub operand: usize,
}

/// The directives of a source, leaving out those in comments. Conditions are not evaluated.
pub fn directives(source: &[u8]) -> Vec<Directive<'_>> {
    let mut found = Vec::new();
    let mut at = if source.starts_with("\u{feff}".as_bytes()) { "\u{feff}".len() } else { 0 };
    while at < source.len() {
        let start = skip_blanks(source, at);
        let end = end_of_line(source, start);
        if source.get(start) == Some(&b'#') {
            let word = skip_blanks(source, start + 1);
            let keyword = identifier(&source[word..]);
            let operand = skip_blanks(source, word + keyword.len());
            found.push(Directive { keyword, whole: start..end, operand });
        }
        at = end + 1;
    }
    found
}

/// The identifier that `text` begins with, which may be empty.
pub fn identifier(text: &[u8]) -> &[u8] {
    let length = text.iter().take_while(|&&c| c.is_ascii_alphanumeric() || c == b'_').count();
    &text[..length]
}

/// The length of the block comment or the line continuation that `text` begins with, if it does.
fn invisible(text: &[u8]) -> Option<usize> {
    match text {
        [b'/', b'*', rest @ ..] => {
            Some(rest.windows(2).position(|pair| pair == b"*/").map_or(text.len(), |end| end + 4))
        }
        [b'\\', b'\n', ..] => Some(2),
        [b'\\', b'\r', b'\n', ..] => Some(3),
        _ => None,
    }
}

fn skip_blanks(source: &[u8], mut at: usize) -> usize {
    loop {
        match (source.get(at), invisible(&source[at..])) {
            (Some(b' ' | b'\t'), _) => at += 1,
            (_, Some(length)) => at += length,
            _ => return at,
        }
    }
}

/// Where the line ends that `at` is in. Continuations and block comments prolong a line.
fn end_of_line(source: &[u8], mut at: usize) -> usize {
    let (mut quote, mut is_in_comment) = (None, false);
    while let Some(&c) = source.get(at).filter(|&&c| c != b'\n') {
        let is_code = quote.is_none() && !is_in_comment;
        if let Some(length) = invisible(&source[at..]).filter(|_| is_code || c == b'\\') {
            at += length;
            continue;
        }
        match c {
            b'/' if is_code && source.get(at + 1) == Some(&b'/') => is_in_comment = true,
            b'"' | b'\'' if is_code => quote = Some(c),
            b'\\' if quote.is_some() => at += 1,
            _ if quote == Some(c) => quote = None,
            _ => {}
        }
        at += 1;
    }
    at.min(source.len())
}

/// An `#include` directive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Include<'a> {
    /// The name between the quotes or the angle brackets. There is none if a macro gives the name,
    /// or if it is not UTF-8.
    pub name: Option<&'a str>,
    /// Whether the name is in quotes, which makes a compiler look beside the including file first.
    pub is_quoted: bool,
    /// Where the name lies in the source, with its quotes or brackets.
    pub spelling: Range<usize>,
}

/// The `#include` directives of a source.
pub fn includes(source: &[u8]) -> Vec<Include<'_>> {
    let parse = |directive: Directive| {
        let operand = source.get(directive.operand..directive.whole.end).unwrap_or_default();
        let (is_quoted, name) = match operand {
            [b'"', rest @ ..] => (true, rest.iter().position(|&c| c == b'"').map(|n| &rest[..n])),
            [b'<', rest @ ..] => (false, rest.iter().position(|&c| c == b'>').map(|n| &rest[..n])),
            _ => (false, None),
        };
        let length = name.map_or(operand.len(), |name| name.len() + 2);
        let spelling = directive.operand..directive.operand + length;
        Include { name: name.and_then(|name| str::from_utf8(name).ok()), is_quoted, spelling }
    };
    directives(source).into_iter().filter(|it| it.keyword == b"include").map(parse).collect()
}

/// The words of build options. Quotes keep a word together, and stay in it.
pub fn words(options: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let splits = |c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    };
    options.split(splits).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_are_found_as_a_compiler_finds_them() {
        let source = "\u{feff}#include \"a.h\"\r\n /* x */ #  include<b/c.h> // y\n\
            /*\n#include \"in a comment\"\n*/\n// #include \"no\" \\\n#include \"continued\"\n\
            char *s = \"/*\";\n#include NAME\n#inc\n#include \\\n\"d.h\"";
        let found = includes(source.as_bytes());
        let names: Vec<_> = found.iter().map(|include| include.name).collect();
        assert_eq!(names, [Some("a.h"), Some("b/c.h"), None, Some("d.h")]);
        assert_eq!(&source[found[1].spelling.clone()], "<b/c.h>");
    }

    #[test]
    fn a_directive_reaches_over_continued_lines() {
        let source = "#define A \\\n  1\nint b;\n";
        assert_eq!(&source[directives(source.as_bytes())[0].whole.clone()], "#define A \\\n  1");
    }

    #[test]
    fn quotes_keep_a_word_together() {
        assert_eq!(words(" -I \"a b\"\t-DX=1 "), ["-I", "\"a b\"", "-DX=1"]);
    }

    proptest::proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn any_text_gives_ranges_within_it(source in "(#|include| |\"|<|>|\\\\|\n|/|\\*|'|a){0,24}") {
            for include in includes(source.as_bytes()) {
                assert!(source.get(include.spelling).is_some());
            }
        }
    }
}
