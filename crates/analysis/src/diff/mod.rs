//! Compares old runs with new ones. The public fields are the keys of the JSON.
//!
//! [`run`] reduces each report to measures, [`table`] lines those up across the runs, and [`row`]
//! judges them with the help of [`noise`]. [`gate`] checks the runs as wholes.

mod gate;
mod measure;
mod noise;
mod pairing;
mod row;
mod run;
mod table;
#[cfg(test)]
mod tests;

pub use row::{Each, Row, Side, Verdict};

use crate::selection::Selection;
use crate::tables::Group;
use crate::timeline::Cause;
use crate::{Query, analyse};
use measure::{Measure, median_by};
use noise::Noise;
use row::{Cell, Judge};
use run::Run;
use serde::Serialize;
use std::path::PathBuf;
use table::{Entry, Sides};

/// A change of less than this share of its table's time is not worth a verdict.
const LEAST_SHARE: f64 = 0.01;

/// How often a program calls this function depends on how long it has to wait.
const POLLING: &str = "clGetEventInfo";

/// The functions in which a driver compiles.
const COMPILING: [&str; 4] =
    ["clBuildProgram", "clCompileProgram", "clLinkProgram", "clGetProgramInfo"];

/// What the limit of the gate can apply to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Kernels,
    Transfers,
    Calls,
    Memory,
    Ranges,
    Time,
}

/// What to compare, and how strictly.
#[derive(Debug)]
pub struct Request {
    /// One trace for each run. Neither side may be empty.
    pub old: Vec<PathBuf>,
    pub new: Vec<PathBuf>,
    pub selection: Selection,
    /// The limit of the gate in percent, or none for no gate.
    pub fail_above: Option<f64>,
    pub fail_on: Vec<Subject>,
    /// Whether attachments are known to cover the same work, so that their totals can be compared.
    pub same_work: bool,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub schema: u32,
    /// The first trace of each side.
    pub old: String,
    pub new: String,
    pub old_traces: Vec<String>,
    pub new_traces: Vec<String>,
    pub fail_above: Option<f64>,
    pub fail_on: Vec<Subject>,
    /// The names of the rows that grew by more than the limit.
    pub regressions: Vec<String>,
    /// The names of the rows that may have, though noise could explain it.
    pub uncertain: Vec<String>,
    /// Why the new runs fail the gate, whatever their times.
    pub failures: Vec<String>,
    /// Why the runs cannot be compared. The gate then gives no verdict.
    pub refusals: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// One row for each name, with its variants inside.
    pub kernels: Vec<Row>,
    pub transfers: Vec<Row>,
    pub calls: Vec<Row>,
    pub ranges: Vec<Row>,
    /// All kernels and transfers together.
    pub device: Row,
    /// There are none if a trace holds only part of its run. No total or count is then compared.
    #[serde(flatten)]
    pub whole_run: Option<WholeRun>,
    pub memory: Memory,
}

/// The times that each run has once.
#[derive(Debug, Serialize)]
pub struct WholeRun {
    /// From the start of the run to its end.
    pub time: Row,
    /// The time that the driver took to compile.
    pub compilation: Row,
    /// The gate judges this, because compilation depends on the state of the driver's cache.
    pub time_without_compilation: Row,
    pub idle: Vec<IdleRow>,
}

/// The idle time of all devices that has one cause.
#[derive(Debug, Serialize)]
pub struct IdleRow {
    pub cause: Cause,
    #[serde(flatten)]
    pub row: Row,
}

/// The peak of memory, in the median run of each side.
#[derive(Debug, Serialize)]
pub struct Memory {
    pub old_peak_bytes: u64,
    pub new_peak_bytes: u64,
    pub change_percent: Option<f64>,
    pub regression: bool,
}

/// What the gate decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    Refused,
}

impl Diff {
    /// A new run that failed fails the gate even if it also cannot be compared.
    pub fn outcome(&self) -> Outcome {
        match self.fail_above {
            None => Outcome::Passed,
            Some(_) if !self.failures.is_empty() => Outcome::Failed,
            Some(_) if !self.refusals.is_empty() => Outcome::Refused,
            Some(_) if !self.regressions.is_empty() => Outcome::Failed,
            Some(_) => Outcome::Passed,
        }
    }
}

/// Reads the traces, one at a time, and compares them.
pub fn compare(request: &Request) -> anyhow::Result<Diff> {
    // A kernel's launches are alike only within one shape.
    let selection = request.selection.clone();
    let query = Query { group_by: vec![Group::Shape], selection, ..Query::default() };
    let read = |paths: &[PathBuf]| -> anyhow::Result<Vec<Run>> {
        anyhow::ensure!(!paths.is_empty(), "each side needs a trace");
        paths
            .chunks(1)
            .map(|path| Ok(Run::of(&analyse(path, &query)?, query.selection.cuts_time())))
            .collect()
    };
    Ok(compare_runs(Sides { old: &read(&request.old)?, new: &read(&request.new)? }, request))
}

