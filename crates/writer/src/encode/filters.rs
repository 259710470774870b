//! Notices a filter or a window that let nothing through.

use clprof_api::Function;
use clprof_options::{Domain, Options};
use clprof_spool::record::{Command, CommandType};
use clprof_text::nearest;

pub struct Filters {
    options: Options,
    /// For each function, whether the program called it.
    called: [bool; Function::COUNT],
    saw_launch: bool,
    was_ever_on: bool,
}

impl Filters {
    pub fn new(options: &Options) -> Self {
        let was_ever_on = !options.paused && options.delay.is_none_or(|delay| delay.is_zero());
        Self { options: options.clone(), called: [false; _], saw_launch: false, was_ever_on }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    #[inline]
    pub fn saw_call(&mut self, function: usize) {
        if let Some(called) = self.called.get_mut(function) {
            *called = true;
        }
    }

    pub fn saw_command(&mut self, command: &Command) {
        self.was_ever_on = true;
        self.saw_launch |= command.kind() == CommandType::Kernel;
    }

    pub fn saw_recording(&mut self, on: bool) {
        self.was_ever_on |= on;
    }

    /// What to say of a list of functions if the program called none of them.
    fn uncalled(&self, flag: &str, list: &[Function]) -> Option<String> {
        let was_called = |function: &Function| self.called[function.index()];
        let first = list.first().filter(|_| !list.iter().any(was_called))?;
        let made = Function::all().filter(was_called).map(Function::name);
        // Likeness alone would put a name of the same length before the start of this one.
        let is_related =
            |name: &&str| first.name().starts_with(name) || name.starts_with(first.name());
        let (related, others): (Vec<_>, Vec<_>) = made.partition(is_related);
        let names =
            nearest(first.name(), if related.is_empty() { others } else { related }).join(", ");
        Some(format!("--{flag} matched no call that the program made; the nearest: {names}"))
    }

    /// What to tell the user, given the names of the kernels that the program made.
    pub fn complaints<'a>(&self, kernels: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
        let options = &self.options;
        if !self.was_ever_on {
            return vec![
                "recording never started: the program ended while paused or within --delay".into(),
            ];
        }
        let lists = [("calls", &options.calls), ("exclude-calls", &options.exclude_calls)];
        let lists = lists.into_iter().filter(|_| options.records(Domain::Api));
        let mut complaints: Vec<_> =
            lists.filter_map(|(flag, list)| self.uncalled(flag, list.as_ref()?)).collect();
        if !options.records(Domain::Kernels) || kernels.clone().next().is_none() {
            return complaints;
        }
        let before = complaints.len();
        for (flag, regex) in
            [("kernels", &options.kernels), ("exclude-kernels", &options.exclude_kernels)]
        {
            if let Some(regex) =
                regex.as_ref().filter(|r| !kernels.clone().any(|name| r.is_match(name)))
            {
                let names = nearest(regex.as_str(), kernels.clone()).join(", ");
                complaints
                    .push(format!("--{flag} '{regex}' matched no kernel; the nearest: {names}"));
            }
        }
        if !self.saw_launch && complaints.len() == before {
            let given = [
                ("--kernels", options.kernels.is_some()),
                ("--exclude-kernels", options.exclude_kernels.is_some()),
                ("--dispatches", options.dispatches.is_some()),
            ];
            let flags: Vec<_> = given.iter().filter(|flag| flag.1).map(|flag| flag.0).collect();
            if !flags.is_empty() {
                complaints.push(format!("no launch matched {}", flags.join(" and ")));
            }
        }
        complaints
    }
}
