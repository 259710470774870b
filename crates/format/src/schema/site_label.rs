//! The argument `site` of calls and commands, such as `step at /src/app.c:15 (stack 7)`.
//!
//! One interned string serves both readers: a person sees the place in Perfetto, and a report finds
//! the whole stack by the id. A second argument would double what a stack adds to a launch.

const BEFORE_ID: &str = " (stack ";

/// The label of a stack whose site is described by `site`.
pub fn site_label(site: &str, stack: u64) -> String {
    format!("{site}{BEFORE_ID}{stack})")
}

/// The id of the stack that a label names.
#[inline]
pub fn stack_of_label(label: &str) -> Option<u64> {
    let rest = label.strip_suffix(')')?;
    let before = rest.trim_end_matches(|c: char| c.is_ascii_digit());
    before.ends_with(BEFORE_ID).then(|| rest[before.len()..].parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_the_last_one_whatever_the_file_is_called() {
        assert_eq!(stack_of_label(&site_label("f at /a (stack 3):1", 12)), Some(12));
        assert_eq!(["", "a.c:3", "f (stack )", "f(4)"].map(stack_of_label), [None; 4]);
    }
}
