//! The time that the driver took to compile, by program, and the launches that it held up.

use super::calls::Role;
use super::late_compilation::{LEAST_COMPILE_NS, LateCompilation, LaunchWait, LongLaunch, Marks};
use crate::names::demangle;
use crate::selection::Spans;
use crate::shape::Shape;
use crate::variants::VariantId;
use crate::{Context, grow, sum};
use clprof_format::read::{Call, Command, Event};
use clprof_format::schema::{ProgramId, Summary};
use regex_lite::Regex;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Builds that are shorter than this are summed, without regard to whether they overlap.
const SHORT_BUILD_NS: u64 = 1_000_000;

/// Bounds on what is remembered, so that memory does not grow with the trace. Further programs share a row.
const MOST_PROGRAMS: usize = 16_384;
const MOST_KERNELS_NAMED: usize = 32;

/// How many of the costliest programs have their source searched for the names of kernels.
const MOST_SEARCHED: usize = 100;

/// All compilation in the run. The fields are the report's JSON keys.
#[derive(Debug, Default, Serialize)]
pub struct Compilation {
    /// The time in which at least one compilation was under way.
    pub total_ns: u64,
    /// Each program that took any time, the costliest first.
    pub programs: Vec<CompiledProgram>,
    /// The launches whose durations include a wait for the compiler, the longest first.
    pub held_up: Vec<HeldUpLaunches>,
}

/// The compilation of one program.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CompiledProgram {
    pub process: usize,
    /// Its name, such as `clkp_p3`. The row of all programs that cannot be told apart has none.
    pub program: Option<String>,
    /// The labels of its kernels that were used, or else the names of those in its source.
    pub kernels: Vec<String>,
    /// How many times it was built, compiled or linked, and how long that took.
    pub builds: u64,
    pub build_ns: u64,
    /// How long the driver compiled when asked for its binaries.
    pub binaries_ns: u64,
    /// How many launches had to wait for their machine code, and how long, apart from the above.
    pub first_launches: u64,
    pub first_launch_ns: u64,
    pub total_ns: u64,
}

/// Launches of one variant and shape that could not end while the driver compiled another program.
#[derive(Debug, Serialize)]
pub struct HeldUpLaunches {
    pub process: usize,
    /// The kernel's name, and its variant's label.
    pub kernel: String,
    pub label: String,
    #[serde(skip)]
    pub variant: Option<VariantId>,
    pub device: u64,
    #[serde(flatten)]
    pub shape: Shape,
    pub count: u64,
    /// Their durations together, as the driver gave them. How much of that was work is not known.
    pub total_ns: u64,
}

impl Compilation {
    /// The time of one variant's launches that were held up.
    pub fn held_up_ns(&self, process: usize, variant: VariantId) -> u64 {
        let own = self
            .held_up
            .iter()
            .filter(|held| held.process == process && held.variant == Some(variant));
        sum(own.map(|held| held.total_ns))
    }
}

/// What one process has shown so far.
#[derive(Clone, Default)]
pub struct CompilationLog {
    programs: BTreeMap<Option<ProgramId>, ProgramLog>,
    /// When the selected compilations were under way, and the sum of those too short to list.
    spans: Vec<Range<u64>>,
    short_ns: u64,
    /// By thread. It stands in where a query does not name its program, as in format 1.
    latest_built: FxHashMap<u64, ProgramId>,
    pub late: LateCompilation,
}

#[derive(Clone, Default)]
struct ProgramLog {
    times: CompiledProgram,
    variants: BTreeSet<VariantId>,
}

impl CompilationLog {
    /// Takes a call, and says whether the driver compiled in it.
    #[inline]
    pub fn add_call(&mut self, event: &Event, call: &Call, role: Role, is_selected: bool) -> bool {
        let span = event.start_ns..event.end_ns();
        let program = match role {
            Role::Build => {
                self.latest_built.extend(call.program.map(|program| (call.thread, program)));
                call.program
            }
            Role::QueryProgram if event.duration_ns >= LEAST_COMPILE_NS => {
                self.late.queries.push(span.clone());
                call.program.or(self.latest_built.get(&call.thread).copied())
            }
            _ => return false,
        };
        if is_selected {
            let times = &mut self.program(program).times;
            times.builds += u64::from(role == Role::Build);
            grow(
                if role == Role::Build { &mut times.build_ns } else { &mut times.binaries_ns },
                event.duration_ns,
            );
            self.add_span(span);
        }
        true
    }

    /// Takes the part of a build that came after its call had returned.
    pub fn add_async_build(&mut self, program: ProgramId, span: Range<u64>) {
        grow(&mut self.program(Some(program)).times.build_ns, span.end - span.start);
        self.add_span(span);
    }

    fn add_span(&mut self, span: Range<u64>) {
        match span.end - span.start {
            short @ ..SHORT_BUILD_NS => self.short_ns += short,
            _ => self.spans.push(span),
        }
    }

    /// Takes the statistics of a function that builds. They do not say which programs it built.
    pub fn add_summary(&mut self, builds: &Summary) {
        let times = &mut self.program(None).times;
        grow(&mut times.builds, builds.tally.count);
        grow(&mut times.build_ns, builds.tally.timed_ns);
        grow(&mut self.short_ns, builds.tally.timed_ns);
    }

