//! The rules `repeated-build` and `compilation`, about time spent compiling programs.

use super::{Advice, Rule, Run};
use crate::stacks::{ByStack, Share};
use crate::{Context, grow, sum};
use clprof_api::Function;
use clprof_format::read::{Event, Kind};
use clprof_format::schema::{Argument, ProgramId};
use clprof_text::{counted, duration};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cmp::Reverse;
use std::hash::BuildHasher;

const BUILD: Function = Function::of_row("clBuildProgram");
const SPECIALISE: Function = Function::of_row("clSetProgramSpecializationConstant");

const REPEATED_BUILD: Rule = Rule {
    name: "repeated-build",
    action: "build each program only once",
    native: "Keep the program, with its kernels. Pass values that change as kernel arguments.",
    pyopencl: "Make the Program or ElementwiseKernel once, outside the loop, and keep it. Pass values \
               that change as arguments.",
    python: "Make the library's context, model or plan once, outside the loop, and keep it.",
};

const COMPILATION: Rule = Rule {
    name: "compilation",
    action: "see whether a second run still compiles",
    native: "Many drivers cache what they compile, so run again. If the time stays, keep each \
             program's CL_PROGRAM_BINARIES and load it with clCreateProgramWithBinary, and build \
             only what is launched.",
    pyopencl: "PyOpenCL and many drivers cache what they compile, so run again. If the time stays, \
               see that the cache folder is kept, and pass values as arguments rather than putting \
               them into the source.",
    python: "Many libraries and drivers cache what they compile, so run again. If the time stays, \
             see that their cache folders are kept, or do more work in each process.",
};

const LOADING: &str = "These programs came from binaries, so a cache saves no more. Load only the \
                       programs that are launched, or do more work in each run.";
const LOADING_BINARIES: Rule = Rule {
    name: COMPILATION.name,
    action: "load fewer programs, or do more in each run",
    native: LOADING,
    pyopencl: LOADING,
    python: LOADING,
};

/// Compiling for less time, or for a smaller share of the run, is the usual cost of starting.
const LEAST_COMPILING_NS: u64 = 1_000_000_000;
const LEAST_COMPILING_PERCENT: u64 = 25;

/// Past this many distinct builds, further ones are not compared.
const MOST_DISTINCT: usize = 65_536;

/// The builds of one source with one set of options.
struct Alike {
    first: ProgramId,
    count: u64,
    total_ns: u64,
    /// The longest few builds, longest first. They are the ones that found the driver's cache cold,
    /// and one for each device cannot be avoided.
    longest_ns: [u64; 8],
}

#[derive(Default)]
pub struct Builds {
    /// By a hash of the source and the options.
    alike: FxHashMap<u64, Alike>,
    /// The trace does not say which constants a build had, so equal IL proves nothing.
    specialised: bool,
    from_source: u64,
    from_binary: u64,
    /// The programs that were built, and whose kernels have not been launched yet.
    unlaunched: FxHashMap<ProgramId, Unlaunched>,
    /// The program of the latest launch, which the next one mostly has too.
    latest_launched: Option<ProgramId>,
    /// The builds that were not the first of their kind.
    repeats: ByStack,
}

struct Unlaunched {
    build_ns: u64,
    from_binary: bool,
}

