//! Decodes a `TrackEvent` in one pass and without allocating: there are millions in a trace.

use super::field::{Fields, Malformed, Wire};
use super::sequence::Interned;
use super::{Call, Class, Command, Ids, Kind, Range, RangeSpan, State, Value, arguments};
use crate::schema::{Argument, Category, Direction, TAG_SHIFT};
use std::borrow::Cow;

/// Where an event's track is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub thread: Option<u64>,
    pub device: u64,
    pub queue: u64,
}

pub(super) struct TrackEvent<'a> {
    /// None if the event is not ours.
    pub category: Option<Category>,
    pub track: Option<u64>,
    name: Cow<'a, str>,
    flow: Option<u64>,
    /// The value of each [`Argument`]. They are numbers and strings, with one bit each in `present`.
    numbers: [u64; Argument::ALL.len()],
    strings: [&'a [u8]; Argument::ALL.len()],
    present: u64,
}

const _: () = assert!(Argument::ALL.len() <= u64::BITS as usize);

impl Default for TrackEvent<'_> {
    fn default() -> Self {
        Self {
            category: None,
            track: None,
            name: Cow::Borrowed(""),
            flow: None,
            numbers: [0; _],
            strings: [&[]; _],
            present: 0,
        }
    }
}

impl<'a> TrackEvent<'a> {
    /// Fills in what it can, also when it fails.
    pub fn decode(&mut self, message: &'a [u8], interned: &'a Interned) -> Result<(), Malformed> {
        let mut result = Ok(());
        for field in Fields::new(message) {
            let field = field?;
            result = result.and(self.set(field.number, field.value, interned));
        }
        // With `--names clkp`, the usual category is an argument.
        self.category =
            self.category.or_else(|| Category::from_name(self.str(Argument::Category)?));
        result
    }

    #[inline(always)]
    fn set(
        &mut self,
        field: u32,
        value: Wire<'a>,
        interned: &'a Interned,
    ) -> Result<(), Malformed> {
        match (field, value) {
            (3, Wire::Varint(id)) => {
                self.category = *interned.categories.get(&id).ok_or(Malformed)?
            }
            (22, Wire::Bytes(name)) => {
                self.category = str::from_utf8(name).ok().and_then(Category::from_name);
            }
            (10, Wire::Varint(id)) => self.name = interned.names.get(&id).ok_or(Malformed)?.into(),
            (23, Wire::Bytes(name)) => self.name = String::from_utf8_lossy(name),
            (11, Wire::Varint(uuid)) => self.track = Some(uuid),
            (47 | 48, Wire::Fixed64(flow)) | (36 | 42, Wire::Varint(flow)) => {
                self.flow.get_or_insert(flow & ((1 << TAG_SHIFT) - 1));
            }
            (4, Wire::Bytes(argument)) => {
                let argument = arguments::Argument::decode(argument, interned)?;
                let Some(known) = argument.known else { return Ok(()) };
                self.present |= 1 << known as u32;
                match argument.value {
                    Value::Unsigned(number) => self.numbers[known as usize] = number,
                    Value::Bool(on) => self.numbers[known as usize] = on.into(),
                    Value::Text(bytes) => self.strings[known as usize] = bytes,
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The event's name; for a kernel its own, whatever the slice is called.
    pub fn name(&self) -> Cow<'_, str> {
        use Category::{Failed, Invalid, Kernel, Unfinished, Untimed};
        match self.category {
            Some(Kernel | Untimed | Failed | Invalid | Unfinished)
                if self.has(Argument::KernelName) =>
            {
                let name = self.strings[Argument::KernelName as usize];
                str::from_utf8(name).map_or_else(|_| String::from_utf8_lossy(name), Cow::Borrowed)
            }
            _ => Cow::Borrowed(&self.name),
        }
    }

    /// What the event is, for any category but those of facts.
    pub fn kind(
        &self,
        category: Category,
        at: Place,
        is_slice: bool,
    ) -> Result<Kind<'a>, Malformed> {
        let typed = || self.str(Argument::Type).and_then(Class::from_name).ok_or(Malformed);
        let state =
            if is_slice || self.has(Argument::WaitNs) { State::Timed } else { State::Untimed };
        let (class, state) = match category {
            Category::Api => return Ok(self.call(at, false)),
            Category::Unfinished if !self.has(Argument::Type) => return Ok(self.call(at, true)),
            Category::Program => {
                return Ok(Kind::Program { program: self.str(Argument::Program).unwrap_or("") });
            }
            Category::User => return Ok(self.annotation(at)),
            Category::Kernel => (Class::Kernel, state),
            Category::Transfer => (Class::Transfer, state),
            Category::Sync => (Class::Sync, state),
            Category::Untimed => (typed()?, State::Untimed),
            Category::Failed => (typed()?, State::Failed),
            Category::Invalid => (typed()?, State::Invalid),
            Category::Unfinished => (typed()?, State::Unfinished),
            _ => return Err(Malformed),
        };
        Ok(Kind::Command(self.command(at, class, state)))
    }

    fn call(&self, at: Place, unfinished: bool) -> Kind<'a> {
        let (thread, error) = (at.thread.unwrap_or(0), self.str(Argument::Error));
        Kind::Call(Call { thread, error, command: self.flow, unfinished })
    }

    fn command(&self, at: Place, class: Class, state: State) -> Command<'a> {
        let size = |[x, y, z]: [Argument; 3]| {
            Some([self.number(x)?, self.number(y).unwrap_or(1), self.number(z).unwrap_or(1)])
        };
        Command {
            id: self.flow.unwrap_or(0),
            device: at.device,
            queue: at.queue,
            class,
            state,
            problem: self.str(Argument::Error).or(self.str(Argument::Reason)),
            wait_ns: self.number(Argument::WaitNs),
            weight: self.number(Argument::Weight).unwrap_or(1).max(1),
            program: self.str(Argument::Program),
            global: size([Argument::GlobalX, Argument::GlobalY, Argument::GlobalZ]),
            local: size([Argument::LocalX, Argument::LocalY, Argument::LocalZ]),
            dispatch: self.number(Argument::Dispatch),
            bytes: self.number(Argument::Bytes),
            direction: self.str(Argument::Direction).and_then(Direction::from_name),
            blocking: self.has(Argument::Blocking),
            waits_for: self.str(Argument::WaitsFor).map(Ids).unwrap_or_default(),
            user_events: self.str(Argument::UserEvents).map(Ids).unwrap_or_default(),
        }
    }

    fn annotation(&self, at: Place) -> Kind<'a> {
        match (self.number(Argument::Range), self.number(Argument::Commands)) {
            (None, _) => Kind::Mark { thread: at.thread.unwrap_or(0) },
            (Some(id), None) => Kind::Range(Range { id, thread: at.thread }),
            (Some(id), Some(commands)) => Kind::RangeSpan(RangeSpan {
                id,
                device: at.device,
                queue: at.queue,
                commands,
                untimed: self.number(Argument::Untimed).unwrap_or(0),
                busy_ns: self.number(Argument::BusyNs).unwrap_or(0),
            }),
        }
    }

    fn has(&self, argument: Argument) -> bool {
        self.present & (1 << argument as u32) != 0
    }

    fn number(&self, argument: Argument) -> Option<u64> {
        self.has(argument).then_some(self.numbers[argument as usize])
    }

    fn str(&self, argument: Argument) -> Option<&'a str> {
        self.has(argument).then(|| str::from_utf8(self.strings[argument as usize]).ok())?
    }
}
