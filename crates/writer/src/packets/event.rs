//! One track event, written field by field.

use super::strings::{Strings, Text};
use clprof_format::perfetto::{annotation, event, interned, packet};
use clprof_format::schema::codec::Encoder;
use clprof_format::schema::{Argument, CLKP_CATEGORY, Category, Ids, Names};
use clprof_format::wire::{Message, Open};
use serde_json::Value;

/// One of the four ways in which an event uses a string. Perfetto interns each in a table of its own.
#[derive(Clone, Copy)]
struct StringUse {
    /// The field of `InternedData` that holds the table.
    table: u32,
    /// The bit that marks a string as present in this table, in [`Lane::interned`](super::Lane).
    bit: u8,
    /// The field that refers to an interned string.
    by_number: u32,
    /// The field that holds the string itself.
    in_full: u32,
}

const CATEGORY: StringUse = StringUse {
    table: interned::CATEGORY,
    bit: 1,
    by_number: event::CATEGORY_IID,
    in_full: event::CATEGORY,
};
const NAME: StringUse = StringUse {
    table: interned::EVENT_NAME,
    bit: 2,
    by_number: event::NAME_IID,
    in_full: event::NAME,
};
const KEY: StringUse = StringUse {
    table: interned::ANNOTATION_NAME,
    bit: 4,
    by_number: annotation::NAME_IID,
    in_full: annotation::NAME,
};
const VALUE: StringUse = StringUse {
    table: interned::STRING_VALUE,
    bit: 8,
    by_number: annotation::STRING_IID,
    in_full: annotation::STRING,
};

/// An event that is being written. Dropping it ends its packet.
pub struct Event<'a> {
    pub(super) out: &'a mut Vec<u8>,
    pub(super) strings: &'a mut Strings,
    /// The strings that the lane has interned, or `None` if strings must be written in full.
    pub(super) interned: Option<&'a mut Vec<u8>>,
    /// The interned data that this packet must carry.
    pub(super) fresh: &'a mut Vec<u8>,
    /// The epoch of its lane, if it is on one.
    pub(super) epoch: Option<u64>,
    /// The messages that are still open: the packet, and the event inside it.
    pub(super) open: [Open; 2],
}

impl Event<'_> {
    #[inline(always)]
    pub(super) fn label(&mut self, category: Category, name: Text, is_clkp: bool) {
        self.string(NAME, name);
        if is_clkp {
            self.label_as_clkp(category);
        } else {
            self.string(CATEGORY, category.into());
        }
    }

    #[cold]
    fn label_as_clkp(&mut self, category: Category) {
        let clkp = self.intern(CLKP_CATEGORY);
        self.string(CATEGORY, clkp);
        self.text(Argument::Category, category);
    }

    /// Interns a string that is likely to be used again.
    pub fn intern<'t>(&mut self, text: &'t str) -> Text<'t> {
        self.strings.intern(text)
    }

    /// Adds a number.
    #[inline]
    pub fn number<'t>(&mut self, key: impl Into<Text<'t>>, value: u64) {
        self.annotate(key.into(), |event| event.out.number(annotation::UINT, value));
    }

    /// Adds a boolean argument if `value` is true. A false one is left out.
    #[inline]
    pub fn flag<'t>(&mut self, key: impl Into<Text<'t>>, value: bool) {
        if value {
            self.annotate(key.into(), |event| event.out.number(annotation::BOOL, 1));
        }
    }

    /// Adds a string.
    #[inline]
    pub fn text<'k, 'v>(&mut self, key: impl Into<Text<'k>>, value: impl Into<Text<'v>>) {
        self.annotate(key.into(), |event| event.string(VALUE, value.into()));
    }

    /// Makes the event a step of a flow.
    #[inline]
    pub fn flow(&mut self, id: u64) {
        self.out.fixed(event::FLOW_ID, id);
    }

    /// Makes the event the last step of a flow. Perfetto ignores this if the flow has not begun.
    pub fn end_flow(&mut self, id: u64) {
        self.out.fixed(event::TERMINATING_FLOW_ID, id);
    }

    pub(super) fn so_far(&self) -> &[u8] {
        &self.out[self.open[1].0..]
    }

    /// Adds each field of an object.
    pub(super) fn fields(&mut self, object: &Value) {
        write_entries(self.out, event::ANNOTATION, object);
    }

    #[inline(always)]
    fn annotate(&mut self, key: Text, value: impl FnOnce(&mut Self)) {
        let open = self.out.open(event::ANNOTATION);
        self.string(KEY, key);
        value(self);
        self.out.close(open);
    }

    #[inline(always)]
    fn string(&mut self, usage: StringUse, text: Text) {
        let StringUse { bit, by_number, in_full, .. } = usage;
        match (text, &self.interned) {
            (Text::Known(number), Some(interned)) => {
                if interned.get(number as usize).is_none_or(|tables| tables & bit == 0) {
                    self.introduce(usage, number);
                }
                self.out.number(by_number, number.into());
            }
            (Text::Known(number), None) => self.out.bytes(in_full, self.strings.bytes(number)),
            (Text::Inline(bytes), _) => self.out.bytes(in_full, bytes),
        }
    }

    #[cold]
    fn introduce(&mut self, StringUse { table, bit, .. }: StringUse, number: u32) {
        let Some(tables) = &mut self.interned else { return };
        tables.resize(tables.len().max(number as usize + 1), 0);
        tables[number as usize] |= bit;
        self.fresh.nested(table, |entry| {
            entry.number(interned::IID, number.into());
            entry.bytes(interned::TEXT, self.strings.bytes(number));
        });
    }
}

