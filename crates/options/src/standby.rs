//! The options of a process on standby. Some hold for its whole life, and each attacher chooses the rest.

use crate::{Attribute, Backend, Options, Spec};
use std::ffi::OsStr;

impl Spec {
    /// Whether the option can be chosen anew for each attachment.
    pub fn is_chosen_at_attach(&self) -> bool {
        self.has(Attribute::AtAttach)
    }

    /// Whether only an attacher can act on the option, because it shapes the file that it writes.
    pub fn is_only_for_attacher(&self) -> bool {
        self.is_chosen_at_attach() && (self.is_path() || self.has(Attribute::WholeTrace))
    }
}

impl Options {
    /// Only the options that hold for the whole life of a process on standby.
    pub fn fixed_on_standby(&self) -> Self {
        self.only(|spec| !spec.is_chosen_at_attach())
    }

    /// Only the options that can be chosen for each attachment.
    pub fn chosen_at_attach(&self) -> Self {
        self.only(Spec::is_chosen_at_attach)
    }

    /// The options of one attachment to a process that was started with these. The attacher's replace
    /// those of the start, where it may choose them.
    pub fn with_attachers(&self, attachers: &Self) -> Self {
        let mut options = self.only(|spec| !spec.is_only_for_attacher());
        options.take(attachers, Spec::is_chosen_at_attach);
        options
    }

    fn only(&self, is_kept: impl Fn(&Spec) -> bool) -> Self {
        let mut options = Self::default();
        options.take(self, is_kept);
        options
    }

    fn take(&mut self, from: &Self, is_taken: impl Fn(&Spec) -> bool) {
        for (spec, value) in from.given().filter(|(spec, _)| is_taken(spec)) {
            // This cannot fail, because the same text has been parsed before.
            let _ = self.set(spec, value);
        }
    }

    /// Why the option of this name cannot be given to a program on standby, if it cannot.
    pub fn why_not_on_standby(name: &str) -> Option<&'static str> {
        match name {
            "backend" => Some("an attacher writes a file"),
            "counters" => Some("counters would slow the program down all the time"),
            "fail-on-leak" => Some("no trace need reach the program's exit; use --leaks"),
            "inspect" => Some("it follows a whole run; use --capture and 'clprof inspect'"),
            "delay" | "duration" | "period" => {
                Some("the attacher decides when to record, as with 'clprof attach --duration'")
            }
            _ => None,
        }
    }

    /// Unsets the options that cannot be combined with `--standby`, and returns an error for each.
    pub(crate) fn remove_conflicts_with_standby(&mut self) -> Vec<String> {
        let is_on = |(spec, value): &(&Spec, &OsStr)| match spec.value {
            "" => crate::switch(value) == Ok(true),
            _ if spec.name() == "backend" => self.backend != Backend::File,
            _ => !value.is_empty() && *value != "off",
        };
        let names = Vec::from_iter(self.given().filter(is_on).map(|(spec, _)| spec.name()));
        let remove = |name: String| {
            let why = Self::why_not_on_standby(&name)?;
            self.unset(&name);
            Some(format!("--{name} does not go with --standby: {why}"))
        };
        names.into_iter().filter_map(remove).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(list: &[&str]) -> Options {
        Options::from_recorded(&Vec::from_iter(list.iter().map(|&entry| entry.to_owned()))).unwrap()
    }

    #[test]
    fn an_attacher_replaces_the_filters_of_the_start_but_not_its_features() {
        let start = options(&["max-size=1M", "kernels=a", "sample=4", "leaks=1"]);
        let both = start.with_attachers(&options(&["kernels=b", "call-args=1", "compress=1"]));
        assert_eq!(both.recorded(), ["compress=1", "kernels=b", "sample=4", "leaks=1"]);
        assert_eq!(start.fixed_on_standby().recorded(), ["leaks=1"]);
    }
}
