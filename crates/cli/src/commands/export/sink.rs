//! Rows as CSV or JSON Lines.

use crate::output::Output;
use clprof_render::csv::cell;
use serde::Serialize;
use std::borrow::Cow;
use std::io::Write;

/// A value in a row.
#[derive(Clone, Serialize)]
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

/// Writes rows. Every row has every column, so that readers which guess the columns
/// from the first rows guess right.
pub struct Sink {
    columns: Vec<&'static str>,
    to: Destination,
}

enum Destination {
    Csv(Box<csv::Writer<Output>>),
    Jsonl(Output),
}

impl Sink {
    pub fn csv(columns: &[&'static str], output: Output) -> anyhow::Result<Self> {
        let mut writer = csv::Writer::from_writer(output);
        writer.write_record(columns)?;
        Ok(Self { columns: columns.to_vec(), to: Destination::Csv(Box::new(writer)) })
    }

    pub fn jsonl(columns: &[&'static str], output: Output) -> Self {
        Self { columns: columns.to_vec(), to: Destination::Jsonl(output) }
    }

    pub fn row<'a>(&mut self, values: impl IntoIterator<Item = Value<'a>>) -> anyhow::Result<()> {
        match &mut self.to {
            Destination::Csv(writer) => {
                let harmless = values.into_iter().map(|value| match value {
                    Value::Text(text) => match cell(&text) {
                        Cow::Owned(changed) => changed.into(),
                        Cow::Borrowed(_) => Value::Text(text),
                    },
                    other => other,
                });
                writer.serialize(harmless.collect::<Vec<_>>())?;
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
