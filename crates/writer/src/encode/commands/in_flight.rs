//! Summarises the commands that have not ended, for the status of a running process.

use super::Commands;
use super::pending::PendingCommand;
use clprof_format::schema::InFlight;
use clprof_spool::record::CommandType;
use rustc_hash::FxHashMap;
use std::rc::Rc;

const MOST_GROUPS: usize = 64;

#[derive(PartialEq, Eq, Hash)]
struct GroupKey {
    queue: u64,
    kind: u8,
    /// The index of a kernel's name.
    name: Option<u64>,
    is_gated: bool,
}

struct Group<'a> {
    oldest: &'a PendingCommand,
    count: u64,
}

impl Commands {
    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    /// The commands in flight at `now`, by queue and name.
    pub fn in_flight(&self, now: u64) -> Vec<InFlight> {
        let mut groups = FxHashMap::<GroupKey, Group>::default();
        for entry in self.pending.values() {
            let command = &entry.command;
            let key = GroupKey {
                queue: command.queue,
                kind: command.kind,
                name: (command.kind() == CommandType::Kernel).then_some(command.name),
                is_gated: entry.gates.iter().any(|gate| gate.get() == 0),
            };
            let group = groups.entry(key).or_insert(Group { oldest: entry, count: 0 });
            group.count += 1;
            if command.id < group.oldest.command.id {
                group.oldest = entry;
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_unstable_by_key(|group| group.oldest.command.id);

        let event_ids: FxHashMap<_, _> =
            self.unset_user_events.iter().map(|(&id, gate)| (Rc::as_ptr(gate), id)).collect();
        // For each queue that has been listed, the user events that hold back its later commands.
        let mut behind = FxHashMap::<u64, Vec<u64>>::default();
        let (mut fronts, mut others) = (Vec::new(), Vec::new());
        for Group { oldest, count } in groups {
            let (command, queue) = (&oldest.command, oldest.queue.borrow());
            let own = oldest.gates.iter().filter_map(|gate| event_ids.get(&Rc::as_ptr(gate)));
            let inherited = behind.get(&command.queue);
            let list = if inherited.is_none() { &mut fronts } else { &mut others };
            if list.len() == MOST_GROUPS {
                continue;
            }
            let mut user_events: Vec<_> =
                own.chain(inherited.into_iter().flatten()).copied().collect();
            user_events.sort_unstable();
            user_events.dedup();
            let holds_queue = !queue.fact.out_of_order || command.kind() == CommandType::Barrier;
            let for_later = behind.entry(command.queue).or_default();
            if holds_queue {
                for_later.clone_from(&user_events);
            }
            let name = match command.kind() {
                CommandType::Kernel => self.kernels.name(command.name),
                other => other.name(),
            };
            let follows = if queue.fact.out_of_order { 0 } else { queue.last_end.trace_ns };
            list.push(InFlight {
                name: name.to_owned(),
                device: queue.fact.device,
                queue: command.queue,
                count,
                pending_ns: now.saturating_sub(oldest.call.end),
                at_front_ns: now.saturating_sub(oldest.call.end.max(oldest.ready()).max(follows)),
                user_events,
            });
        }
        fronts.into_iter().chain(others).take(MOST_GROUPS).collect()
    }
}
