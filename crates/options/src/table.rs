//! The table of options.

use super::values::{self as parse, Dispatches, OutputPattern, Sample};
use super::{Backend, Completion, Domain, Multiplex, Names};
use clprof_api::Function;
use regex_lite::Regex;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

/// On ChromeOS `traced` is always running, so a build for it sends events there unless told otherwise.
const DEFAULT_BACKEND: &str = if cfg!(feature = "system-default") { "system" } else { "file" };

/// A property of an option that other code acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// The option's value names a file or folder.
    Path,
    /// The option shapes the trace file, so all processes of a run must have the same value for it.
    WholeTrace,
    /// The option chooses which launches are recorded.
    FiltersLaunches,
    /// The option can be chosen anew for each attachment to a process on standby.
    AtAttach,
}

/// The text of each option that was set, by the option's name.
#[derive(Clone, Debug, Default)]
pub struct Given(pub(crate) BTreeMap<String, OsString>);

/// One option, as help and documentation show it.
#[derive(Debug)]
pub struct Spec {
    field: &'static str,
    /// The heading that it stands under.
    pub section: &'static str,
    /// What its value is called; empty for a switch.
    pub value: &'static str,
    /// Its default as a user would write it; empty if it is off or unset.
    pub default: &'static str,
    help: &'static str,
    attributes: &'static [Attribute],
    apply: fn(&mut Options, &OsStr) -> Result<(), String>,
}

impl Spec {
    /// The option of this [`name`](Self::name).
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        OPTIONS.iter().find(|spec| spec.name() == name)
    }

    /// The flag without its dashes, which is also the key in a file.
    pub fn name(&self) -> String {
        self.field.replace('_', "-")
    }

    /// The environment variable.
    pub fn variable(&self) -> String {
        format!("CLPROF_{}", self.field.to_uppercase())
    }

    /// What it does.
    pub fn help(&self) -> &'static str {
        self.help.trim()
    }

    /// Whether its value names a file or folder.
    pub fn is_path(&self) -> bool {
        self.has(Attribute::Path)
    }

    /// Whether its row has this attribute.
    pub fn has(&self, attribute: Attribute) -> bool {
        self.attributes.contains(&attribute)
    }
}

impl Options {
    /// Sets an option from its text, or says what is wrong with that. No text stands for the default.
    pub(crate) fn set(&mut self, spec: &Spec, value: &OsStr) -> Result<(), String> {
        let value = if value.is_empty() { spec.default.as_ref() } else { value };
        (spec.apply)(self, value)?;
        self.given.0.insert(spec.name(), value.to_owned());
        Ok(())
    }

    /// The options that were set, with their text, in the order of the help.
    pub fn given(&self) -> impl Iterator<Item = (&'static Spec, &OsStr)> {
        OPTIONS.iter().filter_map(|spec| Some((spec, self.given.0.get(&spec.name())?.as_os_str())))
    }
}