impl Encoder for Event<'_> {
    fn number(&mut self, key: Argument, value: u64) {
        Event::number(self, key, value);
    }

    fn flag(&mut self, key: Argument) {
        Event::flag(self, key, true);
    }

    fn name(&mut self, key: Argument, name: &str) {
        let name = self.strings.intern_frequent(name);
        Event::text(self, key, name);
    }

    fn text(&mut self, key: Argument, text: &str) {
        Event::text(self, key, text);
    }

    fn numbers(&mut self, key: Argument, numbers: Ids) {
        self.annotate(key.into(), |event| {
            for number in numbers.iter() {
                event
                    .out
                    .nested(annotation::ARRAY_VALUE, |item| item.number(annotation::UINT, number));
            }
        });
    }

    fn names(&mut self, key: Argument, names: Names) {
        self.annotate(key.into(), |event| {
            for name in names.iter() {
                let (item, name) = (event.out.open(annotation::ARRAY_VALUE), event.intern(name));
                event.string(VALUE, name);
                event.out.close(item);
            }
        });
    }
}

impl Drop for Event<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.out.close(self.open[1]);
        if !self.fresh.is_empty() {
            self.out.bytes(packet::INTERNED_DATA, self.fresh);
            self.fresh.clear();
        }
        self.out.close(self.open[0]);
    }
}

fn write_entries(out: &mut Vec<u8>, field: u32, object: &Value) {
    let is_absent = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    for (key, value) in object.as_object().into_iter().flatten().filter(|e| !is_absent(e.1)) {
        out.nested(field, |entry| {
            entry.bytes(annotation::NAME, key.as_bytes());
            write_value(entry, value);
        });
    }
}

fn write_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => {}
        Value::Bool(on) => out.number(annotation::BOOL, (*on).into()),
        Value::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(whole), _) => out.number(annotation::UINT, whole),
            (_, Some(negative)) => out.number(annotation::INT, negative as u64),
            _ => out.fixed(annotation::DOUBLE, number.as_f64().unwrap_or_default().to_bits()),
        },
        Value::String(text) => out.bytes(annotation::STRING, text.as_bytes()),
        Value::Array(items) => {
            for item in items {
                out.nested(annotation::ARRAY_VALUE, |element| write_value(element, item));
            }
        }
        Value::Object(_) => write_entries(out, annotation::DICT_ENTRY, value),
    }
}
