//! Facts, deserialised straight from an event's arguments. Only the nesting that a fact's struct
//! has is followed, so no input can exhaust the stack.

use crate::field::Malformed;
use crate::schema::arguments::{Arguments, Value};
use crate::schema::{self, Category, Fact};
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserialize, Deserializer, Error as _, IntoDeserializer, Visitor};

macro_rules! any_fact {
    ($($fact:ident)*) => {
        /// Any [`Fact`] of the schema.
        #[derive(Clone, Debug, PartialEq)]
        pub enum AnyFact {
            $(#[doc = concat!("See [`schema::", stringify!($fact), "`].")] $fact(schema::$fact),)*
        }

        impl AnyFact {
            /// Decodes a fact. Returns `None` for one that a later version of clprof added.
            pub(super) fn decode(
                category: Category,
                name: &str,
                arguments: Arguments,
            ) -> Result<Option<Self>, Malformed> {
                $(if category == schema::$fact::CATEGORY && name == schema::$fact::NAME {
                    let fact = Deserialize::deserialize(fields_of(arguments));
                    return fact.map(|fact| Some(Self::$fact(fact))).map_err(|_| Malformed);
                })*
                Ok(None)
            }
        }
    };
}

any_fact! {
    Alloc Attached Free DispatchCounters Process End Lost Trimmed Recording Notice Device Queue Status
    AsyncBuild KernelResources UserEvent Summary CounterSetup FailedAlloc ObjectName Census Leak Misuse Stack
    Variant ProgramInputs StackLocations Location HostSample StackSummary
    TelemetrySetup Telemetry Inspection
}

fn fields_of(checked: Arguments<'_>) -> impl Deserializer<'_, Error = Error> {
    MapDeserializer::new(checked.iter().map(|field| (field.name, field.value)))
}

impl<'de> Deserializer<'de> for Value<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Bool(on) => visitor.visit_bool(on),
            Self::Unsigned(number) => visitor.visit_u64(number),
            Self::Negative(number) => visitor.visit_i64(number),
            Self::Double(number) => visitor.visit_f64(number),
            Self::Text(bytes) => visitor.visit_str(&String::from_utf8_lossy(bytes)),
            Self::Struct(fields) | Self::List(fields) if fields.checked().any(|f| f.is_err()) => {
                Err(Error::custom("malformed argument"))
            }
            Self::Struct(fields) => fields_of(fields).deserialize_any(visitor),
            Self::List(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.iter().map(|item| item.value)))
            }
        }
    }

    /// An empty list is stored as no value at all, just as an empty struct is.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Struct(fields) => Self::List(fields).deserialize_any(visitor),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.text().into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct tuple tuple_struct map struct identifier
    }
}

impl<'de> IntoDeserializer<'de> for Value<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
