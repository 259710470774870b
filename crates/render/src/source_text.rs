//! A line of source in a narrow place.

use clprof_text::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// As much of a line as fits into `width` columns, safe to print. Unlike a name, a statement is known
/// by its beginning, so the end is cut.
pub fn cut(line: &str, width: usize) -> String {
    let line = printable(&line.replace('\t', " "));
    if line.width() <= width {
        return line;
    }
    let mut room = width.saturating_sub(1);
    let fits =
        |c: &char| room.checked_sub(c.width().unwrap_or(1)).map(|left| room = left).is_some();
    line.chars().take_while(fits).chain(['…']).collect()
}
