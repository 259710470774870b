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
    ///
    /// `command` takes the arguments that a command can have. Calls and programs share a few of them.
    pub fn decode<'c>(
        &mut self,
        message: &'a [u8],
        interned: &'a Interned,
        command: &mut Command<'c>,
    ) -> Result<(), Malformed>
    where
        'a: 'c,
    {
        let (mut fields, mut result) = (Fields::new(message), Ok(()));
        loop {
            while let Some(argument) = fields.next_if_bytes(event::ANNOTATION) {
                result = result.and(self.set_argument(argument, interned, command));
            }
            let Some(field) = fields.next().transpose()? else { break };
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
            // An argument gets here only if its key is padded, which no encoder does.
            (event::ANNOTATION, Wire::Bytes(_)) => return Err(Malformed),
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn set_argument<'c>(
        &mut self,
        message: &'a [u8],
        interned: &'a Interned,
        command: &mut Command<'c>,
    ) -> Result<(), Malformed>
    where
        'a: 'c,
    {
        let argument = arguments::Argument::decode(message, &interned.arguments)?;
        if let Some(known) = argument.known
            && !command.decode(known, argument.value)
        {
            self.set_other(known, argument.value);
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
    pub fn name<'c>(&'c self, category: Category, command: &Command<'c>) -> &'c str {
        kernel_name(category, command).unwrap_or(&self.name.text)
    }

    /// The same, unless the name had to be copied.
    pub fn name_to_keep(&self, category: Category, command: &Command<'a>) -> Option<&'a str> {
        kernel_name(category, command).or(match self.name.text {
            Cow::Borrowed(name) => Some(name),
            Cow::Owned(_) => None,
        })
    }

    /// Whether the event is a call. An unfinished command differs from one by having a class.
    pub fn is_call(&self, category: Category) -> bool {
        category == Category::Api || (category == Category::Unfinished && self.class.is_none())
    }

    #[inline(always)]
    pub fn call<'c>(
        &self,
        category: Category,
        arguments: &Command<'c>,
        thread: Option<u64>,
    ) -> Call<'c>
    where
        'a: 'c,
    {
        Call {
            function: self.name.function,
            thread: thread.unwrap_or(0),
            error: arguments.error,
            command: self.flow,
            unfinished: category == Category::Unfinished,
            program: arguments.program,
            stack: arguments.stack(),
            queue: self.queue,
            events: self.events,
            user_events: arguments.user_events,
        }
    }

    /// Fills in the fields of a command that are not among its arguments.
    #[inline(always)]
    pub fn complete(
        &self,
        command: &mut Command,
        category: Category,
        at: Place,
        is_slice: bool,
    ) -> Result<(), Malformed> {
        let stated = || self.class.and_then(Class::from_name).ok_or(Malformed);
        let state =
            if is_slice || command.wait_ns.is_some() { State::Timed } else { State::Untimed };
        let (class, state) = match category {
            Category::Kernel => (Class::Kernel, state),
            Category::Transfer => (Class::Transfer, state),
            Category::Sync => (Class::Sync, state),
            Category::Untimed => (stated()?, State::Untimed),
            Category::Failed => (stated()?, State::Failed),
            Category::Invalid => (stated()?, State::Invalid),
            Category::Unfinished => (stated()?, State::Unfinished),
            _ => return Err(Malformed),
        };
        // A kernel may have any name, even that of a command type.
        let named = self.name.command_type.filter(|_| command.kernel_name.is_none());
        command.r#type = named.filter(|named| named.class() == class).unwrap_or(match class {
            Class::Kernel => CommandType::Kernel,
            Class::Transfer => CommandType::CopyBuffer,
            Class::Sync => CommandType::Marker,
        });
        (command.id, command.device, command.queue) = (self.flow.unwrap_or(0), at.device, at.queue);
        (command.class, command.state) = (class, state);
        Ok(())
    }

    /// The part of a program that the event holds, or `None` if a later version added that part.
    pub fn program(&self, arguments: &Command) -> Option<Kind<'static>> {
        let index = self.index.and_then(|index| index.try_into().ok()).unwrap_or(0);
        let content = ProgramContent::of_event(&self.name.text, index)?;
        Some(Kind::Program { program: arguments.program?, content })
    }

    pub fn annotation(&self, at: Place) -> Kind<'static> {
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

fn kernel_name<'a>(category: Category, command: &Command<'a>) -> Option<&'a str> {
    use Category::{Failed, Invalid, Kernel, Unfinished, Untimed};
    command
        .kernel_name
        .filter(|_| matches!(category, Kernel | Untimed | Failed | Invalid | Unfinished))
}
