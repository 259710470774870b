//! What each line of the program costs.

mod costs;
mod memory;
mod samples;

pub use costs::Costs;
pub use samples::HostLine;

use crate::names::{Names, demangle};
use crate::stacks::{ByStack, Frames, Share, Site};
use crate::{Analysis, Context, Report, grow, sum};
use clprof_api::Function;
use clprof_format::read::{AnyFact, Event, Kind, State};
use clprof_format::schema::{Activity, Frame};
use clprof_format::stack::{site, without_start_up};
use memory::LiveMemory;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

const LAUNCH: Function = Function::of_row("clEnqueueNDRangeKernel");

#[derive(Debug, Default, Serialize)]
pub struct Sites {
    /// With `--stacks`. Those with the most device time and time blocked come first.
    pub sites: Vec<SiteRow>,
    /// With `--host-samples`, what ran while the devices were idle, longest first.
    pub host_samples: Vec<HostLine>,
    /// The same costs by whole stack, for flame graphs.
    #[serde(skip)]
    pub stacks: Vec<StackRow>,
    /// By process, the memory that was allocated after the first launch and was live at the peak.
    #[serde(skip)]
    pub growth: BTreeMap<usize, ByStack>,
}

#[derive(Debug, Default, Serialize)]
pub struct SiteRow {
    #[serde(flatten)]
    pub site: Site,
    /// The text of its line.
    pub text: Option<String>,
    #[serde(flatten)]
    pub costs: Costs,
}

/// The costs of one stack for one kernel, type of transfer or function.
#[derive(Debug)]
pub struct StackRow {
    pub process: usize,
    pub stack: Option<u64>,
    /// Innermost first, without those of start-up.
    pub frames: SharedFrames,
    /// The kernel, type of transfer or function; empty for memory and samples.
    pub name: String,
    pub costs: Costs,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    process: usize,
    stack: Option<u64>,
    activity: Activity,
    name: usize,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// The time is that of the timed ones.
    share: Share,
    timed: u64,
}

#[derive(Default)]
pub struct SiteAnalysis {
    names: Names,
    tallies: FxHashMap<Key, Tally>,
    /// By process.
    memory: Vec<LiveMemory>,
    /// Whether any call or command has a stack. With `--leaks` only allocations do.
    has_sites: bool,
}

