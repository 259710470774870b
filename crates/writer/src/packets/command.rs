//! The event of a command, written from a template where there is one.

use super::{Lane, On, Packets, Template, Templates, Text};
use clprof_format::schema::codec::Encoder;
use clprof_format::schema::{Argument, Category, Command, CommandType, Ids, Names, ProgramId};
use clprof_text::short_kernel_name;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

#[cfg(test)]
mod tests;

/// A program that is built in a loop has new variants each time, which must not fill the memory.
const MOST_REMARKS: usize = 16_384;

/// Everything that goes into the event of a command.
#[derive(Clone, Copy)]
pub struct CommandEvent<'a> {
    pub command: &'a Command<'a>,
    pub category: Category,
    pub start: u64,
    /// The command's end, or `None` if it is written as an instant.
    pub end: Option<u64>,
    /// With `--call-args`, a kernel's arguments as text, by their index.
    pub kernel_arguments: Option<&'a BTreeMap<u32, String>>,
    /// The flows from the commands that this one waited for, and those to the ones that wait for it.
    pub arriving_flows: &'a [u64],
    pub leaving_flows: &'a [u64],
}

/// The templates of one queue's commands.
#[derive(Default)]
pub struct CommandTemplates {
    templates: Templates<Box<[u64]>>,
    /// The key of the latest command.
    key: Key,
}

impl CommandTemplates {
    /// The template for the key of the latest command.
    #[inline(always)]
    pub fn latest(&self) -> Option<&Template> {
        self.templates.get(&self.key.words[..])
    }
}

impl Packets {
    /// Writes a command on a lane, and says whether a template served for it.
    #[inline]
    pub fn command(
        &mut self,
        cache: &mut CommandTemplates,
        lane: &mut Lane,
        event: &CommandEvent,
    ) -> bool {
        let CommandEvent { command, start, end, .. } = *event;
        if event.kernel_arguments.is_some()
            || !event.arriving_flows.is_empty()
            || !event.leaving_flows.is_empty()
        {
            self.command_in_full(lane, false, event, None);
            return false;
        }
        cache.key.derive(event);
        let repeat = |template| self.repeat_command(template, lane, command, start, end);
        let is_repeated = cache.latest().is_some_and(repeat);
        if !is_repeated {
            self.command_in_full(lane, false, event, Some(cache));
        }
        is_repeated
    }

    /// Writes a command from the template of one that had the same key, as [`repeat`](Self::repeat)
    /// does. Only its id and its varying fields are read.
    #[inline(always)]
    pub fn repeat_command(
        &mut self,
        template: &Template,
        lane: &mut Lane,
        command: &Command,
        start: u64,
        end: Option<u64>,
    ) -> bool {
        let flow = Some(self.flow_of(command.id));
        self.repeat(
            template,
            lane,
            start,
            end,
            flow,
            #[inline(always)]
            |to| command.encode_varying(to),
        )
    }

    /// Writes a command into the part of the trace that is never trimmed.
    pub fn lasting_command(&mut self, lane: &mut Lane, event: &CommandEvent) {
        self.command_in_full(lane, true, event, None);
    }

    /// Gives a variant's slices a label with this remark. It must come before the first of them.
    pub fn add_remark(&mut self, variant: u64, remark: Rc<str>) {
        if self.remarks.len() < MOST_REMARKS {
            self.remarks.insert(variant, remark);
        }
    }

    /// The argument `label` of a launch. It is no part of the slice's name, because queries find all
    /// launches of a kernel by that name.
    fn label_of(&self, launch: &Command) -> Option<String> {
        let remark = self.remarks.get(&launch.variant?)?;
        Some(format!("{} [{remark}]", short_kernel_name(launch.kernel_name?)))
    }

