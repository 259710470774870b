//! How each type of a [`Command`](super::Command)'s fields is stored in arguments, read back from
//! them, and shown in the columns of an export.

use super::arguments::Value;
use super::{Argument, Direction, Ids, Names, ProgramId};
use std::borrow::Cow;

/// Receives the arguments of an event as it is encoded.
pub trait Encoder {
    /// Adds a number.
    fn number(&mut self, key: Argument, value: u64);
    /// Adds a boolean that is true.
    fn flag(&mut self, key: Argument);
    /// Adds a string that is likely to recur, and so is worth interning.
    fn name(&mut self, key: Argument, name: &str);
    /// Adds a string that is unlikely to recur.
    fn text(&mut self, key: Argument, text: &str);
    /// Adds a list of numbers, which is never empty.
    fn numbers(&mut self, key: Argument, numbers: Ids);
    /// Adds a list of names, which is never empty.
    fn names(&mut self, key: Argument, names: Names);

    /// Adds a program, which is stored as its name.
    fn program(&mut self, key: Argument, program: ProgramId) {
        self.name(key, &program.to_string());
    }
}

/// The value of one column in a row.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    /// No value.
    Absent,
    /// True or false.
    Flag(bool),
    /// A number.
    Number(u64),
    /// A string.
    Text(Cow<'a, str>),
    /// A list of numbers.
    Numbers(Ids<'a>),
    /// A list of the ids of commands or user events.
    Events(Ids<'a>),
}

/// The way in which fields of type `T` are stored. A field may take several arguments, such as one
/// for each dimension; `part` is the index of one of them.
pub trait Codec<'a, T> {
    /// The value of a field whose arguments are all absent.
    const ABSENT: T;
    /// Gives the field's arguments to `to`.
    fn encode(field: &T, keys: &[Argument], to: &mut impl Encoder);
    /// Stores the value of one argument in the field.
    fn decode(field: &mut T, part: usize, value: Value<'a>);
    /// The value of one column.
    fn cell(field: &T, part: usize) -> Cell<'a>;
}

/// Defines a codec for fields that take one argument.
macro_rules! codecs {
    ($($(#[$doc:meta])* $codec:ident for $type:ty {
        absent: $absent:expr,
        encode: |$field:pat_param, $key:ident, $to:ident| $encode:expr,
        decode: |$value:ident| $decode:expr,
        cell: |$shown:ident| $cell:expr,
    })*) => {$(
        $(#[$doc])*
        pub struct $codec;

        impl<'a> Codec<'a, $type> for $codec {
            const ABSENT: $type = $absent;

            #[inline(always)]
            fn encode(&$field: &$type, keys: &[Argument], $to: &mut impl Encoder) {
                let $key = keys[0];
                $encode;
            }

            #[inline(always)]
            fn decode(field: &mut $type, _: usize, $value: Value<'a>) {
                *field = $decode;
            }

            fn cell(&$shown: &$type, _: usize) -> Cell<'a> {
                $cell
            }
        }
    )*};
}

codecs! {
    /// A number.
    Number for Option<u64> {
        absent: None,
        encode: |number, key, to| if let Some(number) = number { to.number(key, number) },
        decode: |value| value.number(),
        cell: |number| number.map_or(Cell::Absent, Cell::Number),
    }

    /// A number from 1, which is left out when it is 1.
    FromOne for u64 {
        absent: 1,
        encode: |number, key, to| if number > 1 { to.number(key, number) },
        decode: |value| value.number().unwrap_or(1).max(1),
        cell: |number| Cell::Number(number),
    }

    /// An argument that is present only when it is true.
    Flag for bool {
        absent: false,
        encode: |is_set, key, to| if is_set { to.flag(key) },
        decode: |value| matches!(value, Value::Bool(true)),
        cell: |is_set| Cell::Flag(is_set),
    }

    /// A string that is likely to come again, and so is stored once.
    Name for Option<&'a str> {
        absent: None,
        encode: |name, key, to| if let Some(name) = name { to.name(key, name) },
        decode: |value| value.str(),
        cell: |name| name.map_or(Cell::Absent, |name| Cell::Text(name.into())),
    }

    /// A program, by its name.
    Program for Option<ProgramId> {
        absent: None,
        encode: |program, key, to| if let Some(program) = program { to.program(key, program) },
        decode: |value| value.str().and_then(ProgramId::from_name),
        cell: |program| program.map_or(Cell::Absent, |id| Cell::Text(id.to_string().into())),
    }

    /// A direction, by its name.
    DirectionName for Option<Direction> {
        absent: None,
        encode: |direction, key, to| if let Some(way) = direction { to.name(key, way.name()) },
        decode: |value| value.str().and_then(Direction::from_name),
        cell: |direction| direction.map_or(Cell::Absent, |way| Cell::Text(way.name().into())),
    }

    /// An array of numbers.
    Numbers for Ids<'a> {
        absent: Ids::NONE,
        encode: |numbers, key, to| if !numbers.is_empty() { to.numbers(key, numbers) },
        decode: |value| value.list().map_or(Ids::NONE, Ids::Stored),
        cell: |numbers| Cell::Numbers(numbers),
    }

    /// The ids of events in one string, split by spaces.
    WaitList for Ids<'a> {
        absent: Ids::NONE,
        encode: |ids, key, to| if !ids.is_empty() { to.text(key, &spaced(ids.iter())) },
        decode: |value| value.str().map_or(Ids::NONE, Ids::Spaced),
        cell: |ids| Cell::Events(ids),
    }

    /// An array of names, outermost first. Its column holds the innermost.
    NestedNames for Names<'a> {
        absent: Names::Given(&[]),
        encode: |names, key, to| if !names.is_empty() { to.names(key, names) },
        decode: |value| value.list().map_or(Names::Given(&[]), Names::Stored),
        cell: |names| names.iter().last().map_or(Cell::Absent, |name| Cell::Text(name.into())),
    }
}

/// A number for each of three dimensions.
pub struct Triple;

impl<'a> Codec<'a, Option<[u64; 3]>> for Triple {
    const ABSENT: Option<[u64; 3]> = None;

    #[inline(always)]
    fn encode(field: &Option<[u64; 3]>, keys: &[Argument], to: &mut impl Encoder) {
        if let Some([x, y, z]) = *field {
            to.number(keys[0], x);
            to.number(keys[1], y);
            to.number(keys[2], z);
        }
    }

    #[inline(always)]
    fn decode(field: &mut Option<[u64; 3]>, part: usize, value: Value) {
        field.get_or_insert([1; 3])[part] = value.number().unwrap_or(0);
    }

    fn cell(field: &Option<[u64; 3]>, part: usize) -> Cell<'a> {
        field.map_or(Cell::Absent, |numbers| Cell::Number(numbers[part]))
    }
}

/// The numbers in one string, split by spaces.
pub fn spaced(numbers: impl Iterator<Item = u64>) -> String {
    numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(" ")
}
