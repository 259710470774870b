//! Rows as CSV or JSON Lines.

use crate::output::Output;
use clprof_render::csv::cell;
use serde::Serialize;
use std::borrow::Cow;
use std::io::Write;

/// A value in a row.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    Absent,
    Bool(bool),
    Integer(u64),
    Real(f64),
    Text(Cow<'a, str>),
}

macro_rules! values {
    ($($type:ty => $variant:ident,)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

values! {
    bool => Bool,
    u32 => Integer,
    u64 => Integer,
    f64 => Real,
    &'a str => Text,
    String => Text,
    Cow<'a, str> => Text,
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

/// Writes rows of `N` columns. Every row has every column, so that readers which guess the columns
/// from the first rows guess right.
pub struct Sink<const N: usize> {
    columns: [&'static str; N],
    to: Destination,
}

enum Destination {
    Csv(Box<csv::Writer<Output>>),
    Jsonl(Output),
}

impl<const N: usize> Sink<N> {
    pub fn csv(columns: [&'static str; N], output: Output) -> anyhow::Result<Self> {
        let mut writer = csv::Writer::from_writer(output);
        writer.write_record(columns)?;
        Ok(Self { columns, to: Destination::Csv(Box::new(writer)) })
    }

    pub fn jsonl(columns: [&'static str; N], output: Output) -> Self {
        Self { columns, to: Destination::Jsonl(output) }
    }

    pub fn row(&mut self, values: [Value; N]) -> anyhow::Result<()> {
        match &mut self.to {
            Destination::Csv(writer) => {
                let harmless = values.map(|value| match value {
                    Value::Text(text) => match cell(&text) {
                        Cow::Owned(changed) => changed.into(),
                        Cow::Borrowed(_) => Value::Text(text),
                    },
                    other => other,
                });
                writer.serialize(harmless.as_slice())?;
            }
            Destination::Jsonl(output) => {
                let mut json = serde_json::Serializer::new(&mut *output);
                serde::Serializer::collect_map(&mut json, self.columns.iter().zip(values))?;
                output.write_all(b"\n")?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> anyhow::Result<()> {
        match self.to {
            Destination::Csv(writer) => writer.into_inner().map_err(|e| e.into_error())?.finish(),
            Destination::Jsonl(output) => output.finish(),
        }
    }
}
