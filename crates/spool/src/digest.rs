//! What a writer that joins late must be told: the records of the past that still matter.
//!
//! A record about an object is forgotten with the object. So a digest grows with what the program
//! holds, and not with how long it has run.

use crate::Frame;
use crate::record::{Changed, Created, Note, ObjectKey, ProgramContent, Record};
use clprof_format::schema::ObjectType;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A thread's ranges beyond this depth are only counted. The writer leaves them out too.
const DEEPEST_RANGE: usize = 64;
/// A writer hears of at most this many of those, so that it can ignore their ends.
const MOST_TOO_DEEP: usize = 1 << 16;
const MOST_NOTICES: usize = 50;

/// A note as it was in its ring.
type Words = Vec<u64>;

/// A record of a digest.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct KeptRecord {
    pub ring: usize,
    pub kind: u8,
    pub words: Words,
}

#[derive(Debug, Default)]
pub(crate) struct Digest {
    /// The thread that owns each ring.
    threads: BTreeMap<usize, Thread>,
    /// The notes that hold for as long as the process lives, in their order.
    lasting: Vec<Words>,
    known_stacks: FxHashSet<u32>,
    notices: Vec<String>,
    objects: FxHashMap<ObjectKey, Object>,
    objects_created: u64,
    /// The notes about each object, including those whose creation the layer did not see.
    facts: FxHashMap<ObjectKey, Facts>,
    /// With `--call-args`, the arguments of each kernel.
    arguments: FxHashMap<u64, BTreeMap<u32, String>>,
    /// The names of the kernels in each command buffer.
    command_buffers: FxHashMap<u64, Vec<u64>>,
    /// The open ranges that belong to no thread.
    ranges: BTreeMap<u64, Words>,
    is_paused: bool,
    lost_records: u64,
}

#[derive(Debug, Default)]
struct Thread {
    introduction: Words,
    ranges: Vec<Words>,
    ranges_too_deep: usize,
}

#[derive(Debug)]
struct Object {
    created: Created,
    /// How many objects were made before it. A writer must hear of a parent before its child.
    order: u64,
    is_released: bool,
}

#[derive(Debug, Default)]
struct Facts {
    notes: BTreeMap<Subject, Words>,
    /// The programs that this one was linked from or compiled with. Their sources stay as long as its own.
    inputs: Vec<ObjectKey>,
    /// How many programs have this one among their inputs.
    users: usize,
    is_freed: bool,
}

/// What a note says of its object. A later note replaces one of the same subject, and a writer gets
/// them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Queue,
    /// The status that a user event was set to.
    Status,
    /// A program's source or IL, or its binary for the device at this index.
    Content(u32),
    BuildOptions,
    Inputs,
    Name,
    Variant(u64),
    Resources {
        variant: Option<u64>,
        device: u64,
    },
}

fn program_key(id: u64) -> ObjectKey {
    ObjectKey::new(ObjectType::Program, id)
}

impl Digest {
    #[inline]
    pub fn add(&mut self, frame: &Frame) {
        let understood = match frame.kind {
            Created::KIND => Created::split(frame.words).map(|(created, _)| self.create(created)),
            Changed::KIND => Changed::split(frame.words).map(|(changed, _)| self.change(changed)),
            Note::KIND => Note::from_words(frame.words).map(|note| self.add_note(frame, note)),
            _ => Some(()),
        };
        self.lost_records += u64::from(understood.is_none());
    }

    pub fn add_lost(&mut self, records: u64) {
        self.lost_records += records;
    }

    fn create(&mut self, &created: &Created) {
        self.objects_created += 1;
        let object = Object { created, order: self.objects_created, is_released: false };
        self.objects.insert(created.key, object);
    }

    fn change(&mut self, &Changed { key, change }: &Changed) {
        if change != Changed::FREED {
            if let Some(object) = self.objects.get_mut(&key) {
                object.is_released = change == Changed::RELEASED;
            }
            return;
        }
        self.objects.remove(&key);
        match key.kind() {
            ObjectType::Kernel => drop(self.arguments.remove(&key.id())),
            ObjectType::CommandBuffer => drop(self.command_buffers.remove(&key.id())),
            _ => {}
        }
        if let Some(facts) = self.facts.get_mut(&key) {
            facts.is_freed = true;
            self.forget_if_unused(key);
        }
    }

