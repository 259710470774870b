//! An event's arguments, which Perfetto calls debug annotations.

use super::field::{Field, Fields, Malformed, Wire};
use super::sequence::Interned;
use crate::schema;
use std::borrow::Cow;
use std::sync::LazyLock;

const OF_EVENT: u32 = 4;
const OF_STRUCT: u32 = 11;
const OF_LIST: u32 = 12;

/// A list of arguments, decoded as it is iterated over.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    message: &'a [u8],
    field: u32,
    interned: &'a Interned,
}

/// One argument, or one item of a list.
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    /// Its name, such as `arg_flags`.
    pub name: &'a str,
    /// The same, if the schema lists it.
    pub known: Option<schema::Argument>,
    /// Its value.
    pub value: Value<'a>,
}

/// An argument's value.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// A boolean.
    Bool(bool),
    /// An integer that is not negative.
    Unsigned(u64),
    /// A negative integer.
    Negative(i64),
    /// A floating-point number.
    Double(f64),
    /// A string, which need not be UTF-8.
    Text(&'a [u8]),
    /// Named values.
    Struct(Arguments<'a>),
    /// Values without names.
    List(Arguments<'a>),
}

impl Default for Arguments<'_> {
    /// No arguments.
    fn default() -> Self {
        static NOTHING: LazyLock<Interned> = LazyLock::new(Interned::default);
        Self::of_event(&[], &NOTHING)
    }
}

impl<'a> Arguments<'a> {
    pub(super) fn of_event(message: &'a [u8], interned: &'a Interned) -> Self {
        Self { message, field: OF_EVENT, interned }
    }

    /// Each argument in order. [`Reader`](super::Reader) has checked those of an event.
    pub fn iter(self) -> impl Iterator<Item = Argument<'a>> {
        self.checked().map_while(Result::ok)
    }

    /// The value of one argument.
    pub fn get(self, wanted: schema::Argument) -> Option<Value<'a>> {
        self.iter().find(|argument| argument.known == Some(wanted)).map(|argument| argument.value)
    }

    pub(super) fn checked(self) -> impl Iterator<Item = Result<Argument<'a>, Malformed>> {
        Fields::new(self.message).filter_map(move |field| match field {
            Ok(Field { number, value: Wire::Bytes(bytes) }) if number == self.field => {
                Some(Argument::decode(bytes, self.interned))
            }
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }
}

impl<'a> Argument<'a> {
    #[inline]
    pub(super) fn decode(message: &'a [u8], interned: &'a Interned) -> Result<Self, Malformed> {
        let within = |field| Arguments { message, field, interned };
        let (mut name, mut known, mut value) = ("", None, Value::Struct(within(OF_STRUCT)));
        for field in Fields::new(message) {
            let field = field?;
            match (field.number, field.value) {
                (1, Wire::Varint(id)) => {
                    let entry = interned.argument_names.get(&id).ok_or(Malformed)?;
                    (name, known) = (&entry.0, entry.1);
                }
                (10, Wire::Bytes(bytes)) => {
                    name = str::from_utf8(bytes).map_err(|_| Malformed)?;
                    known = schema::Argument::from_name(name);
                }
                (2, Wire::Varint(on)) => value = Value::Bool(on != 0),
                (4, Wire::Varint(bits)) if (bits as i64) < 0 => {
                    value = Value::Negative(bits as i64);
                }
                (3 | 4 | 7, Wire::Varint(number)) => value = Value::Unsigned(number),
                (5, Wire::Fixed64(bits)) => value = Value::Double(f64::from_bits(bits)),
                (6, Wire::Bytes(text)) => value = Value::Text(text),
                (17, Wire::Varint(id)) => {
                    value = Value::Text(interned.strings.get(&id).ok_or(Malformed)?);
                }
                (OF_LIST, _) => value = Value::List(within(OF_LIST)),
                _ => {}
            }
        }
        Ok(Self { name, known, value })
    }
}

impl<'a> Value<'a> {
    /// The value, if it is an integer that is not negative.
    pub fn number(self) -> Option<u64> {
        if let Self::Unsigned(number) = self { Some(number) } else { None }
    }

    /// The value byte for byte, if it is a string.
    pub fn bytes(self) -> Option<&'a [u8]> {
        if let Self::Text(bytes) = self { Some(bytes) } else { None }
    }

    /// The value, if it is a string in UTF-8.
    pub fn str(self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    /// Any plain value as text, with bytes that are not UTF-8 replaced. Empty for a struct or list.
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Bool(on) => on.to_string().into(),
            Self::Unsigned(number) => number.to_string().into(),
            Self::Negative(number) => number.to_string().into(),
            Self::Double(number) => number.to_string().into(),
            Self::Text(bytes) => String::from_utf8_lossy(bytes),
            Self::Struct(_) | Self::List(_) => "".into(),
        }
    }
}
