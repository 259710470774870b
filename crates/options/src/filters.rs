//! Applies the filters on calls and kernels, and reports filters that matched nothing.

use crate::{Attribute, Domain, Options};
use clprof_api::Function;
use clprof_text::{demangle, nearest};
use regex_lite::Regex;

/// What a program has done, whether or not the filters let it through.
#[derive(Debug)]
pub struct Seen {
    /// For each function, whether the program called it.
    called: [bool; Function::COUNT],
    has_recorded_launch: bool,
    /// Whether recording was resumed, or a command was recorded.
    has_resumed: bool,
}

impl Default for Seen {
    fn default() -> Self {
        Self { called: [false; _], has_recorded_launch: false, has_resumed: false }
    }
}

impl Seen {
    /// The program called the function of this index.
    #[inline]
    pub fn call(&mut self, function: usize) {
        if let Some(called) = self.called.get_mut(function) {
            *called = true;
        }
    }

    /// A command was recorded.
    #[inline]
    pub fn command(&mut self, is_launch: bool) {
        self.has_resumed = true;
        self.has_recorded_launch |= is_launch;
    }

    /// Recording was resumed or paused.
    pub fn recording(&mut self, on: bool) {
        self.has_resumed |= on;
    }

    /// The warning for a list of functions of which the program called none.
    fn uncalled(&self, flag: &str, list: &[Function]) -> Option<String> {
        let was_called = |function: &Function| self.called[function.index()];
        let first = list.first().filter(|_| !list.iter().any(was_called))?.name();
        let made = Function::all().filter(was_called).map(Function::name);
        // Related names are preferred, because by edit distance alone any name of the same length
        // would be nearer than a prefix of this one.
        let is_related = |name: &&str| first.starts_with(name) || name.starts_with(first);
        let (related, others): (Vec<_>, Vec<_>) = made.partition(is_related);
        let names = nearest(first, if related.is_empty() { others } else { related }).join(", ");
        Some(format!("--{flag} matched no call that the program made; the nearest: {names}"))
    }
}

/// Whether a regex matches a kernel's name as the program gave it, or as a report prints it.
fn matches(regex: &Regex, name: &str) -> bool {
    regex.is_match(name) || regex.is_match(&demangle(name))
}

impl Options {
    /// Whether this part of the trace is wanted.
    #[inline]
    pub fn records(&self, domain: Domain) -> bool {
        self.domains.contains(&domain)
    }

    /// Whether calls of this function are wanted.
    pub fn records_call(&self, function: Function) -> bool {
        self.records(Domain::Api)
            && self.calls.as_ref().is_none_or(|calls| calls.contains(&function))
            && !self.exclude_calls.as_ref().is_some_and(|calls| calls.contains(&function))
    }

    /// Whether launches of this kernel are wanted.
    pub fn records_kernel(&self, name: &str) -> bool {
        self.records(Domain::Kernels)
            && self.kernels.as_ref().is_none_or(|regex| matches(regex, name))
            && !self.exclude_kernels.as_ref().is_some_and(|regex| matches(regex, name))
    }

    /// The warnings about filters that matched nothing in a process. `kernels` are the names of the
    /// kernels that it created.
    pub fn unmatched_filters<'a>(
        &self,
        seen: &Seen,
        kernels: impl Iterator<Item = &'a str> + Clone,
    ) -> Vec<String> {
        let began_paused = self.paused || self.delay.is_some_and(|delay| !delay.is_zero());
        if began_paused && !seen.has_resumed {
            return vec![
                "recording never started: the program ended while paused or within --delay".into(),
            ];
        }
        let lists = [("calls", &self.calls), ("exclude-calls", &self.exclude_calls)];
        let lists = lists.into_iter().filter(|_| self.records(Domain::Api));
        let mut messages: Vec<_> =
            lists.filter_map(|(flag, list)| seen.uncalled(flag, list.as_ref()?)).collect();
        if self.records(Domain::Kernels) && kernels.clone().next().is_some() {
            messages.extend(self.unmatched_kernel_filters(seen, kernels));
        }
        messages
    }

    fn unmatched_kernel_filters<'a>(
        &self,
        seen: &Seen,
        kernels: impl Iterator<Item = &'a str> + Clone,
    ) -> Vec<String> {
        let unmatched = |(flag, regex): (&str, &Option<Regex>)| {
            let regex =
                regex.as_ref().filter(|regex| !kernels.clone().any(|name| matches(regex, name)))?;
            let names = nearest(regex.as_str(), kernels.clone()).join(", ");
            Some(format!("--{flag} '{regex}' matched no kernel; the nearest: {names}"))
        };
        let regexes = [("kernels", &self.kernels), ("exclude-kernels", &self.exclude_kernels)];
        let mut messages: Vec<_> = regexes.into_iter().filter_map(unmatched).collect();
        let given =
            self.given().map(|(spec, _)| spec).filter(|spec| spec.has(Attribute::FiltersLaunches));
        let flags: Vec<_> = given.map(|spec| format!("--{}", spec.name())).collect();
        if !seen.has_recorded_launch && messages.is_empty() && !flags.is_empty() {
            messages.push(format!("no launch matched {}", flags.join(" and ")));
        }
        messages
    }
}
