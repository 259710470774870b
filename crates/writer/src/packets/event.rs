//! One track event, written field by field.

use super::strings::{Strings, Text};
use clprof_format::perfetto::{annotation, event, interned, packet};
use clprof_format::schema::{Argument, CLKP_CATEGORY, Category};
use clprof_format::wire::{Message, Open};
use serde_json::Value;

/// A string's use: its table of interned data, that table's bit in a lane, and its fields by number
/// and in full.
#[derive(Clone, Copy)]
struct Slot(u32, u8, u32, u32);

const CATEGORY: Slot = Slot(interned::CATEGORY, 1, event::CATEGORY_IID, event::CATEGORY);
const NAME: Slot = Slot(interned::EVENT_NAME, 2, event::NAME_IID, event::NAME);
const KEY: Slot = Slot(interned::ANNOTATION_NAME, 4, annotation::NAME_IID, annotation::NAME);
const VALUE: Slot = Slot(interned::STRING_VALUE, 8, annotation::STRING_IID, annotation::STRING);

/// An event that is being written. Dropping it ends its packet.
pub struct Event<'a> {
    pub(super) out: &'a mut Vec<u8>,
    pub(super) strings: &'a mut Strings,
    /// What the lane has interned; none where strings are written in full.
    pub(super) interned: Option<&'a mut Vec<u8>>,
    /// The interned data that this packet must carry.
    pub(super) fresh: &'a mut Vec<u8>,
    /// The sequence and generation of its lane.
    pub(super) state: Option<(u32, u64)>,
    pub(super) clkp: bool,
    pub(super) open: [Open; 2],
}

impl Event<'_> {
    #[inline(always)]
    pub(super) fn label(&mut self, category: Category, name: Text) {
        self.string(NAME, name);
        if self.clkp {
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

    /// A string that is likely to come again.
    pub fn intern<'t>(&mut self, text: &'t str) -> Text<'t> {
        self.strings.intern(text)
    }

    /// Adds a number.
    #[inline]
    pub fn number<'t>(&mut self, key: impl Into<Text<'t>>, value: u64) {
        self.annotate(key.into(), |event| event.out.number(annotation::UINT, value));
    }

    /// Adds an argument that is true, or nothing.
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

    /// Makes it a step of a flow.
    #[inline]
    pub fn flow(&mut self, id: u64) {
        self.out.fixed(event::FLOW_ID, id);
    }

    /// Makes it the last step of a flow. Perfetto passes over one that has not begun.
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
    fn string(&mut self, slot: Slot, text: Text) {
        let Slot(_, bit, by_number, in_full) = slot;
        match (text, &self.interned) {
            (Text::Known(number), Some(interned)) => {
                if interned.get(number as usize).is_none_or(|tables| tables & bit == 0) {
                    self.introduce(slot, number);
                }
                self.out.number(by_number, number.into());
            }
            (Text::Known(number), None) => self.out.bytes(in_full, self.strings.bytes(number)),
            (Text::Inline(bytes), _) => self.out.bytes(in_full, bytes),
        }
    }

    #[cold]
    fn introduce(&mut self, Slot(table, bit, ..): Slot, number: u32) {
        let Some(tables) = &mut self.interned else { return };
        tables.resize(tables.len().max(number as usize + 1), 0);
        tables[number as usize] |= bit;
        self.fresh.nested(table, |entry| {
            entry.number(interned::IID, number.into());
            entry.bytes(interned::TEXT, self.strings.bytes(number));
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
