//! Where the events of a process go: into the trace, or only into its statistics.

use super::stacks::{Label, Stacks, Totals};
use super::summary::Summaries;
use crate::packets::{Definition, Packets};
use clprof_format::schema::{Category, Command, Fact, Notice, ObjectType, Recording};
use clprof_options::Options;
use clprof_spool::record::ObjectKey;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// With `--summary-only`, facts of one name past this many are left out, so that space stays constant.
const MOST_FACTS_IN_SUMMARY: u32 = 2000;
const MOST_NOTICES: usize = 50;

pub struct Output {
    pub packets: Packets,
    /// The statistics that replace events under `--summary-only`.
    pub summaries: Option<Summaries>,
    pub stacks: Stacks,
    /// With `--summary-only` and `--stacks`.
    pub stack_totals: Option<Totals>,
    /// When recording was paused, if it is paused now.
    pub paused_at: Option<u64>,
    /// The notices that are in the trace.
    pub notices: Vec<String>,
    /// With `--summary-only`, how many facts of each name have come.
    facts: FxHashMap<&'static str, u32>,
    /// For each live object, the definition that keeps its facts in the trace. It is empty unless
    /// the trace may be trimmed.
    definitions: FxHashMap<ObjectKey, Rc<Definition>>,
    /// The definition that keeps the latest pause or resume in the trace.
    recording: Option<Rc<Definition>>,
}

impl Output {
    pub fn new(packets: Packets, options: &Options, stacks: Stacks) -> Self {
        Self {
            packets,
            summaries: options.summary_only.then(Summaries::default),
            stacks,
            stack_totals: (options.summary_only && options.takes_sites()).then(Totals::default),
            paused_at: None,
            notices: Vec::new(),
            facts: FxHashMap::default(),
            definitions: FxHashMap::default(),
            recording: None,
        }
    }

    /// Whether single calls, commands and allocations are written.
    #[inline]
    pub fn is_detailed(&self) -> bool {
        self.summaries.is_none()
    }

    /// The `site` of a call or command that is written next. `stack` is 0 for none.
    #[inline(always)]
    pub fn site(&mut self, ns: u64, stack: u16, is_lasting: bool) -> Option<Rc<Label>> {
        if stack == 0 || !(self.is_detailed() || is_lasting) {
            return None;
        }
        self.refer_to_stacks(ns, is_lasting.then_some(stack.into()), true);
        self.stacks.site(&mut self.packets, ns, stack.into())
    }

    /// Sees to it that stacks are in the trace for as long as the event that is written next.
    #[inline]
    pub fn refer_to_stacks(
        &mut self,
        ns: u64,
        stacks: impl IntoIterator<Item = u64>,
        is_lasting: bool,
    ) {
        for stack in stacks {
            match is_lasting {
                true => self.stacks.keep(&mut self.packets, ns, stack),
                false => self.stacks.refer_to(&mut self.packets, ns, stack),
            }
        }
    }

    /// With `--summary-only`, counts a command. `ns` is its duration, if it was timed.
    #[inline]
    pub fn summarise(
        &mut self,
        category: Category,
        command: &Command,
        stack: u16,
        ns: Option<u64>,
    ) {
        if let Some(summaries) = &mut self.summaries {
            summaries.add_command(category, command, ns);
        }
        if let Some(totals) = &mut self.stack_totals {
            totals.add_command(stack, command, ns);
        }
    }

    /// With `--summary-only`, begins a snapshot with the statistics.
    pub fn write_summaries(&mut self, now: u64) {
        let Some(summaries) = &mut self.summaries else { return };
        self.stacks.catch_up(&mut self.packets, now);
        self.stacks.begin_snapshot();
        summaries.write(&mut self.packets, now);
        self.stack_totals
            .as_ref()
            .inspect(|totals| totals.write(&mut self.packets, &mut self.stacks, now));
    }

    /// Writes a fact that is never trimmed. Returns `false` if a summary had no room for it.
    pub fn lasting_fact<F: Fact>(&mut self, ns: u64, fact: &F) -> bool {
        if !self.is_detailed() {
            let count = self.facts.entry(F::NAME).or_default();
            if *count == MOST_FACTS_IN_SUMMARY {
                return false;
            }
            *count += 1;
        }
        self.packets.lasting_fact(ns, fact);
        true
    }

    /// Writes a fact that stays as long as `owner`, or any event from its lifetime, does.
    pub fn fact_about(&mut self, owner: Option<ObjectKey>, ns: u64, fact: &impl Fact) {
        match owner.filter(|_| self.is_detailed()) {
            Some(owner) => self.define(owner, |packets| packets.lasting_fact(ns, fact)),
            None => _ = self.lasting_fact(ns, fact),
        }
    }

    /// As [`fact_about`](Self::fact_about), for the lasting events that `write` writes.
    pub fn define(&mut self, owner: ObjectKey, write: impl FnOnce(&mut Packets)) {
        match self.definition_of(owner).or_else(|| self.packets.new_definition()) {
            Some(definition) => {
                self.packets.define(&definition, write);
                self.definitions.insert(owner, definition);
            }
            None => write(&mut self.packets),
        }
    }

    /// The definition of `owner`. While it is held, the facts about `owner` stay in the trace.
    #[inline]
    pub fn definition_of(&self, owner: ObjectKey) -> Option<Rc<Definition>> {
        if self.definitions.is_empty() { None } else { self.definitions.get(&owner).cloned() }
    }

    /// Notes that an object was freed, so that its facts may be trimmed.
    #[inline]
    pub fn forget(&mut self, owner: ObjectKey) {
        if !self.definitions.is_empty() {
            self.definitions.remove(&owner);
        }
        if let (Some(summaries), ObjectType::Program) = (&mut self.summaries, owner.kind()) {
            summaries.forget_program(owner.id());
        }
    }

    /// Recording was resumed or paused.
    pub fn set_recording(&mut self, ns: u64, on: bool) {
        self.paused_at = (!on).then_some(ns);
        self.recording = self.is_detailed().then(|| self.packets.new_definition()).flatten();
        let fact = &Recording { on };
        if let Some(definition) = &self.recording {
            self.packets.define(definition, |packets| packets.lasting_fact(ns, fact));
        } else if !self.lasting_fact(ns, fact) {
            self.notice(
                ns,
                format!(
                    "--summary-only keeps the first {} pauses, so the time spent paused is too low",
                    MOST_FACTS_IN_SUMMARY / 2
                ),
            );
        }
    }

    /// Puts something that the user should know in the trace, once.
    pub fn notice(&mut self, ns: u64, message: String) {
        if self.notices.len() < MOST_NOTICES && !self.notices.contains(&message) {
            self.packets.lasting_fact(ns, &Notice { message: message.clone() });
            self.notices.push(message);
        }
    }
}
