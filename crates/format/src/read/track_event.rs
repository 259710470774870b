//! Decodes a `TrackEvent` in one pass and without allocating: there are millions in a trace.

use super::sequence::Interned;
use super::{Call, Kind, Range, RangeSpan, Value};
use crate::field::{Fields, Malformed, Wire};
use crate::perfetto::event;
use crate::schema::{
    Argument, Category, Class, Command, CommandType, Ids, ProgramContent, State, TAG_SHIFT,
    arguments, function_named,
};
use clprof_api::Function;
use std::borrow::Cow;

/// An event's name, with the function and the command type of that name, if there are any.
#[derive(Debug, Default)]
pub(super) struct EventName<'a> {
    text: Cow<'a, str>,
    function: Option<Function>,
    command_type: Option<CommandType>,
}

impl<'a> EventName<'a> {
    pub fn new(text: Cow<'a, str>) -> Self {
        Self { function: function_named(&text), command_type: CommandType::from_name(&text), text }
    }
}

/// The thread, or the device and queue, that an event's track belongs to.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub thread: Option<u64>,
    pub device: u64,
    pub queue: u64,
}

#[derive(Default)]
pub(super) struct TrackEvent<'a> {
    /// The event's category, or `None` if another producer wrote it.
    pub category: Option<Category>,
    pub track: Option<u64>,
    name: EventName<'a>,
    flow: Option<u64>,
    /// The arguments that a command can have. Calls and programs share a few of them.
    command: Command<'a>,
    /// With `--names clkp`, the usual category is an argument.
    usual_category: Option<Category>,
    class: Option<&'a str>,
    queue: Option<u64>,
    events: Ids<'a>,
    index: Option<u64>,
    range: Option<u64>,
    commands: Option<u64>,
    untimed: Option<u64>,
    busy_ns: Option<u64>,
}