impl Builds {
    #[inline]
    pub fn add(&mut self, event: &Event, context: &Context) {
        let call = match &event.kind {
            Kind::Call(call) => call,
            Kind::Command(command)
                if command.program.is_some() && command.program != self.latest_launched =>
            {
                self.latest_launched = command.program;
                command.program.map(|program| self.unlaunched.remove(&program));
                return;
            }
            _ => return,
        };
        self.specialised |= call.function == Some(SPECIALISE);
        let Some(id) =
            call.program.filter(|_| call.error.is_none() && call.function == Some(BUILD))
        else {
            return;
        };
        let program = context
            .sources
            .program(event.process, id)
            .filter(|program| !program.sources.is_empty());
        let from_binary = program.is_some_and(|program| program.from_binary);
        *if from_binary { &mut self.from_binary } else { &mut self.from_source } += 1;
        self.latest_launched = None;
        if self.unlaunched.len() < MOST_DISTINCT {
            self.unlaunched.insert(id, Unlaunched { build_ns: event.duration_ns, from_binary });
        }
        let options = event.arguments.get(Argument::Options).and_then(|options| options.bytes());
        let key =
            FxBuildHasher.hash_one((program.map(|program| &program.sources).ok_or(id), options));
        if self.alike.len() < MOST_DISTINCT || self.alike.contains_key(&key) {
            let alike = self.alike.entry(key).or_insert(Alike {
                first: id,
                count: 0,
                total_ns: 0,
                longest_ns: [0; _],
            });
            self.repeats
                .add(call.stack.filter(|_| alike.count > 0), Share::of_time(event.duration_ns));
            alike.count += 1;
            grow(&mut alike.total_ns, event.duration_ns);
            alike.longest_ns[7] = alike.longest_ns[7].max(event.duration_ns);
            alike.longest_ns.sort_by_key(|&ns| Reverse(ns));
        }
    }

    /// `compiling_ns` is how long the process's devices stood idle for a compiler.
    pub fn advise(&self, run: &Run, compiling_ns: u64) -> impl Iterator<Item = Advice> {
        let repeated = self.repeated(run);
        let rest_ns =
            compiling_ns.saturating_sub(repeated.as_ref().map_or(0, |advice| advice.affected_ns));
        repeated.into_iter().chain(self.compilation(run, rest_ns))
    }

    fn repeated(&self, run: &Run) -> Option<Advice> {
        let needed = run.process.devices.len().max(1);
        let repeated = self.alike.values().filter(|alike| alike.count > needed as u64);
        let wasted_ns = |alike: &Alike| {
            alike.total_ns.saturating_sub(sum(alike.longest_ns.into_iter().take(needed)))
        };
        let worst =
            repeated.clone().max_by_key(|alike| (wasted_ns(alike), Reverse(alike.first)))?;
        let cost_ns = sum(repeated.clone().map(wasted_ns));
        let matters = run.matters(cost_ns, 0) && cost_ns >= run.pace.wall_ns / 50;
        (!self.specialised && matters).then(|| {
            let message = format!(
                "{} repeated an earlier one with the same source and options, and took {}. The \
                 source of {} was built {} times.",
                counted(sum(repeated.map(|alike| alike.count - needed as u64)), "build"),
                duration(cost_ns),
                worst.first,
                worst.count
            );
            Advice {
                cost_ns: Some(cost_ns),
                ..run.advice(&REPEATED_BUILD, cost_ns, &self.repeats, message)
            }
        })
    }

    /// The advice states no saving, because loading a binary takes a time that the trace does not hold.
    fn compilation(&self, run: &Run, compiling_ns: u64) -> Option<Advice> {
        if compiling_ns < LEAST_COMPILING_NS.max(run.pace.wall_ns / 100 * LEAST_COMPILING_PERCENT) {
            return None;
        }
        let mut message = format!("The device waited {} for the compiler", duration(compiling_ns));
        // Where programs are loaded from binaries, those from source may have been built to make them.
        let unused =
            self.unlaunched.values().filter(|program| program.from_binary || self.from_binary == 0);
        let unused_ns = sum(unused.clone().map(|program| program.build_ns));
        // The launches of a command buffer name no program.
        let shows_every_launch = run.process.is_whole()
            && run
                .report
                .kernels
                .iter()
                .flat_map(|row| &row.variants)
                .all(|row| row.program.is_some());
        if shows_every_launch && unused_ns >= compiling_ns / 10 {
            let unused = counted(unused.count() as u64, "program");
            message += &format!(
                ", and {} went to {unused} of which no kernel was launched",
                duration(unused_ns)
            );
        }
        let rule = if self.from_source == 0 && self.from_binary > 0 {
            &LOADING_BINARIES
        } else {
            &COMPILATION
        };
        let builds =
            run.by_stack(|costs| Share { count: costs.builds, total_ns: costs.build_ns, bytes: 0 });
        Some(run.advice(rule, compiling_ns, &builds, message + "."))
    }
}