    /// Writes a command field by field, and leaves a template in `cache` under its latest key.
    #[inline(never)]
    fn command_in_full(
        &mut self,
        lane: &mut Lane,
        is_lasting: bool,
        event: &CommandEvent,
        cache: Option<&mut CommandTemplates>,
    ) {
        let CommandEvent { command, category, start, end, .. } = *event;
        let (flow, clkp_name) = (
            self.flow_of(command.id),
            (self.names != clprof_options::Names::Plain).then(|| clkp_name(command)).flatten(),
        );
        let title = clkp_name.map(Cow::from).or(command.kernel_name.map(short_kernel_name));
        let name = match &title {
            Some(name) => self.strings.intern_frequent(name),
            None => Text::from(command.r#type),
        };
        let label = self.label_of(command);
        let on = if is_lasting { On::Lasting(&lane.track) } else { On::Lane(lane) };
        let mut out = match end {
            Some(_) => self.begin(on, start, category, name),
            None => self.instant(on, start, category, name),
        };
        command.encode_repeating(&mut out);
        if let Some(label) = &label {
            let (key, label) = (out.intern("label"), out.intern(label));
            out.text(key, label);
        }
        if end.is_none() {
            out.name(Argument::Type, command.class.name());
        }
        if let Some(cache) = cache {
            cache.templates.store(cache.key.words[..].into(), &out);
        }
        out.flow(flow);
        command.encode_varying(&mut out);
        for (index, value) in event.kernel_arguments.into_iter().flatten() {
            let key = format!("arg{index}");
            let key = out.intern(&key);
            out.text(key, value.as_str());
        }
        event.arriving_flows.iter().for_each(|&flow| out.end_flow(flow));
        event.leaving_flows.iter().for_each(|&flow| out.flow(flow));
        drop(out);
        if let Some(end) = end {
            self.end(if is_lasting { On::Lasting(&lane.track) } else { On::Lane(lane) }, end);
        }
    }
}

/// The slice name that opencl-kernel-profiler gives a launch.
fn clkp_name(command: &Command) -> Option<String> {
    let [x, y, z] = command.global.filter(|_| command.r#type == CommandType::Kernel)?;
    let program = command.program.unwrap_or(ProgramId(u64::MAX));
    Some(format!("{program}-{}-{x}.{y}.{z}", command.kernel_name?))
}

/// The cache key of a template: everything that determines its bytes. The key is built by the same
/// code that encodes the command, so no field can be missing from it.
#[derive(Default)]
struct Key {
    /// The value of each repeating argument, and then what [`derive`](Self::derive) adds.
    words: Vec<u64>,
    /// One bit for each argument that the event has.
    present: u64,
    /// Set while the varying fields are encoded. Only their presence counts, not their values.
    is_varying: bool,
}

const _: () = assert!(Argument::ALL.len() <= u64::BITS as usize);

impl Key {
    #[inline(always)]
    fn derive(&mut self, event: &CommandEvent) {
        let command = event.command;
        self.words.clear();
        (self.present, self.is_varying) = (0, false);
        command.encode_repeating(self);
        self.is_varying = true;
        command.encode_varying(self);
        let kind = [
            event.category as u8,
            command.r#type as u8,
            command.class as u8,
            event.end.is_some().into(),
        ];
        self.words.extend([self.present, u32::from_le_bytes(kind).into()]);
    }

    /// Notes that the event has this argument, and lets `add` put its value in the key.
    #[inline(always)]
    fn argument(&mut self, key: Argument, add: impl FnOnce(&mut Vec<u64>)) {
        self.present |= 1 << key as u32;
        if !self.is_varying {
            add(&mut self.words);
        }
    }
}

/// Appends a text and then its length, so that two different lists of texts never give the same
/// key.
#[inline(always)]
fn push_text(words: &mut Vec<u64>, text: &str) {
    let (whole, rest) = text.as_bytes().as_chunks();
    words.extend(whole.iter().copied().map(u64::from_le_bytes));
    words.extend([
        rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        text.len() as u64,
    ]);
}

impl Encoder for Key {
    #[inline(always)]
    fn number(&mut self, key: Argument, value: u64) {
        self.argument(key, |words| words.push(value));
    }

    #[inline(always)]
    fn flag(&mut self, key: Argument) {
        self.argument(key, |_| ());
    }

    #[inline(always)]
    fn name(&mut self, key: Argument, name: &str) {
        self.argument(key, |words| push_text(words, name));
    }

    fn text(&mut self, key: Argument, text: &str) {
        self.name(key, text);
    }

    #[inline(always)]
    fn numbers(&mut self, key: Argument, numbers: Ids) {
        self.argument(key, |words| {
            let before = words.len();
            numbers.iter().for_each(|number| words.push(number));
            words.push((words.len() - before) as u64);
        });
    }

    fn names(&mut self, key: Argument, names: Names) {
        self.argument(key, |words| {
            names.iter().for_each(|name| push_text(words, name));
            words.push(names.iter().count() as u64);
        });
    }

    #[inline(always)]
    fn program(&mut self, key: Argument, program: ProgramId) {
        self.number(key, program.0);
    }
}
