//! What is known of kernels and command buffers, for the slices of their launches.

use super::Output;
use crate::packets::{Event, Text};
use clprof_format::schema::{Argument, ObjectType, program_name};
use clprof_spool::record::{Command, CommandType, ObjectKey};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::rc::Rc;

/// A kernel's arguments by index.
type Arguments = Rc<BTreeMap<u32, String>>;

/// What a launch needs that may change or go before it ends.
#[derive(Default)]
pub enum Captured {
    #[default]
    Nothing,
    Arguments(Arguments),
    Kernels(String),
}

#[derive(Default)]
pub struct Kernels {
    /// Each name, with its number among the interned strings if it got one.
    names: FxHashMap<u64, (String, Option<u32>)>,
    arguments: FxHashMap<u64, Arguments>,
    /// The runs of each command buffer: a name's index, and how many times in a row.
    buffers: FxHashMap<u64, Vec<(u64, u64)>>,
    /// The program of the last launch, and its name.
    last_program: Option<(u64, String)>,
}

impl Kernels {
    pub fn add_name(&mut self, out: &mut Output, index: u64, name: String) {
        let number = match out.packets.intern(&name) {
            Text::Known(number) => Some(number),
            Text::Inline(_) => None,
        };
        self.names.insert(index, (name, number));
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.names.values().map(|entry| entry.0.as_str())
    }

    pub fn name(&self, index: u64) -> &str {
        self.names.get(&index).map_or("?", |entry| &entry.0)
    }

    pub fn text(&self, index: u64) -> Text<'_> {
        match self.names.get(&index) {
            Some((_, Some(number))) => Text::Known(*number),
            _ => self.name(index).into(),
        }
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
            Some((last, count)) if *last == name => *count += 1,
            _ => runs.push((name, 1)),
        }
    }

    pub fn forget(&mut self, key: ObjectKey) {
        match key.kind() {
            ObjectType::Kernel => drop(self.arguments.remove(&key.id())),
            ObjectType::CommandBuffer => drop(self.buffers.remove(&key.id())),
            _ => {}
        }
    }

    pub fn capture(&self, command: &Command) -> Captured {
        if self.arguments.is_empty() && command.kind() != CommandType::CommandBuffer {
            return Captured::Nothing;
        }
        let run = |&(name, count): &(u64, u64)| match count {
            1 => self.name(name).to_owned(),
            _ => format!("{} x{count}", self.name(name)),
        };
        match command.kind() {
            CommandType::Kernel => {
                self.arguments.get(&command.object).cloned().map(Captured::Arguments)
            }
            CommandType::CommandBuffer => {
                let runs = self.buffers.get(&command.object).into_iter().flatten();
                Some(Captured::Kernels(runs.map(run).collect::<Vec<_>>().join(", ")))
            }
            _ => None,
        }
        .unwrap_or_default()
    }

    /// The slice name that opencl-kernel-profiler gives a launch.
    pub fn clkp_name(&self, command: &Command) -> String {
        let [x, y, z] = command.global;
        format!("{}-{}-{x}.{y}.{z}", program_name(command.program), self.name(command.name))
    }

    /// Adds the arguments of a launch, but for its dispatch number.
    pub fn describe(&mut self, event: &mut Event, command: &Command, captured: &Captured) {
        if command.kind() == CommandType::Kernel {
            event.text(Argument::KernelName, self.text(command.name));
            if command.program != Command::UNKNOWN_PROGRAM {
                self.last_program.take_if(|last| last.0 != command.program);
                let named = || (command.program, program_name(command.program));
                let program = event.intern(&self.last_program.get_or_insert_with(named).1);
                event.text(Argument::Program, program);
            }
            let mut sizes = |keys: [Argument; 3], sizes: [u64; 3]| {
                keys.into_iter().zip(sizes).for_each(|(key, size)| event.number(key, size));
            };
            sizes([Argument::GlobalX, Argument::GlobalY, Argument::GlobalZ], command.global);
            if command.local != [0; 3] {
                sizes([Argument::LocalX, Argument::LocalY, Argument::LocalZ], command.local);
            }

            if command.weight > 1 && command.is(Command::TIMED) {
                event.number(Argument::Weight, command.weight.into());
            }
        }
        match captured {
            Captured::Nothing => {}
            Captured::Kernels(kernels) => event.text(Argument::Kernels, kernels.as_str()),
            Captured::Arguments(arguments) => {
                for (index, value) in arguments.iter() {
                    let key = format!("arg{index}");
                    let key = event.intern(&key);
                    event.text(key, value.as_str());
                }
            }
        }
    }
}
