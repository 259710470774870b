//! Writes a command from a template where there is one.
//!
//! Most commands are nothing but their record and their times. Their templates are found by that record,
//! which is several times as fast as working out all of their fields first.

use super::pending::{Outcome, PendingCommand};
use crate::encode::kernels::{Kernels, Snapshot};
use crate::packets::{CommandEvent, CommandTemplates, Lane, Packets, Templates};
use clprof_format::schema::{Category, State};
use clprof_spool::record::{Command, CommandType, Record};
use std::hash::{Hash, Hasher};

/// A command with its place in the trace.
pub struct Placed<'a> {
    pub entry: &'a PendingCommand,
    pub kernels: &'a Kernels,
    pub device: u64,
    pub outcome: Outcome<'a>,
    pub category: Category,
    pub start: u64,
    pub end: Option<u64>,
    pub arriving_flows: &'a [u64],
    pub leaving_flows: &'a [u64],
}

impl Placed<'_> {
    /// Calls `write` with everything that goes into the command's event.
    #[inline(always)]
    pub fn in_full<T>(&self, write: impl FnOnce(&CommandEvent) -> T) -> T {
        let Self { entry, category, start, end, arriving_flows, leaving_flows, .. } = *self;
        let (name, kernel_arguments) =
            (self.kernels.name(entry.command.name), entry.snapshot.arguments());
        entry.with_fields(name, self.device, self.outcome, |command| {
            write(&CommandEvent {
                command,
                category,
                start,
                end,
                kernel_arguments,
                arriving_flows,
                leaving_flows,
            })
        })
    }
}

/// The templates of one queue's commands.
#[derive(Default)]
pub struct QueueTemplates {
    by_fields: CommandTemplates,
    /// Copies of those that plain commands have used.
    by_record: Templates<Key>,
}

impl QueueTemplates {
    #[inline(never)]
    pub fn write(&mut self, packets: &mut Packets, lane: &mut Lane, event: &Placed) {
        let key = Key::of(event);
        if let Some(key) = &key
            && let Some(template) = self.by_record.get(key)
            // The kernel's name is in the template, and so is not looked up.
            && event.entry.with_fields("", event.device, event.outcome, #[inline(always)] |command| {
                packets.repeat_command(template, lane, command, event.start, event.end)
            })
        {
            return;
        }
        self.write_by_fields(packets, lane, event);
    }

    #[inline(never)]
    fn write_by_fields(&mut self, packets: &mut Packets, lane: &mut Lane, event: &Placed) {
        let is_repeated = event.in_full(|event| packets.command(&mut self.by_fields, lane, event));
        // A kernel's name comes after its launches if it found no room in the ring.
        let record = &event.entry.command;
        let is_named =
            || record.kind() != CommandType::Kernel || event.kernels.has_name(record.name);
        if is_repeated
            && let Some(key) = Key::of(event).filter(|_| is_named())
            && let Some(template) = self.by_fields.latest()
        {
            self.by_record.insert(key, template.clone());
        }
    }
}

/// Everything that determines the template of a plain command.
struct Key {
    /// The whole record, less the fields that are known to be no part of a template. A new field is
    /// thus part of the key.
    record: Command,
    /// A bit for the position of each memory object.
    positions: u64,
    has_offsets: bool,
    is_timed: bool,
}

impl Key {
    /// There is no key if the command's event holds more than its record and its times.
    #[inline(always)]
    fn of(Placed { entry, outcome, leaving_flows, .. }: &Placed) -> Option<Self> {
        let is_plain = matches!(entry.snapshot, Snapshot::Nothing)
            && leaving_flows.is_empty()
            && entry.ranges.is_empty()
            && entry.waits_for.is_empty()
            && entry.user_events.is_empty()
            && !entry.has_children
            && matches!(outcome.state, State::Timed | State::Untimed)
            && outcome.batch <= 1
            && outcome.site.is_none();
        Some(Self {
            positions: entry.memory.position_bits.filter(|_| is_plain)?,
            has_offsets: entry.memory.has_offsets,
            is_timed: outcome.state == State::Timed,
            record: Command { id: 0, call_start: 0, object: 0, dispatch: 0, ..entry.command },
        })
    }
}

