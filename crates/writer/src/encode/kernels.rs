//! What is known of kernels and command buffers, for the slices of their launches.

use clprof_format::schema::ObjectType;
use clprof_spool::record::{Command, CommandType, ObjectKey};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::rc::Rc;

/// A kernel's arguments by index.
type Arguments = Rc<BTreeMap<u32, String>>;

/// A copy of what a launch's event needs from its kernel or command buffer. It is taken at the
/// enqueue, because the program may change or release the object before the launch ends.
#[derive(Default)]
pub enum Snapshot {
    #[default]
    Nothing,
    /// With `--call-args`, a kernel's arguments.
    Arguments(Arguments),
    /// A command buffer's kernels.
    Kernels(String),
}

impl Snapshot {
    pub fn arguments(&self) -> Option<&BTreeMap<u32, String>> {
        if let Self::Arguments(arguments) = self { Some(arguments) } else { None }
    }
}

#[derive(Default)]
pub struct Kernels {
    /// The kernels' names, by the index that the layer gave each.
    names: FxHashMap<u64, String>,
    arguments: FxHashMap<u64, Arguments>,
    /// The launches in each command buffer.
    buffers: FxHashMap<u64, Vec<Run>>,
}

/// Launches of one kernel that follow each other.
#[derive(Clone)]
struct Run {
    /// The index of the kernel's name.
    name: u64,
    count: u64,
}

impl Kernels {
    pub fn add_name(&mut self, index: u64, name: String) {
        self.names.insert(index, name);
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.names.values().map(String::as_str)
    }

    pub fn has_name(&self, index: u64) -> bool {
        self.names.contains_key(&index)
    }

    pub fn name(&self, index: u64) -> &str {
        self.names.get(&index).map_or("?", String::as_str)
    }

    pub fn set_argument(&mut self, kernel: u64, index: u32, value: String) {
        Rc::make_mut(self.arguments.entry(kernel).or_default()).insert(index, value);
    }

    pub fn clone_arguments(&mut self, from: u64, to: u64) {
        if let Some(arguments) = self.arguments.get(&from).cloned() {
            self.arguments.insert(to, arguments);
        }
    }

    pub fn add_to_buffer(&mut self, buffer: u64, name: u64) {
        let runs = self.buffers.entry(buffer).or_default();
        match runs.last_mut() {
            Some(run) if run.name == name => run.count += 1,
            _ => runs.push(Run { name, count: 1 }),
        }
    }

    pub fn clone_buffer(&mut self, from: u64, to: u64) {
        if let Some(runs) = self.buffers.get(&from).cloned() {
            self.buffers.insert(to, runs);
        }
    }

    pub fn forget(&mut self, key: ObjectKey) {
        match key.kind() {
            ObjectType::Kernel => drop(self.arguments.remove(&key.id())),
            ObjectType::CommandBuffer => drop(self.buffers.remove(&key.id())),
            _ => {}
        }
    }

    #[inline]
    pub fn snapshot(&self, command: &Command) -> Snapshot {
        if self.arguments.is_empty() && command.kind() != CommandType::CommandBuffer {
            return Snapshot::Nothing;
        }
        self.take_snapshot(command)
    }

    #[inline(never)]
    fn take_snapshot(&self, command: &Command) -> Snapshot {
        let run = |&Run { name, count }: &Run| match count {
            1 => self.name(name).to_owned(),
            _ => format!("{} x{count}", self.name(name)),
        };
        match command.kind() {
            CommandType::Kernel => {
                self.arguments.get(&command.object).cloned().map(Snapshot::Arguments)
            }
            CommandType::CommandBuffer => {
                let runs = self.buffers.get(&command.object).into_iter().flatten();
                Some(Snapshot::Kernels(runs.map(run).collect::<Vec<_>>().join(", ")))
            }
            _ => None,
        }
        .unwrap_or_default()
    }
}
