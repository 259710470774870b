//! Lists in the arguments of events. The reader leaves them as they are stored until they are used,
//! so that it allocates nothing for an event.

use super::arguments::Arguments;

/// A list of ids or other numbers.
#[derive(Clone, Copy, Debug)]
pub enum Ids<'a> {
    /// In memory.
    Given(&'a [u64]),
    /// As an array in a trace.
    Stored(Arguments<'a>),
    /// As decimal numbers split by spaces, which is how a trace holds wait lists.
    Spaced(&'a str),
}

impl<'a> Ids<'a> {
    /// The empty list.
    pub const NONE: Self = Self::Given(&[]);

    /// Each number in order.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = u64> + 'a {
        std::iter::from_fn(move || match &mut self {
            Self::Given(numbers) => numbers.split_off_first().copied(),
            Self::Stored(items) => items.take_first()?.number(),
            Self::Spaced(text) => take_spaced(text),
        })
    }

    /// Whether there is no number.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.iter().next().is_none()
    }
}

/// It stays out of line so that the test for an empty list, which is the usual one, can be inlined.
#[inline(never)]
fn take_spaced(text: &mut &str) -> Option<u64> {
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    *text = rest;
    first.parse().ok()
}

impl Default for Ids<'_> {
    fn default() -> Self {
        Self::NONE
    }
}

impl PartialEq for Ids<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

/// A list of names.
#[derive(Clone, Copy, Debug)]
pub enum Names<'a> {
    /// In memory.
    Given(&'a [&'a str]),
    /// As an array in a trace.
    Stored(Arguments<'a>),
}

impl<'a> Names<'a> {
    /// Each name in order.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = &'a str> + 'a {
        std::iter::from_fn(move || match &mut self {
            Self::Given(names) => names.split_off_first().copied(),
            Self::Stored(items) => items.take_first()?.str(),
        })
    }
}

impl PartialEq for Names<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}