fn compare_runs(runs: Sides, request: &Request) -> Diff {
    let [old, new] =
        [runs.old, runs.new].map(|runs| Vec::from_iter(runs.iter().map(|run| &run.condition)));
    let findings = gate::check(&old, &new, request.same_work);
    let limit =
        request.fail_above.filter(|_| findings.refusals.is_empty()).map(|limit| limit / 100.0);
    let judge = |noise: Noise, least_ns: f64, subjects: &[Subject]| Judge {
        noise,
        least_ns,
        limit: limit.filter(|_| subjects.iter().any(|subject| request.fail_on.contains(subject))),
        compare_totals: findings.compare_totals,
        runs: [runs.old.len(), runs.new.len()],
    };

    let (kernels, transfers) = (runs.kernels(), runs.by_name(|run| &run.transfers));
    let calls = runs.by_name(|run| &run.calls);
    let noise =
        runs.all().map(|run| run.noise).find(|noise| noise.is_shared()).unwrap_or(Noise::DEDICATED);
    let least_ns = least_change_ns(kernels.iter().chain(&transfers));
    let on_device = |subjects: &[Subject]| judge(noise, least_ns, subjects);
    let all_commands: Vec<_> =
        kernels.iter().chain(&transfers).flat_map(|entry| &entry.cells).collect();
    let mut device =
        on_device(&[Subject::Kernels, Subject::Transfers]).row("all device time", &all_commands);
    device.judge_by_total();
    // With only one of the two under the limit, the other must not fail the gate through their sum.
    for (subject, other, entries) in [
        (Subject::Kernels, Subject::Transfers, &kernels),
        (Subject::Transfers, Subject::Kernels, &transfers),
    ] {
        if request.fail_on.contains(&subject) && !request.fail_on.contains(&other) {
            let cells: Vec<_> = entries.iter().flat_map(|entry| &entry.cells).collect();
            device.regression = on_device(&[subject]).row("", &cells).regression;
        }
    }

    let least_run_ns = LEAST_SHARE * runs.old[0].duration_ns as f64;
    let on_host = |subjects: &[Subject]| judge(Noise::SHARED, least_run_ns, subjects);

    let traces = |runs: &[Run]| Vec::from_iter(runs.iter().map(|run| run.condition.trace.clone()));
    let mut diff = Diff {
        schema: 1,
        old: runs.old[0].condition.trace.clone(),
        new: runs.new[0].condition.trace.clone(),
        old_traces: traces(runs.old),
        new_traces: traces(runs.new),
        fail_above: request.fail_above,
        fail_on: request.fail_on.clone(),
        regressions: Vec::new(),
        uncertain: Vec::new(),
        kernels: table::kernel_rows(&kernels, &on_device(&[Subject::Kernels])),
        transfers: table::rows(&transfers, &on_device(&[Subject::Transfers])),
        calls: call_rows(&calls, &judge(Noise::SHARED, least_change_ns(&calls), &[Subject::Calls])),
        ranges: range_rows(runs, &on_host(&[Subject::Ranges]), &on_device(&[Subject::Ranges])),
        device,
        whole_run: findings.compare_totals.then(|| whole_run(runs, &on_host(&[Subject::Time]))),
        memory: memory(runs, &on_host(&[Subject::Memory])),
        notes: findings.notes,
        failures: findings.failures,
        refusals: findings.refusals,
        warnings: findings.warnings,
    };
    diff.list_findings();
    diff
}

fn least_change_ns<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> f64 {
    let cells = entries.into_iter().flat_map(|entry| &entry.cells);
    LEAST_SHARE * cells.map(|cell| cell.old[0].totals.all).sum::<f64>()
}

/// A call's time is mostly that of the device, or of the driver's cache. So a call is a regression
/// only if it is also made more often.
fn call_rows(calls: &[Entry], judge: &Judge) -> Vec<Row> {
    let mut rows = table::rows(calls, judge);
    for row in &mut rows {
        let more = row::change(row.old.count as f64, row.new.count as f64).unwrap_or(0.0);
        // With an empty cache, a library may build each program twice: from its source, and from the binary.
        let may_be_cold = COMPILING.contains(&row.name.as_str()) && more <= 1.0;
        row.regression &= judge.compare_totals
            && judge.exceeds_limit(more)
            && row.name != POLLING
            && !may_be_cold;
    }
    rows
}