    /// Forgets the facts of a freed object that no program uses, and then those of its inputs.
    fn forget_if_unused(&mut self, key: ObjectKey) {
        let mut candidates = vec![key];
        while let Some(key) = candidates.pop() {
            if self.facts.get(&key).is_some_and(|facts| facts.is_freed && facts.users == 0) {
                let inputs = self.facts.remove(&key).unwrap_or_default().inputs;
                inputs.iter().for_each(|input| self.facts.entry(*input).or_default().users -= 1);
                candidates.extend(inputs);
            }
        }
    }

    #[inline(never)]
    fn add_note(&mut self, frame: &Frame, note: Note) {
        let words = || frame.words.to_vec();
        match note {
            Note::Thread { .. } => {
                self.threads
                    .insert(frame.ring, Thread { introduction: words(), ..Thread::default() });
            }
            Note::Device(_) | Note::KernelName { .. } | Note::CounterSetup(_) => {
                self.lasting.push(words());
            }
            Note::Stack { stack, new_locations, .. } => {
                let is_news = self.known_stacks.insert(stack) || !new_locations.is_empty();
                self.lasting.extend(is_news.then(words));
            }
            Note::Notice(message)
                if self.notices.len() < MOST_NOTICES && !self.notices.contains(&message) =>
            {
                self.notices.push(message);
            }
            Note::Recording(on) => self.is_paused = !on,

            Note::Queue(queue) => {
                self.set(ObjectKey::new(ObjectType::Queue, queue.queue), Subject::Queue, words());
            }
            Note::Name(name) => {
                let key = ObjectKey::new(name.r#type, name.id);
                if self.objects.contains_key(&key) || self.facts.contains_key(&key) {
                    self.set(key, Subject::Name, words());
                }
            }
            Note::UserEvent { event, .. } => {
                let key = ObjectKey::new(ObjectType::Event, event);
                if self.objects.contains_key(&key) {
                    self.set(key, Subject::Status, words());
                }
            }

            Note::Program { program, content, bytes, .. } => {
                self.add_program_part(program, content, bytes);
            }
            Note::ProgramInputs(fact) => {
                self.set(program_key(fact.program), Subject::Inputs, words());
                // Only older programs are held, which rules out a cycle.
                let older = fact.inputs.iter().filter(|&&input| input < fact.program);
                self.set_inputs(program_key(fact.program), older.map(|&id| program_key(id)));
            }
            Note::Variant(variant) => {
                let program = variant.program.map_or(ObjectKey::NONE, program_key);
                self.set(program, Subject::Variant(variant.variant), words());
            }
            Note::KernelResources(kernel) => {
                let program = kernel.program.map_or(ObjectKey::NONE, |id| program_key(id.0));
                let subject = Subject::Resources { variant: kernel.variant, device: kernel.device };
                self.set(program, subject, words());
            }
            Note::KernelArgument { kernel, index, value } => {
                self.arguments.entry(kernel).or_default().insert(index, value);
            }
            Note::KernelCloned { from, to } => {
                self.arguments.insert(to, self.arguments.get(&from).cloned().unwrap_or_default());
            }
            Note::BufferedLaunch { buffer, name } => {
                self.command_buffers.entry(buffer).or_default().push(name);
            }
            Note::BufferCloned { from, to } => {
                let names = self.command_buffers.get(&from).cloned().unwrap_or_default();
                self.command_buffers.insert(to, names);
            }

            Note::RangeBegin { range, nested: false, .. } => {
                drop(self.ranges.insert(range, words()))
            }
            Note::RangeEnd(Some(range)) => drop(self.ranges.remove(&range)),
            Note::RangeBegin { .. } => match self.threads.get_mut(&frame.ring) {
                Some(thread) if thread.ranges.len() < DEEPEST_RANGE => thread.ranges.push(words()),
                Some(thread) => thread.ranges_too_deep += 1,
                None => {}
            },
            Note::RangeEnd(None) => match self.threads.get_mut(&frame.ring) {
                Some(thread) if thread.ranges_too_deep > 0 => thread.ranges_too_deep -= 1,
                Some(thread) => drop(thread.ranges.pop()),
                None => {}
            },

            // The other notes tell of one moment, and no later record depends on them.
            _ => {}
        }
    }

    fn set(&mut self, key: ObjectKey, subject: Subject, note: Words) {
        self.facts.entry(key).or_default().notes.insert(subject, note);
    }

    fn add_program_part(&mut self, program: u64, content: ProgramContent, bytes: Vec<u8>) {
        let key = program_key(program);
        let subject = match content {
            ProgramContent::Source | ProgramContent::Il => Subject::Content(0),
            ProgramContent::Binary(index) => Subject::Content(index),
            ProgramContent::Options(_) => Subject::BuildOptions,
        };
        let notes = &mut self.facts.entry(key).or_default().notes;
        if subject == Subject::BuildOptions && notes.contains_key(&subject) {
            // A driver refuses to build a program again while it has kernels.
            if self.objects.values().any(|object| object.created.parent == key) {
                return;
            }
            notes.retain(|subject, _| *subject <= Subject::Name);
        }
        notes.insert(subject, Note::Program { program, content, bytes, dump: None }.to_words());
    }

    fn set_inputs(&mut self, program: ObjectKey, inputs: impl Iterator<Item = ObjectKey>) {
        let inputs: Vec<_> = inputs.filter(|input| self.facts.contains_key(input)).collect();
        inputs.iter().for_each(|input| self.facts.entry(*input).or_default().users += 1);
        for former in std::mem::replace(&mut self.facts.entry(program).or_default().inputs, inputs)
        {
            self.facts.entry(former).or_default().users -= 1;
            self.forget_if_unused(former);
        }
    }

    /// The records that bring a new writer up to date.
    pub fn records(&self) -> Vec<KeptRecord> {
        // A record that belongs to no thread goes out as the first thread's.
        let first_ring = self.threads.keys().next().copied().unwrap_or(0);
        let kept =
            |ring, words: &Words| KeptRecord { ring, kind: Note::KIND, words: words.clone() };
        let note = |note: Note| kept(first_ring, &note.to_words());
        let mut records = Vec::new();
        records.extend(self.threads.iter().map(|(&ring, it)| kept(ring, &it.introduction)));
        records.extend(self.lasting.iter().map(|words| kept(first_ring, words)));
        records.extend(self.records_of_objects(first_ring));
        let facts: BTreeMap<_, _> = self.facts.iter().collect();
        let facts = facts.values().flat_map(|facts| facts.notes.values());
        records.extend(facts.map(|words| kept(first_ring, words)));
        records.extend(self.notes_of_kernels().map(note));
        for (&ring, thread) in &self.threads {
            let too_deep = thread.ranges.last().into_iter().cycle();
            let too_deep = too_deep.take(thread.ranges_too_deep.min(MOST_TOO_DEEP));
            records.extend(thread.ranges.iter().chain(too_deep).map(|words| kept(ring, words)));
        }
        records.extend(self.ranges.values().map(|words| kept(first_ring, words)));
        let lost = (self.lost_records > 0).then(|| {
            let lost = self.lost_records;
            format!("{lost} records were lost on standby, so objects and names may be wrong")
        });
        records.extend(self.notices.iter().cloned().chain(lost).map(Note::Notice).map(note));
        records.extend(self.is_paused.then_some(Note::Recording(false)).map(note));
        records
    }

    fn records_of_objects(&self, ring: usize) -> impl Iterator<Item = KeptRecord> {
        let mut objects: Vec<_> = self.objects.values().collect();
        objects.sort_unstable_by_key(|object| object.order);
        objects.into_iter().flat_map(move |&Object { created, is_released, .. }| {
            let created = Created { flags: created.flags | Created::EARLIER, ..created };
            let released = Changed { key: created.key, change: Changed::RELEASED };
            let record = |kind, words: &[u64]| KeptRecord { ring, kind, words: words.to_vec() };
            let released = is_released.then(|| record(Changed::KIND, released.words()));
            std::iter::once(record(Created::KIND, created.words())).chain(released)
        })
    }

    fn notes_of_kernels(&self) -> impl Iterator<Item = Note> {
        let arguments = self.arguments.iter().flat_map(|(&kernel, arguments)| {
            let note = move |(&index, value): (&u32, &String)| Note::KernelArgument {
                kernel,
                index,
                value: value.clone(),
            };
            arguments.iter().map(note)
        });
        let launches = self.command_buffers.iter().flat_map(|(&buffer, names)| {
            names.iter().map(move |&name| Note::BufferedLaunch { buffer, name })
        });
        arguments.chain(launches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clprof_api::Function;
    use clprof_format::schema::{ProgramInputs, Variant};

    impl Digest {
        fn note(&mut self, note: Note) {
            self.add(&Frame { ring: 0, kind: Note::KIND, time: 0, words: &note.to_words() });
        }

        fn make(&mut self, key: ObjectKey, parent: ObjectKey) {
            let context = ObjectKey::NONE;
            self.create(&Created {
                key,
                parent,
                context,
                bytes: 0,
                address: 0,
                stack: 0,
                flags: 0,
            });
        }

        fn free(&mut self, key: ObjectKey) {
            self.change(&Changed { key, change: Changed::FREED });
        }

        fn part(&mut self, program: u64, content: ProgramContent, text: &str) {
            self.note(Note::Program { program, content, bytes: text.into(), dump: None });
        }

        /// The texts of programs and ranges, and the ids of variants, that a writer would get.
        fn texts(&self) -> Vec<String> {
            let notes = self.records().into_iter().filter(|record| record.kind == Note::KIND);
            let text = |record: KeptRecord| match Note::from_words(&record.words).unwrap() {
                Note::Program { bytes, .. } => String::from_utf8(bytes).ok(),
                Note::RangeBegin { name, .. } => Some(name),
                Note::Variant(variant) => Some(variant.variant.to_string()),
                _ => None,
            };
            notes.filter_map(text).collect()
        }
    }

    #[test]
    fn a_source_stays_until_the_last_program_that_was_linked_from_it_goes() {
        let mut digest = Digest::default();
        digest.part(0, ProgramContent::Source, "library");
        for (program, input) in [(1, 0), (2, 0), (3, 2)] {
            digest.note(Note::ProgramInputs(ProgramInputs { program, inputs: vec![input, input] }));
        }
        [0, 1, 2].into_iter().for_each(|id| digest.free(program_key(id)));
        assert_eq!(digest.texts(), ["library"]);
        digest.free(program_key(3));
        assert!(digest.facts.is_empty());
    }

    #[test]
    fn a_new_build_replaces_the_last_unless_the_driver_must_refuse_it() {
        let (mut digest, kernel) = (Digest::default(), ObjectKey::new(ObjectType::Kernel, 0));
        let options = ProgramContent::Options(Function::of_row("clBuildProgram"));
        digest.part(0, ProgramContent::Source, "source");
        for variant in 0..3 {
            digest.free(kernel);
            digest.part(0, options, &format!("-DN={variant}"));
            digest.make(kernel, program_key(0));
            digest.note(Note::Variant(Variant { variant, program: Some(0), ..Variant::default() }));
        }
        digest.part(0, options, "refused");
        assert_eq!(digest.texts(), ["source", "-DN=2", "2"]);
    }

    #[test]
    fn pushes_without_pops_take_bounded_space_and_can_still_be_popped() {
        let mut digest = Digest::default();
        digest.note(Note::Thread { tid: 1, name: String::new() });
        for range in 0..1000 {
            digest.note(Note::RangeBegin { range, name: range.to_string(), nested: true });
        }
        assert_eq!((digest.threads[&0].ranges.len(), digest.texts().len()), (DEEPEST_RANGE, 1000));
        (0..998).for_each(|_| digest.note(Note::RangeEnd(None)));
        assert_eq!(digest.texts(), ["0", "1"]);
        digest.note(Note::Thread { tid: 2, name: String::new() });
        assert!(digest.texts().is_empty());
    }
}
