//! `repeated-build`

use super::{Advice, matters};
use crate::timeline::Pace;
use clprof_format::read::{Event, Kind};
use clprof_format::schema::{Argument, ProgramContent};
use clprof_text::{counted, duration};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

const FIX: &str = "Build each program once and keep it, with its kernels. Pass values that change \
                   as kernel arguments.";

struct Build {
    program: String,
    options: u64,
    duration_ns: u64,
}

#[derive(Default)]
pub struct Builds {
    /// A hash of each program's source, IL or binary.
    contents: FxHashMap<String, u64>,
    builds: Vec<Build>,
    /// The trace does not say which constants a build had, so equal IL proves nothing.
    specialised: bool,
}

impl Builds {
    pub fn add(&mut self, event: &Event) {
        let value = |argument| event.arguments.get(argument);
        let hash = |argument| value(argument).map(|v| FxBuildHasher.hash_one(v.bytes()));
        match (&event.kind, event.name) {
            (Kind::Program { program, content }, _)
                if !matches!(content, ProgramContent::Options(_)) =>
            {
                if let Some(content) = hash(Argument::Base64).or(hash(Argument::String)) {
                    self.contents.insert(program.to_string(), content);
                }
            }
            (Kind::Call(call), "clBuildProgram") if call.error.is_none() => {
                if let Some(program) = value(Argument::Program) {
                    let (program, duration_ns) = (program.text().into_owned(), event.duration_ns);
                    let options = hash(Argument::Options).unwrap_or(0);
                    self.builds.push(Build { program, options, duration_ns });
                }
            }
            (Kind::Call(_), "clSetProgramSpecializationConstant") => self.specialised = true,
            _ => {}
        }
    }

    /// One build for each of `devices` may be needed.
    pub fn advise(&self, pace: &Pace, devices: usize) -> Option<Advice> {
        let mut alike = FxHashMap::<_, Vec<&Build>>::default();
        for build in &self.builds {
            let content = self.contents.get(&build.program).ok_or(&build.program);
            alike.entry((content, build.options)).or_default().push(build);
        }
        let (mut repeats, mut cost_ns, mut worst) = (0, 0u64, (0, 0, ""));
        for mut builds in alike.into_values() {
            let (times, first) = (builds.len() as u64, builds[0].program.as_str());
            // The longest is the one that found the driver's cache cold, and it stays.
            builds.sort_by_key(|build| build.duration_ns);
            builds.truncate(builds.len().saturating_sub(devices.max(1)));
            let wasted = builds.iter().map(|build| build.duration_ns).fold(0, u64::saturating_add);
            (repeats, cost_ns) = (repeats + builds.len() as u64, cost_ns.saturating_add(wasted));
            worst = worst.max((wasted, times, first));
        }
        (!self.specialised && matters(cost_ns, 2, pace.wall_ns)).then(|| {
            let (_, times, program) = worst;
            let message = format!(
                "{} repeated an earlier one with the same source and options, and took {}. The \
                 source of {program} was built {times} times.",
                counted(repeats, "build"),
                duration(cost_ns)
            );
            Advice {
                cost_ns: Some(cost_ns),
                ..Advice::new("repeated-build", FIX, cost_ns, message)
            }
        })
    }
}
