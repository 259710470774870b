//! Takes the code out of the kernels that a replay does not run.
//!
//! NVIDIA's compiler fails on some valid kernels when it is asked for line information, as it does
//! on one of CLBlast's. That fails the whole program, and with it the kernels that it can compile.

use clprof_capture::includes::identifier;

/// The source with `return;` at the start of each kernel but `wanted` and those that are called.
/// Every line keeps its number.
pub fn emptied(source: &[u8], wanted: &str) -> Vec<u8> {
    let tokens = tokens(source);
    let is_called = |name| tokens.windows(2).any(|pair| pair[1].1 == name && pair[0].1 != b"void");
    let (mut emptied, mut copied) = (Vec::new(), 0);
    let (mut is_kernel, mut name) = (false, None);
    for pair in tokens.windows(2) {
        let [(at, token), (_, next)] = [pair[0], pair[1]];
        match token {
            b"kernel" | b"__kernel" => is_kernel = true,
            b"void" if is_kernel => name = name.or(Some(next)),
            b"{" | b";" => {
                let is_unused = |name| name != wanted.as_bytes() && !is_called(name);
                if token == b"{" && name.is_some_and(is_unused) {
                    emptied.extend([&source[copied..=at], b"return;"].concat());
                    copied = at + 1;
                }
                (is_kernel, name) = (false, None);
            }
            _ => {}
        }
    }
    [&emptied, &source[copied..]].concat()
}

/// The identifiers and other characters outside comments and strings, each with its place.
fn tokens(source: &[u8]) -> Vec<(usize, &[u8])> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while at < source.len() {
        let rest = &source[at..];
        let through = |end: &[u8], from: usize| {
            let found = rest[from..].windows(end.len()).position(|window| window == end);
            found.map_or(rest.len(), |found| from + found + end.len())
        };
        at += match rest {
            [b'/', b'/', ..] => through(b"\n", 2),
            [b'/', b'*', ..] => through(b"*/", 2),
            [b'"', ..] => through(b"\"", 1).min(through(b"\n", 1)),
            [first, ..] if first.is_ascii_whitespace() => 1,
            _ => {
                let length = identifier(rest).len().max(1);
                tokens.push((at, &rest[..length]));
                length
            }
        };
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kernels_that_nothing_needs_are_emptied() {
        let source = "// kernel void x() {\nvoid helper() {}\nkernel void ahead();\n\
            kernel void called() {}\n__kernel __attribute__((a(1))) void\nother(global void *p) {@f();}\n\
            kernel void wanted() { called(); printf(\"kernel void y() {\"); }";
        let found = emptied(source.replace('@', "").as_bytes(), "wanted");
        assert_eq!(String::from_utf8(found).unwrap(), source.replace('@', "return;"));
    }
}