impl<'a> TrackEvent<'a> {
    /// Decodes an event. After an error the other fields are still filled in, so that the caller
    /// can tell whether the event is clprof's.
    pub fn decode(&mut self, message: &'a [u8], interned: &'a Interned) -> Result<(), Malformed> {
        let mut result = Ok(());
        for field in Fields::new(message) {
            let field = field?;
            result = result.and(self.set(field.number, field.value, interned));
        }
        self.category = self.category.or(self.usual_category);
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
            (event::CATEGORY_IID, Wire::Varint(id)) => {
                self.category = *interned.categories.get(&id).ok_or(Malformed)?;
            }
            (event::CATEGORY, Wire::Bytes(name)) => {
                self.category = str::from_utf8(name).ok().and_then(Category::from_name);
            }
            (event::NAME_IID, Wire::Varint(id)) => {
                let name = interned.names.get(&id).ok_or(Malformed)?;
                self.name = EventName { text: Cow::Borrowed(&name.text), ..*name };
            }
            (event::NAME, Wire::Bytes(name)) => {
                self.name = EventName::new(String::from_utf8_lossy(name))
            }
            (event::TRACK_UUID, Wire::Varint(uuid)) => self.track = Some(uuid),
            (event::FLOW_ID | event::TERMINATING_FLOW_ID, Wire::Fixed64(flow))
            | (event::OLD_FLOW_ID | event::OLD_TERMINATING_FLOW_ID, Wire::Varint(flow)) => {
                self.flow.get_or_insert(flow & ((1 << TAG_SHIFT) - 1));
            }
            (event::ANNOTATION, Wire::Bytes(argument)) => {
                let argument = arguments::Argument::decode(argument, &interned.arguments)?;
                if let Some(known) = argument.known
                    && !self.command.decode(known, argument.value)
                {
                    self.set_other(known, argument.value);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn set_other(&mut self, argument: Argument, value: Value<'a>) {
        match argument {
            Argument::Category => self.usual_category = value.str().and_then(Category::from_name),
            Argument::Type => self.class = value.str(),
            Argument::Queue => self.queue = value.number(),
            Argument::Events => self.events = value.list().map_or(Ids::NONE, Ids::Stored),
            Argument::Index => self.index = value.number(),
            Argument::Range => self.range = value.number(),
            Argument::Commands => self.commands = value.number(),
            Argument::Untimed => self.untimed = value.number(),
            Argument::BusyNs => self.busy_ns = value.number(),
            _ => {}
        }
    }

    /// The event's name; for a launch that of its kernel, whatever the slice is called.
    pub fn name(&self, category: Category) -> &str {
        use Category::{Failed, Invalid, Kernel, Unfinished, Untimed};
        match (category, self.command.kernel_name) {
            (Kernel | Untimed | Failed | Invalid | Unfinished, Some(kernel)) => kernel,
            _ => &self.name.text,
        }
    }

    /// What the event is, for any category but those of facts; none if a later version added it.
    #[inline]
    pub fn kind(
        &self,
        category: Category,
        at: Place,
        is_slice: bool,
    ) -> Result<Option<Kind<'a>>, Malformed> {
        let class = || self.class.and_then(Class::from_name).ok_or(Malformed);
        let state =
            if is_slice || self.command.wait_ns.is_some() { State::Timed } else { State::Untimed };
        Ok(Some(match category {
            Category::Api => self.call(at, false),
            Category::Unfinished if self.class.is_none() => self.call(at, true),
            Category::Program => return Ok(self.program()),
            Category::User => self.annotation(at),
            Category::Kernel => self.command(at, Class::Kernel, state),
            Category::Transfer => self.command(at, Class::Transfer, state),
            Category::Sync => self.command(at, Class::Sync, state),
            Category::Untimed => self.command(at, class()?, State::Untimed),
            Category::Failed => self.command(at, class()?, State::Failed),
            Category::Invalid => self.command(at, class()?, State::Invalid),
            Category::Unfinished => self.command(at, class()?, State::Unfinished),
            _ => return Err(Malformed),
        }))
    }

    fn call(&self, at: Place, unfinished: bool) -> Kind<'a> {
        Kind::Call(Call {
            function: self.name.function,
            thread: at.thread.unwrap_or(0),
            error: self.command.error,
            command: self.flow,
            unfinished,
            program: self.command.program,
            stack: self.command.stack(),
            queue: self.queue,
            events: self.events,
            user_events: self.command.user_events,
        })
    }

    #[inline(always)]
    fn command(&self, at: Place, class: Class, state: State) -> Kind<'a> {
        // A kernel may have any name, that of a command type too.
        let named = self.name.command_type.filter(|_| self.command.kernel_name.is_none());
        let r#type = named.filter(|named| named.class() == class).unwrap_or(match class {
            Class::Kernel => CommandType::Kernel,
            Class::Transfer => CommandType::CopyBuffer,
            Class::Sync => CommandType::Marker,
        });
        let (id, device, queue) = (self.flow.unwrap_or(0), at.device, at.queue);
        Kind::Command(Command { id, device, queue, r#type, class, state, ..self.command })
    }

    fn program(&self) -> Option<Kind<'a>> {
        let index = self.index.and_then(|index| index.try_into().ok()).unwrap_or(0);
        let content = ProgramContent::of_event(&self.name.text, index)?;
        Some(Kind::Program { program: self.command.program?, content })
    }

    fn annotation(&self, at: Place) -> Kind<'a> {
        match (self.range, self.commands) {
            (None, _) => Kind::Mark { thread: at.thread.unwrap_or(0) },
            (Some(id), None) => Kind::Range(Range { id, thread: at.thread }),
            (Some(id), Some(commands)) => Kind::RangeSpan(RangeSpan {
                id,
                device: at.device,
                queue: at.queue,
                commands,
                untimed: self.untimed.unwrap_or(0),
                busy_ns: self.busy_ns.unwrap_or(0),
            }),
        }
    }
}