    /// Notes that a program holds a kernel.
    pub fn add_kernel(&mut self, program: ProgramId, variant: VariantId) {
        if let Some(known) = self.programs.get_mut(&Some(program))
            && known.variants.len() < MOST_KERNELS_NAMED
        {
            known.variants.insert(variant);
        }
    }

    /// Takes a timed launch on a device that compiles late.
    pub fn add_launch(&mut self, event: &Event, launch: &Command, context: &Context) {
        // The program's build may have been left out of the trace, and its row must still name the kernel.
        if self.late.add_launch(event, launch, context)
            && launch.wait_ns >= Some(LEAST_COMPILE_NS)
            && let Some((program, variant)) = launch.program.zip(context.variants.current())
        {
            self.program(Some(program));
            self.add_kernel(program, variant);
        }
    }

    fn program(&mut self, id: Option<ProgramId>) -> &mut ProgramLog {
        let has_room = self.programs.len() < MOST_PROGRAMS || self.programs.contains_key(&id);
        self.programs.entry(id.filter(|_| has_room)).or_default()
    }
}

/// Gathers the compilation of all processes.
#[derive(Default)]
pub struct Gathered {
    programs: Vec<GatheredProgram>,
    held_up: Vec<HeldUpLaunches>,
    spans: Vec<Range<u64>>,
    short_ns: u64,
}

struct GatheredProgram {
    process: usize,
    id: Option<ProgramId>,
    log: ProgramLog,
}

impl Gathered {
    pub fn add(
        &mut self,
        process: usize,
        mut log: CompilationLog,
        marks: Marks,
        waits: Vec<LaunchWait>,
    ) {
        // PoCL compiles one thing at a time, so a launch that waits beside a build waits for that build.
        let in_calls = Spans::from_iter(log.spans.iter().cloned());
        for LaunchWait { program, span } in
            waits.into_iter().chain(marks.hidden_waits.into_values())
        {
            let times = &mut log.program(program).times;
            times.first_launches += 1;
            grow(
                &mut times.first_launch_ns,
                span.end - span.start - in_calls.overlap(span.clone()),
            );
            log.spans.push(span);
        }
        let mut groups = BTreeMap::new();
        for launch in marks.held_up.into_values() {
            let LongLaunch { span, variant, device, shape, .. } = launch;
            let kernel = demangle(&launch.kernel).into_owned();
            let group =
                groups.entry((launch.kernel, variant, device, shape)).or_insert_with(|| {
                    HeldUpLaunches {
                        process,
                        label: kernel.clone(),
                        kernel,
                        variant,
                        device,
                        shape,
                        count: 0,
                        total_ns: 0,
                    }
                });
            group.count += 1;
            grow(&mut group.total_ns, span.end - span.start);
        }
        self.held_up.extend(groups.into_values());
        self.programs.extend(log.programs.into_iter().map(|(id, log)| GatheredProgram {
            process,
            id,
            log,
        }));
        self.spans.extend(log.spans);
        grow(&mut self.short_ns, log.short_ns);
    }

    pub fn finish(mut self, context: &Context) -> Compilation {
        let of_programs = self.programs.iter().flat_map(|program| &program.log.variants).copied();
        let named = of_programs.chain(self.held_up.iter().filter_map(|held| held.variant));
        let labels = context.variants.labels(&named.collect(), context);
        for held in &mut self.held_up {
            if let Some(label) = held.variant.and_then(|variant| labels.get(&variant)) {
                held.label.clone_from(label);
            }
        }
        self.held_up.sort_by_key(|held| Reverse(held.total_ns));

        let total_ns = |times: &CompiledProgram| {
            sum([times.build_ns, times.binaries_ns, times.first_launch_ns])
        };
        self.programs.retain(|program| total_ns(&program.log.times) > 0);
        self.programs.sort_by_key(|program| Reverse(total_ns(&program.log.times)));
        let declaration =
            Regex::new(r"(?m)^\s*(?:__)?kernel\s+void\s+(\w+)\s*\(").expect("the pattern is valid");
        let row = |(rank, GatheredProgram { process, id, log }): (usize, GatheredProgram)| {
            let mut kernels: Vec<_> =
                log.variants.iter().map(|variant| labels[variant].clone()).collect();
            let made_of = id.and_then(|id| context.sources.program(process, id));
            if let Some(program) = made_of.filter(|_| kernels.is_empty() && rank < MOST_SEARCHED) {
                let texts =
                    program.sources.iter().filter_map(|&source| context.sources.text(source));
                let declared = texts.flat_map(|source| declaration.captures_iter(&source.text));
                kernels.extend(declared.take(MOST_KERNELS_NAMED).map(|found| found[1].to_owned()));
            }
            let program = id.map(|id| id.to_string());
            CompiledProgram {
                process,
                program,
                kernels,
                total_ns: total_ns(&log.times),
                ..log.times
            }
        };
        Compilation {
            total_ns: Spans::from_iter(self.spans)
                .overlap(0..u64::MAX)
                .saturating_add(self.short_ns),
            programs: self.programs.into_iter().enumerate().map(row).collect(),
            held_up: self.held_up,
        }
    }
}
