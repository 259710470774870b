//! Rows as CSV or JSON Lines.

use super::Format;
use crate::csv::cell;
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

/// Writes rows. Every row has every column, because some readers guess the columns from the first
/// rows.
pub struct Sink<'a> {
    columns: Vec<&'static str>,
    to: Destination<'a>,
    /// The header of CSV is held back, so that an export that is refused prints nothing.
    lacks_header: bool,
}

enum Destination<'a> {
    Csv(Box<csv::Writer<&'a mut dyn Write>>),
    Jsonl(&'a mut dyn Write),
}

impl<'a> Sink<'a> {
    pub fn new(format: Format, columns: &[&'static str], out: &'a mut dyn Write) -> Self {
        let to = match format {
            Format::Jsonl => Destination::Jsonl(out),
            Format::Csv | Format::Text => Destination::Csv(Box::new(csv::Writer::from_writer(out))),
        };
        Self { columns: columns.to_vec(), to, lacks_header: true }
    }

    pub fn row<'v>(&mut self, values: impl IntoIterator<Item = Value<'v>>) -> anyhow::Result<()> {
        self.write_header()?;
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
            Destination::Jsonl(out) => {
                let mut json = serde_json::Serializer::new(&mut **out);
                serde::Serializer::collect_map(&mut json, self.columns.iter().zip(values))?;
                out.write_all(b"\n")?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.write_header()?;
        if let Destination::Csv(mut writer) = self.to {
            writer.flush()?;
        }
        Ok(())
    }

    fn write_header(&mut self) -> csv::Result<()> {
        match &mut self.to {
            Destination::Csv(writer) if self.lacks_header => {
                self.lacks_header = false;
                writer.write_record(&self.columns)
            }
            _ => Ok(()),
        }
    }
}