impl PartialEq for Key {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let rest = |key: &Self| (key.positions, key.has_offsets, key.is_timed);
        rest(self) == rest(other) && self.record.words() == other.record.words()
    }
}

impl Eq for Key {}

impl Hash for Key {
    /// Mixing the words in one by one would cost more than the rest of the look-up.
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mix = |sum: u64, &word: &u64| sum.rotate_left(7).wrapping_add(word);
        hasher.write_u64(self.record.words().iter().fold(self.positions, mix));
    }
}

#[cfg(test)]
mod tests {
    use super::super::Commands;
    use super::*;
    use crate::encode::{Output, Stacks};
    use crate::packets::Span;
    use crate::sink::FileSink;
    use clprof_format::schema::{self, ObjectType};
    use clprof_options::Options;
    use clprof_os::clock::Ticks;
    use clprof_spool::record::{Done, MemoryUse, ObjectKey};
    use proptest::prelude::*;
    use std::sync::Arc;

    /// The trace of commands that are made from `choices`, each of which comes four times.
    fn trace(choices: &[[u8; 12]], forgets: bool) -> Vec<u8> {
        let (folder, options) = (tempfile::tempdir().unwrap(), &Options::default());
        let path = folder.path().join("trace");
        let sink = Arc::new(FileSink::open(&path, options, &[]).unwrap());
        let packets = Packets::new(sink, options, &schema::Process::default(), 7);
        let (_producer, consumer) = clprof_spool::private(Ticks::Nanoseconds).unwrap();
        let out = &mut Output::new(packets, options, Stacks::new(options, &consumer, None));
        let mut commands = Commands::default();
        commands.add_device(out, 1, &schema::Device::default());
        commands.add_queue(out, 1, schema::Queue::default()).unwrap();
        for (id, choice) in (1..).zip(choices.iter().cycle().take(4 * choices.len())) {
            if id == 2 * choices.len() as u64 {
                commands.kernels.add_name(0, "late".into());
            }
            let [kind, flags, name, size, weight, uses, first, step, offset, wait, fault, variant] =
                choice.map(u64::from);
            let call = Span { start: id * 10_000, end: id * 10_000 + 500 };
            let kinds = [CommandType::Kernel, CommandType::ReadBuffer, CommandType::Marker];
            let command = Command {
                id,
                kind: kinds[kind as usize] as u8,
                flags: [Command::TIMED, 0, Command::TIMED | Command::SHARED][flags as usize],
                weight: 1 + weight as u32,
                bytes: size,
                name,
                variant,
                dispatch: id,
                global: [size, 1, 1],
                memory_uses: 2 - uses as u32,
                ..Command::default()
            };
            let memory = (0..2 - uses).map(|index| MemoryUse {
                object: ObjectKey::new(ObjectType::Buffer, id + index),
                offset: offset * id,
                position: [0, 5, 70][first as usize] + [index, 2 * index, 1 - index][step as usize],
            });
            let mut lists = MemoryUse::words(&Vec::from_iter(memory)).to_vec();
            lists.extend([None, Some(id - 1), Some(Command::USER_EVENT | 1)][wait as usize]);
            commands.enqueue(out, &command, &lists, call, Vec::new()).unwrap();
            let stamps = [100, 200, 300, 900].map(|ns| call.start + ns);
            let (status, stamps_error) = [(0, 0), (-5, 0), (0, -7)][fault as usize];
            commands.complete(
                out,
                &Done { id, seen: 0, status, stamps_error, stamps },
                call.end + 900,
            );
            if forgets {
                commands.queue(0).unwrap().borrow_mut().templates.by_record = Templates::default();
            }
        }
        commands.write_ended(out);
        out.packets.flush();
        std::fs::read(path).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        /// Most choices are 0, so that many commands differ from another in one way alone.
        #[test]
        fn finding_templates_by_the_record_changes_no_byte(
            choices in prop::collection::vec(
                prop::array::uniform12(prop_oneof![12 => Just(0), 1 => Just(1), 1 => Just(2)]),
                30,
            ),
        ) {
            prop_assert!(trace(&choices, false) == trace(&choices, true));
        }
    }
}