fn range_rows(runs: Sides, on_host: &Judge, on_device: &Judge) -> Vec<Row> {
    let least = |runs: &[Run]| runs.iter().map(|run| run.compilation_ns).min().unwrap_or(0);
    let compiled_longer_ns = least(runs.new).abs_diff(least(runs.old));
    let row = |(mut host, device): (Entry, Entry)| {
        // A range with few instances has none that is known to be free of compilation.
        let rare =
            host.cells.iter_mut().flat_map(|cell| &mut cell.new).filter(|run| run.count <= 2);
        rare.for_each(|run| run.margin_ns += compiled_longer_ns as f64);
        let device = on_device.row(&format!("{} on the device", host.name), &device.cell_list());
        let has_commands = device.old.total_ns > 0 || device.new.total_ns > 0;
        Row {
            device: has_commands.then(|| Box::new(device)),
            ..on_host.row(&host.name, &host.cell_list())
        }
    };
    let (hosts, devices) =
        (runs.by_name(|run| &run.ranges), runs.by_name(|run| &run.ranges_on_device));
    table::sorted(hosts.into_iter().zip(devices).map(row).collect())
}

fn whole_run(runs: Sides, gated: &Judge) -> WholeRun {
    let judge = Judge { limit: None, ..*gated };
    let row = |name: &str, time: &dyn Fn(&Run) -> u64| judge.row(name, &[&runs.totals(time)]);
    let idle =
        |cause: Cause| IdleRow { cause, row: row(cause.describe(), &|run| run.idle_ns(cause)) };
    let mut idle = Vec::from(Cause::ALL.map(idle));
    idle.retain(|idle| idle.row.old.max_total_ns > 0 || idle.row.new.max_total_ns > 0);
    idle.sort_by_key(|idle| std::cmp::Reverse(idle.row.moved_ns()));

    let working = runs.totals(&|run| run.duration_ns.saturating_sub(run.compilation_ns).max(1));
    let working = gated.row("run time without compilation", &[&working]);
    let mut time =
        Row { regression: working.regression, ..row("run time", &|run| run.duration_ns) };
    let compilation = row("compilation", &|run| run.compilation_ns);
    if time.verdict != Verdict::Same && compilation.moved_ns() > working.moved_ns() {
        time.verdict = Verdict::Compiling;
    }
    WholeRun { time, compilation, time_without_compilation: working, idle }
}

fn memory(runs: Sides, judge: &Judge) -> Memory {
    let [old, new] = [runs.old, runs.new].map(|runs| runs.iter().map(|run| run.peak_bytes));
    let median = |peaks| median_by(peaks, |&bytes: &u64| bytes as f64);
    let (old_peak_bytes, new_peak_bytes) = (median(old.clone()), median(new.clone()));
    // A peak can depend on timing, as when a garbage collector frees buffers.
    let certain = row::change(old.max().unwrap_or(0) as f64, new.min().unwrap_or(0) as f64);
    Memory {
        old_peak_bytes,
        new_peak_bytes,
        change_percent: row::change(old_peak_bytes as f64, new_peak_bytes as f64).map(row::percent),
        regression: certain.is_some_and(|change| judge.exceeds_limit(change)),
    }
}

impl Diff {
    /// Fills in the names of the regressions, and of the uncertain rows that are under the limit.
    fn list_findings(&mut self) {
        let variants = self.kernels.iter().flat_map(|kernel| {
            // A kernel is named only if none of its variants is.
            let alone =
                kernel.regression && !kernel.variants.iter().any(|variant| variant.regression);
            kernel.variants.iter().chain(alone.then_some(kernel))
        });
        let ranges =
            self.ranges.iter().flat_map(|range| [range].into_iter().chain(range.device.as_deref()));
        let time = self.whole_run.as_ref().map(|whole| &whole.time_without_compilation);
        let tables: [(Subject, Vec<&Row>); 6] = [
            (Subject::Kernels, variants.collect()),
            (Subject::Transfers, self.transfers.iter().collect()),
            (Subject::Calls, self.calls.iter().filter(|call| call.regression).collect()),
            (Subject::Ranges, ranges.collect()),
            (Subject::Kernels, vec![&self.device]),
            (Subject::Time, Vec::from_iter(time)),
        ];
        for (subject, rows) in tables {
            for row in rows {
                let grew_past = |limit| row.change_percent.is_some_and(|change| change > limit);
                let may_fail =
                    self.fail_on.contains(&subject) && self.fail_above.is_some_and(grew_past);
                if row.regression {
                    self.regressions.push(row.name.clone());
                } else if may_fail && !matches!(row.verdict, Verdict::Same | Verdict::Compiling) {
                    self.uncertain.push(row.name.clone());
                }
            }
        }
        self.regressions.extend(self.memory.regression.then(|| "peak memory".to_owned()));
    }
}

impl Sides<'_> {
    /// A cell for a time that each run has once.
    fn totals(self, time: &dyn Fn(&Run) -> u64) -> Cell {
        let measure = |run| Measure::of_total(time(run).min(1), time(run), Noise::SHARED);
        let [old, new] = [self.old, self.new].map(|runs| runs.iter().map(measure).collect());
        Cell { shape: Default::default(), old, new, medians_ns: [None; 2] }
    }
}
