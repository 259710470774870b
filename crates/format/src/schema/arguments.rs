//! An event's arguments, which Perfetto calls debug annotations.

use crate::field::{Field, Fields, Malformed, Wire};
use crate::perfetto::{annotation, event};
use crate::schema;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::LazyLock;

/// `--call-args` stores a call's parameter as `arg_NAME`, and a kernel's argument as `argINDEX`.
const PARAMETER_PREFIX: &str = "arg_";
const KERNEL_ARGUMENT_PREFIX: &str = "arg";

/// The writer gives the schema's arguments interning ids below this.
const SMALL_IDS: u64 = 128;

/// The interned strings that the arguments of one sequence refer to, by their ids.
#[derive(Debug, Default)]
pub(crate) struct ArgumentStrings {
    /// The schema's arguments that have small ids, indexed by id. Every event has about a dozen
    /// arguments, so this avoids hashing.
    common_names: Vec<Option<schema::Argument>>,
    other_names: FxHashMap<u64, String>,
    pub values: FxHashMap<u64, Vec<u8>>,
}

impl ArgumentStrings {
    /// The name of an argument, and the same argument in the schema if it is there.
    #[inline(always)]
    fn name(&self, id: u64) -> Option<(&str, Option<schema::Argument>)> {
        match self.common_names.get(id as usize) {
            Some(&Some(known)) => Some((known.name(), Some(known))),
            _ => self.other_names.get(&id).map(|name| (&**name, schema::Argument::from_name(name))),
        }
    }

    pub fn add_name(&mut self, id: u64, name: String) {
        if id < SMALL_IDS {
            self.common_names.resize(SMALL_IDS as usize, None);
            self.common_names[id as usize] = schema::Argument::from_name(&name);
        }
        if self.common_names.get(id as usize).is_none_or(Option::is_none) {
            self.other_names.insert(id, name);
        }
    }
}

/// A list of arguments, decoded as it is iterated over.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    message: &'a [u8],
    field: u32,
    interned: &'a ArgumentStrings,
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
        static NOTHING: LazyLock<ArgumentStrings> = LazyLock::new(ArgumentStrings::default);
        Self::of_event(&[], &NOTHING)
    }
}

impl<'a> Arguments<'a> {
    pub(crate) fn of_event(message: &'a [u8], interned: &'a ArgumentStrings) -> Self {
        Self { message, field: event::ANNOTATION, interned }
    }

    /// Each argument in order. [`Reader`](crate::read::Reader) has checked those of an event.
    pub fn iter(self) -> impl Iterator<Item = Argument<'a>> {
        self.checked().map_while(Result::ok)
    }

    /// The value of one argument.
    pub fn get(self, wanted: schema::Argument) -> Option<Value<'a>> {
        self.iter().find(|argument| argument.known == Some(wanted)).map(|argument| argument.value)
    }

    /// Takes the first value off the list.
    #[inline]
    pub(crate) fn take_first(&mut self) -> Option<Value<'a>> {
        let mut fields = Fields::new(self.message);
        // A list begins with its own name.
        fields.next_if_varint(annotation::NAME_IID);
        let message = loop {
            if let Some(message) = fields.next_if_bytes(self.field) {
                break message;
            }
            fields.next()?.ok()?;
        };
        self.message = fields.rest();
        let mut item = Fields::new(message);
        match item.next_if_varint(annotation::UINT) {
            Some(number) if item.rest().is_empty() => Some(Value::Unsigned(number)),
            _ => Argument::decode(message, self.interned).ok().map(|argument| argument.value),
        }
    }

    /// Whether [`take_first`](Self::take_first) has taken everything.
    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.message.is_empty()
    }

    /// The parameters of a call that was recorded with `--call-args`, each with its name in the API.
    pub fn parameters(self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.with_prefix(PARAMETER_PREFIX)
    }

    /// The arguments of a launch that was recorded with `--call-args`, each with its index.
    pub fn kernel_arguments(self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.with_prefix(KERNEL_ARGUMENT_PREFIX)
    }

    fn with_prefix(self, prefix: &str) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.iter()
            .filter_map(move |argument| Some((argument.name.strip_prefix(prefix)?, argument.value)))
    }

    pub(crate) fn checked(self) -> impl Iterator<Item = Result<Argument<'a>, Malformed>> {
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
    #[inline(always)]
    pub(crate) fn decode(
        message: &'a [u8],
        interned: &'a ArgumentStrings,
    ) -> Result<Self, Malformed> {
        let within = |field| Arguments { message, field, interned };
        let (mut name, mut known, mut value) =
            ("", None, Value::Struct(within(annotation::DICT_ENTRY)));
        let mut fields = Fields::new(message);
        // Most arguments are an interned name, followed by a number or an interned string.
        if let Some(id) = fields.next_if_varint(annotation::NAME_IID) {
            (name, known) = interned.name(id).ok_or(Malformed)?;
        }
        if let Some(number) = fields.next_if_varint(annotation::UINT) {
            value = Value::Unsigned(number);
        } else if let Some(id) = fields.next_if_varint(annotation::STRING_IID) {
            value = Value::Text(interned.values.get(&id).ok_or(Malformed)?);
        }
        for field in fields {
            let field = field?;
            match (field.number, field.value) {
                (annotation::NAME_IID, Wire::Varint(id)) => {
                    (name, known) = interned.name(id).ok_or(Malformed)?;
                }
                (annotation::NAME, Wire::Bytes(bytes)) => {
                    name = str::from_utf8(bytes).map_err(|_| Malformed)?;
                    known = schema::Argument::from_name(name);
                }
                (annotation::BOOL, Wire::Varint(on)) => value = Value::Bool(on != 0),
                (annotation::INT, Wire::Varint(bits)) if (bits as i64) < 0 => {
                    value = Value::Negative(bits as i64);
                }
                (
                    annotation::UINT | annotation::INT | annotation::POINTER,
                    Wire::Varint(number),
                ) => value = Value::Unsigned(number),
                (annotation::DOUBLE, Wire::Fixed64(bits)) => {
                    value = Value::Double(f64::from_bits(bits))
                }
                (annotation::STRING, Wire::Bytes(text)) => value = Value::Text(text),
                (annotation::STRING_IID, Wire::Varint(id)) => {
                    value = Value::Text(interned.values.get(&id).ok_or(Malformed)?);
                }
                (annotation::ARRAY_VALUE, _) => {
                    value = Value::List(within(annotation::ARRAY_VALUE))
                }
                _ => {}
            }
        }
        Ok(Self { name, known, value })
    }
}

impl<'a> Value<'a> {
    /// The value, if it is an integer that is not negative.
    #[inline]
    pub fn number(self) -> Option<u64> {
        if let Self::Unsigned(number) = self { Some(number) } else { None }
    }

    /// The items, if it is a list.
    #[inline]
    pub fn list(self) -> Option<Arguments<'a>> {
        if let Self::List(items) = self { Some(items) } else { None }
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
