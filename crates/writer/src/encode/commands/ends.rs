//! Turns the driver's stamps into the times of slices.
//!
//! Some drivers time only a whole batch of commands, and give its start and end to each of them. Two
//! commands of an in-order queue cannot really run at the same time, so equal stamps reveal a batch.
//! The command that ended last is therefore held back until the next one shows whether it was alone.

use super::faults::Fault;
use super::pending::{Outcome, PendingCommand};
use super::pool::Entry;
use super::{Commands, NoSlice};
use crate::encode::Output;
use crate::encode::device_clock::{Seen, Stamps, Unusable};
use crate::packets::Span;
use clprof_format::schema::{Class, CommandType};
use clprof_spool::record::Done;
use std::rc::Rc;

/// The stamps that the last commands of an in-order queue shared.
#[derive(Clone, Copy)]
pub struct Batch {
    stamps: Stamps,
    /// When the first of them was known to have ended.
    done: u64,
    /// How many of them compute or move data.
    work_commands: u64,
}

/// A command that has ended, and is still to be written.
pub struct Ended {
    entry: Entry,
    stamps: Stamps,
    seen: Seen,
}

impl PendingCommand {
    /// Whether the command is sure to compute or to move data. Drivers give odd stamps to commands that
    /// have nothing to do, as NVIDIA's does to some unmaps and migrations, so those are no sign of a fault.
    #[inline]
    fn does_work(&self) -> bool {
        use CommandType::*;
        match self.command.kind() {
            MapBuffer | MapImage | SvmMap | UnmapMemObject | SvmUnmap => false,
            MigrateMemObjects | SvmMigrateMem | MigratememIntel => false,
            kind => kind.class() != Class::Sync,
        }
    }

    fn report(&self, out: &mut Output, fault: Fault) {
        if self.does_work() {
            fault.report(out, self.call.end, &self.queue.borrow().device);
        }
    }
}

impl Commands {
    /// The launch with this id enqueued kernels on the device.
    pub fn add_children(&mut self, out: &mut Output, id: u64) {
        if let Some(entry) = self.pending.get_mut(&id) {
            entry.has_children = true;
            entry.report(out, Fault::ChildKernels);
        }
    }

    /// Handles the record of a command's end.
    pub fn complete(&mut self, out: &mut Output, done: &Done, seen_ns: u64) {
        // An unknown id means that the command's record was dropped, which has already been
        // counted.
        let Some(entry) = self.pending.remove(&done.id) else { return };
        if done.status < 0 {
            return self.write_instant(out, entry, NoSlice::Failed(done.status));
        } else if done.stamps_error != 0 {
            return self.write_instant(out, entry, NoSlice::Untimed);
        }
        let ready = entry.ready();
        let seen =
            Seen { call_start: entry.call.start, call_end: entry.call.end, ready, done: seen_ns };
        let [queued, submitted, start, end] = done.stamps;
        let last = entry.queue.borrow().last_batch;
        let checked = match last.filter(|last| (last.stamps.start, last.stamps.end) == (start, end))
        {
            // That batch had ended before this command's call, so the driver is returning stale
            // timestamps.
            Some(batch) if batch.done < seen.call_start => Err(Unusable::Placeholders),
            Some(batch) => {
                let stamps = Stamps { queued: batch.stamps.queued.map(|_| queued), ..batch.stamps };
                return self.join(out, batch, Ended { entry, stamps, seen });
            }
            None => Stamps::check(done.stamps, seen),
        };
        match checked {
            Ok(stamps) => {
                if stamps.queued.is_none() {
                    entry.report(out, Fault::TwoClocks);
                } else if submitted > start {
                    entry.report(out, Fault::LateSubmission);
                }
                self.write_ended(out);
                let mut queue = entry.queue.borrow_mut();
                let batch =
                    Batch { stamps, done: seen_ns, work_commands: entry.does_work().into() };
                queue.last_batch = (!queue.fact.out_of_order && start < end).then_some(batch);
                drop(queue);
                self.ended.push(Ended { entry, stamps, seen });
            }
            Err(Unusable::Impossible(reason)) if entry.does_work() => {
                self.write_instant(out, entry, NoSlice::Invalid(reason));
            }
            Err(_) => {
                entry.report(out, Fault::Placeholders);
                self.write_instant(out, entry, NoSlice::Untimed);
            }
        }
    }

    /// Adds a command to the last batch of its queue.
    #[cold]
    fn join(&mut self, out: &mut Output, mut batch: Batch, command: Ended) {
        let queue = &command.entry.queue;
        batch.work_commands += u64::from(command.entry.does_work());
        queue.borrow_mut().last_batch = Some(batch);
        if batch.work_commands > 1 {
            command.entry.report(out, Fault::Batches);
        }
        if self.ended.first().is_some_and(|first| Rc::ptr_eq(&first.entry.queue, queue)) {
            return self.ended.push(command);
        }
        // The batch has been written, and its earlier commands have all of its time.
        let end = queue.borrow().last_end.trace_ns;
        let stamps = Stamps { start: batch.stamps.end, ..command.stamps };
        self.write_share(out, Ended { stamps, ..command }, end, batch.work_commands);
    }

    /// Writes the commands that were held back.
    pub fn write_ended(&mut self, out: &mut Output) {
        let Some(&Ended { ref entry, stamps: whole, seen }) = self.ended.first() else { return };
        let start = entry.place(whole, seen).start;
        if self.ended.len() > 1 {
            self.write_batch(out, whole, start);
        } else if let Some(command) = self.ended.pop() {
            self.write_share(out, command, start, 1);
        }
    }

    /// Shares the time of a batch among its commands, from the trace time `start`.
    #[cold]
    fn write_batch(&mut self, out: &mut Output, whole: Stamps, start: u64) {
        let ended = std::mem::take(&mut self.ended);
        let work_commands = ended.iter().filter(|command| command.entry.does_work()).count() as u64;
        let share = |count: u64| match work_commands {
            0 => whole.duration(),
            _ => {
                (u128::from(whole.duration()) * u128::from(count) / u128::from(work_commands))
                    as u64
            }
        };
        let (mut from, mut count) = (0, 0);
        for command in ended {
            count += u64::from(command.entry.does_work());
            let to = share(count);
            let stamps =
                Stamps { start: whole.start + from, end: whole.start + to, ..command.stamps };
            self.write_share(out, Ended { stamps, ..command }, start + from, work_commands);
            out.packets.flush_if_full();
            from = to;
        }
    }

    /// Writes a command whose stamps are its share of a batch, from the trace time `start`.
    #[inline]
    fn write_share(&mut self, out: &mut Output, command: Ended, start: u64, work_commands: u64) {
        let Ended { entry, stamps, seen } = command;
        let start = start.max(seen.call_start);
        let wait_ns = match stamps.queued {
            Some(queued) => stamps.start.saturating_sub(queued),
            None => start.saturating_sub(seen.call_end),
        };
        let batch = if entry.does_work() { work_commands } else { 1 };
        let outcome = Outcome { wait_ns: Some(wait_ns), batch, ..Outcome::default() };
        self.write_slice(
            out,
            entry,
            Span { start, end: start + stamps.duration() },
            outcome,
            seen.done,
        );
    }
}