/// A row is `field: Type = parser, "VALUE", "default", Attribute, ...;`. A parser takes
/// an empty value as unset.
macro_rules! options {
    ($($section:literal {
        $($(#[doc = $help:literal])+ $field:ident: $type:ty = $parser:expr, $value:literal, $default:expr $(, $attribute:ident)*;)*
    })*) => {
        /// The value of every option.
        #[derive(Clone, Debug)]
        pub struct Options {
            $($($(#[doc = $help])+ pub $field: $type,)*)*
            /// The text that the values came from.
            pub given: Given,
        }

        impl Default for Options {
            fn default() -> Self {
                Self { $($($field: $parser(OsStr::new($default)).expect("defaults are valid"),)*)* given: Given::default() }
            }
        }

        /// Every option, in the order of the help.
        pub const OPTIONS: &[Spec] = &[$($(Spec {
            field: stringify!($field),
            section: $section,
            value: $value,
            default: $default,
            help: concat!($($help),+),
            attributes: &[$(Attribute::$attribute),*],
            apply: |options, value| $parser(value).map(|parsed| options.$field = parsed),
        },)*)*];
    };
}

options! {
    "Output" {
        /// The trace. %n is the program, %p its pid, %h the host, %r the MPI rank, %q{VAR} a
        /// variable and %% a percent sign
        output: OutputPattern = OutputPattern::parse, "FILE", "clprof-%n-%p.pftrace", Path, AtAttach;
        /// Keep only statistics, in constant space
        summary_only: bool = parse::switch, "", "", WholeTrace, AtAttach;
        /// Keep the newest part of the trace within this size, such as 64M
        max_size: Option<u64> = parse::optional(parse::max_size), "SIZE", "", WholeTrace, AtAttach;
        /// Compress the trace; Perfetto opens it as it is
        compress: bool = parse::switch, "", "", WholeTrace, AtAttach;
        /// How far the file may lag behind the program
        flush_interval: Duration = parse::text(parse::interval), "TIME", "100ms", AtAttach;
        /// Write each program's source, IL, binaries and build options into this folder
        dump_programs: Option<PathBuf> = parse::path, "DIR", "", Path;
        /// Leave the program's command line out of the trace
        hide_command_line: bool = parse::switch, "", "", AtAttach;
        /// Write a file, or send events to Perfetto's traced
        backend: Backend = parse::keyword(Backend::ALL, Backend::name), "file|system", DEFAULT_BACKEND, WholeTrace;
        /// With clkp, use the category and kernel names of opencl-kernel-profiler; with
        /// clkp-exact, use that category only for the events that it has too
        names: Names = parse::keyword(Names::ALL, Names::name), "plain|clkp|clkp-exact", "plain", WholeTrace;
        /// Print only errors and warnings
        quiet: bool = parse::switch, "", "", AtAttach;
    }
    "What to record" {
        /// Any of api, kernels, transfers, sync, memory, programs and user
        domains: Vec<Domain> = parse::text(parse::domains), "LIST", "all", AtAttach;
        /// Record only these API functions: names or globs, split by commas or spaces
        calls: Option<Vec<Function>> = parse::optional(parse::functions), "LIST", "", AtAttach;
        /// Leave out these API functions
        exclude_calls: Option<Vec<Function>> = parse::optional(parse::functions), "LIST", "", AtAttach;
        /// Record each call's arguments and result, and each launch's kernel arguments
        call_args: bool = parse::switch, "", "";
        /// Record only kernels whose name contains a match
        kernels: Option<Regex> = parse::optional(parse::regex), "REGEX", "", FiltersLaunches, AtAttach;
        /// Leave out kernels whose name contains a match
        exclude_kernels: Option<Regex> = parse::optional(parse::regex), "REGEX", "", FiltersLaunches, AtAttach;
        /// Record only these launches of each kernel, counted from 1, such as 4,7-9,20-
        dispatches: Option<Dispatches> = parse::optional(Dispatches::parse), "LIST", "", FiltersLaunches, AtAttach;
        /// Sample the power, clocks, temperature and throttling of NVIDIA GPUs, and the memory resident on them
        telemetry: bool = parse::switch, "", "", AtAttach;
        /// Count every launch but time one in N, or as few as keep the cost near 1%
        sample: Option<Sample> = parse::optional(Sample::parse), "auto|N", "", AtAttach;
        /// Learn that commands ended by polling, or by callbacks: sooner, at a higher cost
        completion: Completion = parse::keyword(Completion::ALL, Completion::name), "poll|callback", "poll";
    }
    "When to record" {
        /// Start this long after the first OpenCL call, such as 2s
        delay: Option<Duration> = parse::optional(parse::duration), "TIME", "";
        /// Record for this long
        duration: Option<Duration> = parse::optional(parse::interval), "TIME", "", AtAttach;
        /// Start a window of --duration this often
        period: Option<Duration> = parse::optional(parse::interval), "TIME", "";
        /// Start paused, until the program or --toggle-signal resumes
        paused: bool = parse::switch, "", "";
        /// Record nothing until clprof attach or clprof top joins the program
        standby: bool = parse::switch, "", "", WholeTrace;
        /// Pause or resume on this signal, such as USR2
        toggle_signal: Option<i32> = parse::optional(parse::signal), "SIGNAL", "";
    }
    "Call sites" {
        /// Record the stack of each enqueue, wait, build and allocation, with Python's frames
        stacks: bool = parse::switch, "", "", AtAttach;
        /// As --stacks, and sample the program's threads to explain idle time
        host_samples: bool = parse::switch, "", "";
        /// Only frames whose file, module or function contains a match can be sites
        own_code: Option<Regex> = parse::optional(parse::regex), "REGEX", "", AtAttach;
        /// Frames whose file, module or function contains a match are not sites
        library_code: Option<Regex> = parse::optional(parse::regex), "REGEX", "", AtAttach;
        /// Leave the text of the program's source lines out of the trace
        hide_source_lines: bool = parse::switch, "", "", AtAttach;
    }
    "Leaks" {
        /// Record the stack of each object's creation and of each misuse
        leaks: bool = parse::switch, "", "";
        /// As --leaks, and clprof run exits 1 if anything leaked, or 2 if that cannot be judged
        fail_on_leak: bool = parse::switch, "", "";
        /// Leaks that clprof run ignores: one pattern a line
        suppressions: Option<PathBuf> = parse::path, "FILE", "", Path, AtAttach;
    }
    "Capturing launches" {
        /// Save launches in this folder, for clprof replay and clprof tune: the first of each
        /// kernel variant, or those that --dispatches names
        capture: Option<PathBuf> = parse::path, "DIR", "", Path;
        /// Skip a launch whose memory, before and after, would take more than this
        capture_limit: u64 = parse::text(parse::size), "SIZE", "4G";
        /// Capture no more once the folder would hold more than this; for --inspect alone it is
        /// 4G, or half of the free space
        capture_total: Option<u64> = parse::optional(parse::size), "SIZE", "";
        /// Capture, and after the run show the hottest lines of the N heaviest kernels, by
        /// default 3
        inspect: Option<usize> = parse::text(parse::kernels_to_inspect), "[=N]", "";
    }
    "Hardware counters" {
        /// Counters to take for each dispatch: names, or the presets memory and compute; groups
        /// are split by ';'
        counters: Option<Vec<Vec<String>>> = parse::optional(parse::groups), "LIST", "";
        /// Take groups in turn for each kernel, or for each kernel and launch shape
        multiplex: Multiplex = parse::keyword(Multiplex::ALL, Multiplex::name), "kernel|launch", "kernel";
        /// How often counters are sampled; by default 100us on a GPU and 1ms on a CPU
        counter_interval: Option<Duration> = parse::optional(parse::interval), "TIME", "";
        /// NVIDIA's libcupti, or its folder
        cupti: Option<PathBuf> = parse::path, "PATH", "", Path;
        /// Get registers and spills on NVIDIA, by assembling each program a second time
        registers: bool = parse::switch, "", "";
    }
}