impl Analysis for SiteAnalysis {
    type Output = Sites;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        let process = event.process;
        let mut count = |stack: Option<u64>, activity, name: &str, share: Share, timed: u64| {
            self.has_sites |= stack.is_some() && activity != Activity::Allocation;
            let tally = self
                .tallies
                .entry(Key { process, stack, activity, name: self.names.id(name) })
                .or_default();
            tally.share.add(share);
            grow(&mut tally.timed, timed);
        };
        match &event.kind {
            Kind::Fact(AnyFact::Process(_)) => self.memory.push(LiveMemory::default()),
            Kind::Fact(AnyFact::StackSummary(row)) => {
                let share = Share { count: row.count, total_ns: row.timed_ns, bytes: row.bytes };
                count(row.stack, row.activity, &row.name, share, row.timed);
            }
            _ if !context.stacks.any(process) => {}
            Kind::Call(call) => {
                let has_site = call.stack.is_some();
                self.memory[process].has_launched |= call.function == Some(LAUNCH);
                // Only the call of a blocking command has a site of its own.
                let is_blocking = call.command.is_some() && has_site;
                if let Some(activity) = Activity::of_call(event.name, is_blocking) {
                    count(call.stack, activity, event.name, Share::of_time(event.duration_ns), 1);
                }
                self.has_sites |= has_site;
            }
            Kind::Command(command) if matches!(command.state, State::Timed | State::Untimed) => {
                let Some(activity) = Activity::of_command(command.class) else { return };
                self.memory[process].has_launched |= activity == Activity::Launch;
                let share = Share {
                    count: 1,
                    total_ns: event.duration_ns,
                    bytes: command.bytes.unwrap_or(0),
                };
                count(
                    command.stack(),
                    activity,
                    event.name,
                    share,
                    (command.state == State::Timed).into(),
                );
            }
            Kind::Fact(AnyFact::Alloc(alloc)) if alloc.view_of.is_none() && !alloc.host_pointer => {
                let is_selected =
                    context.selector.wall(process).is_none_or(|wall| wall.contains(event.start_ns));
                let is_from_standby =
                    alloc.earlier && context.processes[process].has_option("standby");
                if self.memory[process].allocate(alloc) && is_selected && !is_from_standby {
                    count(alloc.stack, Activity::Allocation, "", Share::of_size(alloc.bytes), 0);
                }
            }
            Kind::Fact(AnyFact::Free(free)) => self.memory[process].free(free),
            _ => {}
        }
    }

    fn snapshot(&self, context: &Context, earlier: &Report) -> io::Result<Sites> {
        let mut rows = Rows { context, frames: FxHashMap::default(), rows: Vec::new() };
        self.add_tallies(&mut rows, earlier);
        let peak = &earlier.objects.memory;
        for (stack, bytes) in self.at_peak(earlier) {
            rows.add(peak.peak_process, stack, "", Costs { peak_bytes: bytes, ..Costs::default() });
        }
        let sites = if self.has_sites { by_site(&rows.rows) } else { Vec::new() };
        let first_sample = rows.rows.len();
        for sample in &earlier.timeline.idle_samples {
            let costs =
                Costs { idle_ns: sample.idle_ns, asleep_ns: sample.asleep_ns, ..Costs::default() };
            rows.add(sample.process, sample.stack, "", costs);
        }
        let growth = self.memory.iter().map(LiveMemory::growth).enumerate().collect();
        Ok(Sites {
            sites,
            host_samples: samples::by_line(&rows.rows[first_sample..]),
            stacks: rows.rows,
            growth,
        })
    }
}

impl SiteAnalysis {
    /// Adds a row for each tally. What the report estimates for the untimed commands of a name is
    /// split among their stacks, so that the sites add up to its totals.
    fn add_tallies(&self, rows: &mut Rows, report: &Report) {
        let mut totals = FxHashMap::<_, u64>::default();
        for (activity, table) in
            [(Activity::Launch, &report.kernels), (Activity::Transfer, &report.transfers)]
        {
            for row in table {
                let name = row.mangled_name.as_deref().unwrap_or(&row.name);
                grow(
                    totals.entry((activity, name)).or_default(),
                    row.stats.total_ns.saturating_sub(row.stats.tally.timed_ns),
                );
            }
        }
        let mut tallies: Vec<_> = self.tallies.iter().collect();
        tallies.sort_unstable_by_key(|&(key, _)| (key.activity, key.name, key));
        for alike in tallies.chunk_by(|a, b| (a.0.activity, a.0.name) == (b.0.activity, b.0.name)) {
            let (activity, name) = (alike[0].0.activity, self.names.name(alike[0].0.name));
            let untimed_ns = totals.get(&(activity, name)).copied().unwrap_or(0);
            let estimates =
                split(untimed_ns, &Vec::from_iter(alike.iter().map(|&(_, &tally)| tally)));
            for (&(key, tally), estimate_ns) in alike.iter().zip(estimates) {
                let share = Share {
                    total_ns: tally.share.total_ns.saturating_add(estimate_ns),
                    ..tally.share
                };
                let costs = Costs { estimated: estimate_ns > 0, ..Costs::of(activity, share) };
                rows.add(key.process, key.stack, &demangle(name), costs);
            }
        }
    }

