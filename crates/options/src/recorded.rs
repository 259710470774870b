//! The options as a trace records them: `name=value` for each one that was set.
//!
//! Under `clprof run` the writer reads a process's options back from that list. So the layer, the
//! writer and the trace's own description cannot disagree.

use crate::{Attribute, OPTIONS, Options, Spec};
use std::ffi::OsStr;

impl Options {
    /// The list for the trace. Paths are left out: they may be private, and no writer needs one.
    pub fn recorded(&self) -> Vec<String> {
        let given = self.given().filter(|(spec, _)| !spec.is_path());
        given.map(|(spec, value)| format!("{}={}", spec.name(), value.display())).collect()
    }

    /// The options that gave this list, or what is wrong with it.
    pub fn from_recorded(list: &[String]) -> Result<Self, String> {
        let mut options = Self::default();
        for entry in list {
            let found =
                entry.split_once('=').and_then(|(name, value)| Some((Spec::named(name)?, value)));
            let (spec, value) = found.ok_or_else(|| format!("unknown option {entry}"))?;
            options
                .set(spec, value.as_ref())
                .map_err(|why| format!("bad option {entry}: {why}"))?;
        }
        Ok(options)
    }

    /// Replaces the options that shape the whole trace with those of the run that this process
    /// joins. Returns a notice for each one that the process had set differently.
    pub fn follow_run(&mut self, run: &Self) -> Vec<String> {
        let mut notices = Vec::new();
        for spec in OPTIONS.iter().filter(|spec| spec.has(Attribute::WholeTrace)) {
            let name = spec.name();
            let (own, of_run) = (self.given.0.get(&name), run.given.0.get(&name));
            if own.is_some() && own != of_run {
                notices.push(format!(
                    "{} is ignored inside 'clprof run', whose --{name} holds for the whole trace",
                    spec.variable()
                ));
            }
            match of_run {
                // This cannot fail, because the run has already parsed the same text.
                Some(value) => drop(self.set(spec, value)),
                None => self.unset(&name),
            }
        }
        notices
    }

    /// Gives the option of this name its default again.
    pub(crate) fn unset(&mut self, name: &str) {
        Spec::named(name).map(|spec| self.set(spec, OsStr::new("")));
        self.given.0.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(list: &[&str]) -> Options {
        Options::from_recorded(&Vec::from_iter(list.iter().map(|&entry| entry.to_owned()))).unwrap()
    }

    #[test]
    fn a_run_decides_the_shape_of_the_trace_and_a_process_its_filters() {
        let mut process = options(&["summary-only=1", "kernels=a=b", "dump-programs=/private"]);
        let notices = process.follow_run(&options(&["max-size=1M", "kernels=other"]));
        assert_eq!(process.recorded(), ["max-size=1M", "kernels=a=b"]);
        assert_eq!((process.summary_only, process.max_size), (false, Some(1 << 20)));
        assert_eq!(notices.len(), 1);
        assert!(notices[0].starts_with("CLPROF_SUMMARY_ONLY is ignored"));
    }
}
