//! The longest stretches of idle time, each with one cause, for drawing on a timeline.

use super::split::{Cause, IdleStretch};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// A piece of a gap that is this long is drawn by itself. Shorter pieces are joined with their
/// neighbours, under the cause of most of their time.
const LONG_PIECE_NS: u64 = 1_000_000;

/// Keeps the longest stretches of one device.
#[derive(Default)]
pub struct Stretches {
    most: usize,
    /// A min-heap, so that the shortest stretch is the first to be dropped.
    longest: BinaryHeap<Reverse<IdleStretch>>,
    /// The latest stretch, which the next may still extend.
    open: Option<IdleStretch>,
    /// The short pieces since then, and their time by cause.
    short: Range<u64>,
    short_by_cause: [u64; Cause::ALL.len()],
    /// Whether some stretches were dropped.
    pub is_partial: bool,
}

impl Stretches {
    pub fn new(most: usize) -> Self {
        Self { most, ..Self::default() }
    }

    /// Takes the next piece of idle time.
    #[inline]
    pub fn add(&mut self, piece: Range<u64>, cause: Cause) {
        if self.most > 0 && !piece.is_empty() {
            self.add_piece(piece, cause);
        }
    }

    #[inline(never)]
    fn add_piece(&mut self, piece: Range<u64>, cause: Cause) {
        let length = piece.end - piece.start;
        if length >= LONG_PIECE_NS || piece.start != self.short.end {
            self.join_short_pieces();
            self.short = piece.start..piece.start;
        }
        if length >= LONG_PIECE_NS {
            self.short = piece.end..piece.end;
            self.extend(piece, cause);
        } else {
            self.short.end = piece.end;
            self.short_by_cause[cause as usize] += length;
        }
    }

    fn join_short_pieces(&mut self) {
        let by_cause = std::mem::take(&mut self.short_by_cause);
        let main_cause = Cause::ALL.into_iter().max_by_key(|&cause| by_cause[cause as usize]);
        if let Some(cause) = main_cause.filter(|_| !self.short.is_empty()) {
            self.extend(self.short.clone(), cause);
        }
    }

    fn extend(&mut self, span: Range<u64>, cause: Cause) {
        let duration_ns = span.end - span.start;
        match &mut self.open {
            Some(open) if open.cause == cause && open.start_ns + open.duration_ns == span.start => {
                open.duration_ns += duration_ns;
            }
            _ => {
                self.close();
                self.open = Some(IdleStretch { duration_ns, start_ns: span.start, cause });
            }
        }
    }

    fn close(&mut self) {
        let Some(stretch) = self.open.take() else { return };
        if self.longest.len() < self.most {
            self.longest.push(Reverse(stretch));
        } else if let Some(mut shortest) = self.longest.peek_mut() {
            self.is_partial = true;
            if stretch.duration_ns > shortest.0.duration_ns {
                *shortest = Reverse(stretch);
            }
        }
    }

    /// The stretches that were kept, the longest first.
    pub fn finish(&mut self) -> Vec<IdleStretch> {
        self.join_short_pieces();
        self.close();
        std::mem::take(&mut self.longest)
            .into_sorted_vec()
            .into_iter()
            .map(|stretch| stretch.0)
            .collect()
    }
}