    /// The bytes of each stack at the report's peak of memory.
    fn at_peak(&self, report: &Report) -> Vec<(Option<u64>, u64)> {
        let peak = &report.objects.memory;
        let followed = self
            .memory
            .get(peak.peak_process)
            .filter(|memory| memory.peak_bytes == peak.peak_bytes);
        if let Some(memory) = followed {
            return memory.at_peak().collect();
        }
        // Where the trace lacks some allocations, it still names the largest owners.
        let mut owners = peak.peak_by_stack.clone();
        let rest = peak.peak_bytes.saturating_sub(sum(owners.iter().map(|owner| owner.1)));
        if rest > 0 && !owners.is_empty() {
            owners.push((None, rest));
        }
        owners
    }
}

/// Splits the time of the untimed commands of one name. Each tally's part goes by their number and by
/// the mean of its own timed ones, or of all where it has none.
fn split(untimed_ns: u64, tallies: &[Tally]) -> Vec<u64> {
    let mean =
        |total_ns: u64, timed: u64| (timed > 0).then(|| (total_ns as f64 / timed as f64).max(1.0));
    let of_all = mean(
        sum(tallies.iter().map(|it| it.share.total_ns)),
        sum(tallies.iter().map(|it| it.timed)),
    );
    let weight = |it: &Tally| {
        it.share.count.saturating_sub(it.timed) as f64
            * mean(it.share.total_ns, it.timed).or(of_all).unwrap_or(1.0)
    };
    let whole: f64 = tallies.iter().map(weight).sum();
    // Rounding the running sum leaves no remainder.
    let (mut so_far, mut given) = (0.0, 0);
    let part = |tally| {
        so_far += weight(tally);
        let until = ((so_far / whole * untimed_ns as f64).round() as u64).max(given);
        until - std::mem::replace(&mut given, until)
    };
    tallies.iter().map(part).collect()
}

/// The frames of one stack, innermost first, as all of its rows hold them.
pub type SharedFrames = Arc<[Arc<Frame>]>;

/// Gathers rows, of which those of one stack share its frames.
struct Rows<'a> {
    context: &'a Context<'a>,
    frames: FxHashMap<(usize, Option<u64>), SharedFrames>,
    rows: Vec<StackRow>,
}

impl Rows<'_> {
    fn add(&mut self, process: usize, stack: Option<u64>, name: &str, costs: Costs) {
        let frames = self.frames.entry((process, stack)).or_insert_with(|| {
            let all: Frames = self.context.stacks.frames(process, stack);
            without_start_up(&all).into()
        });
        self.rows.push(StackRow {
            process,
            stack,
            frames: frames.clone(),
            name: name.to_owned(),
            costs,
        });
    }
}

impl StackRow {
    /// The index of its site among its frames.
    pub fn site(&self) -> Option<usize> {
        site(&self.frames)
    }
}

fn by_site(rows: &[StackRow]) -> Vec<SiteRow> {
    let mut sites = BTreeMap::<Site, SiteRow>::new();
    for row in rows {
        let frame = row.site().map(|index| &row.frames[index]);
        let site = sites.entry(frame.map(|frame| Site::of(frame)).unwrap_or_default());
        let site =
            site.or_insert_with_key(|site| SiteRow { site: site.clone(), ..SiteRow::default() });
        site.text = site.text.take().or_else(|| frame?.text.clone());
        site.costs.add(&row.costs);
    }
    let mut sites: Vec<_> = sites.into_values().collect();
    sites.sort_by_key(|row| Reverse(row.costs.rank()));
    sites
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_estimate_is_split_by_each_stacks_own_mean_and_leaves_no_remainder() {
        let tally =
            |count, timed, total_ns| Tally { share: Share { count, total_ns, bytes: 0 }, timed };
        let tallies = [tally(11, 1, 100), tally(11, 1, 300), tally(5, 0, 0), tally(2, 2, 400)];
        assert_eq!(split(5001, &tallies), [1000, 3001, 1000, 0]);
        assert_eq!(split(0, &tallies[3..]), [0]);
    }
}
