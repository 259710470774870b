//! The view for a file or a pipe: plain lines, between the lines of the program.

use super::{Inputs, LONGEST_WAIT};
use crate::terminal::{Relay, wait_for_input};
use crate::text;
use std::io;
use std::time::{Duration, Instant};

/// The beginning of a line waits this long for its end, as it may be a prompt, and up to this size.
const LONGEST_HOLD: Duration = Duration::from_secs(1);
const LONGEST_LINE: usize = 1 << 16;

/// Libraries write in blocks of a multiple of this size. A line that the end of a block has cut is no
/// prompt, and its rest comes with the next block however late that is.
const BLOCK_BYTES: u64 = 1024;

pub fn run(mut relay: Relay, inputs: &Inputs) -> io::Result<()> {
    let mut lines = Interleaver::default();
    loop {
        let is_closing = inputs.is_closing();
        let mut out = lines.program(&relay.read(), Instant::now());
        for snapshot in inputs.snapshots.try_iter() {
            out.extend(lines.own(&text::lines(&snapshot, inputs.sort)));
        }
        if is_closing {
            out.extend(lines.release());
            return relay.write(&out);
        }
        relay.write(&out)?;
        wait_for_input([relay.source()], LONGEST_WAIT);
    }
}

/// Puts the view's lines only between whole lines of the program. Each method returns what to write.
#[derive(Default)]
struct Interleaver {
    held: Vec<u8>,
    held_since: Option<Instant>,
    total_bytes: u64,
    /// Whether the last thing written was the beginning of a line of the program.
    is_inside_line: bool,
}

impl Interleaver {
    fn program(&mut self, bytes: &[u8], now: Instant) -> Vec<u8> {
        self.held.extend(bytes);
        self.total_bytes += bytes.len() as u64;
        if let Some(last) = bytes.iter().rposition(|&byte| byte == b'\n') {
            (self.is_inside_line, self.held_since) = (false, Some(now));
            return self.held.drain(..=self.held.len() - bytes.len() + last).collect();
        }
        let is_prompt = now - *self.held_since.get_or_insert(now) > LONGEST_HOLD
            && !self.total_bytes.is_multiple_of(BLOCK_BYTES);
        if self.held.is_empty() {
            self.held_since = None;
        }
        if is_prompt || self.held.len() > LONGEST_LINE { self.release() } else { Vec::new() }
    }

    fn release(&mut self) -> Vec<u8> {
        self.is_inside_line |= !self.held.is_empty();
        std::mem::take(&mut self.held)
    }

    fn own(&mut self, lines: &[String]) -> Vec<u8> {
        let first = std::mem::take(&mut self.is_inside_line).then_some("\n");
        first
            .into_iter()
            .chain(lines.iter().flat_map(|line| [line, "\n"]))
            .collect::<String>()
            .into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_a_block_cuts_stays_whole() {
        let (mut lines, now) = (Interleaver::default(), Instant::now());
        let block = [&[b'a'; 4092][..], b"\nhal"].concat();
        let mut out = lines.program(&block, now);
        out.extend(lines.program(b"", now + 10 * LONGEST_HOLD));
        out.extend(lines.own(&["view".into()]));
        out.extend(lines.program(b"f\n", now + 10 * LONGEST_HOLD));
        assert!(out.ends_with(b"a\nview\nhalf\n"));
    }

    #[test]
    fn a_prompt_is_shown_and_the_view_begins_a_new_line() {
        let (mut lines, now) = (Interleaver::default(), Instant::now());
        assert_eq!(lines.program(b"Go on? ", now), b"");
        assert_eq!(lines.program(b"", now + 2 * LONGEST_HOLD), b"Go on? ");
        assert_eq!(lines.own(&["view".into()]), b"\nview\n");
    }
}
