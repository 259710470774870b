//! Notices a filter or a window that let nothing through.

use clprof_trace::options::{Domain, Options};
use clprof_trace::record::{Command, CommandType};
use clprof_trace::text::nearest;

pub struct Filters {
    options: Options,
    saw_call: bool,
    saw_launch: bool,
    was_ever_on: bool,
}

impl Filters {
    pub fn new(options: &Options) -> Self {
        let was_ever_on = !options.paused && options.delay.is_none_or(|delay| delay.is_zero());
        Self { options: options.clone(), saw_call: false, saw_launch: false, was_ever_on }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    #[inline]
    pub fn saw_call(&mut self) {
        self.saw_call = true;
    }

    pub fn saw_command(&mut self, command: &Command) {
        self.saw_launch |= command.kind() == CommandType::Kernel;
    }

    pub fn saw_recording(&mut self, on: bool) {
        self.was_ever_on |= on;
    }

    /// What to tell the user, given the names of the kernels that the program made.
    pub fn complaints<'a>(&self, kernels: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
        let options = &self.options;
        if !self.was_ever_on {
            return vec![
                "recording never started: the program ended while paused or within --delay".into(),
            ];
        }
        let mut complaints = Vec::new();
        if options.calls.is_some() && options.records(Domain::Api) && !self.saw_call {
            complaints.push("--calls matched no call that the program made".to_owned());
        }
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
