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
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = u64> + 'a {
        IdsIter(self)
    }

    /// Whether there is no number.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        match self {
            Self::Given(numbers) => numbers.is_empty(),
            stored => stored.iter().next().is_none(),
        }
    }

    /// Decoding stays out of line, so that the writer's loops over lists in memory are small.
    #[inline(never)]
    fn take_first(&mut self) -> Option<u64> {
        match self {
            Self::Given(numbers) => numbers.split_off_first().copied(),
            Self::Stored(items) => items.take_first()?.number(),
            Self::Spaced(text) => {
                let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
                *text = rest;
                first.parse().ok()
            }
        }
    }
}

/// The numbers of a list that are still to come.
struct IdsIter<'a>(Ids<'a>);

impl Iterator for IdsIter<'_> {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        match &mut self.0 {
            Ids::Given(numbers) => numbers.split_off_first().copied(),
            Ids::Stored(items) if items.is_spent() => None,
            stored => stored.take_first(),
        }
    }

    #[inline(always)]
    fn fold<T, F: FnMut(T, u64) -> T>(mut self, first: T, add: F) -> T {
        match self.0 {
            Ids::Given(numbers) => numbers.iter().copied().fold(first, add),
            _ => std::iter::from_fn(|| self.0.take_first()).fold(first, add),
        }
    }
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

    /// Whether there is no name.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        match self {
            Self::Given(names) => names.is_empty(),
            stored => stored.iter().next().is_none(),
        }
    }
}

impl PartialEq for Names<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}
