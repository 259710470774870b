//! Lines two reports up. The fields are the keys of the JSON.

pub mod noise;

use crate::{Report, sum, tables};
use noise::{DEDICATED, Measure, Noise, SHARED, Shift};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A change of less than this share of its table's time is not worth a verdict.
const LEAST_SHARE: f64 = 0.01;

/// How often a program polls depends on how long it has to wait.
const POLLING: &str = "clGetEventInfo";

#[derive(Serialize)]
pub struct Diff {
    pub schema: u32,
    pub old: String,
    pub new: String,
    pub fail_above: Option<f64>,
    /// What `--fail-above` caught.
    pub regressions: Vec<String>,
    pub warnings: Vec<String>,
    pub kernels: Vec<Row>,
    pub transfers: Vec<Row>,
    pub calls: Vec<Row>,
    /// All kernels and transfers together.
    pub device: Row,
    pub memory: Memory,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub old: Side,
    pub new: Side,
    /// Of the total, as measured; none if there was nothing before.
    pub change_percent: Option<f64>,
    /// The part of it that noise cannot explain.
    pub certain_percent: Option<f64>,
    pub verdict: Verdict,
    pub regression: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Side {
    pub count: u64,
    pub total_ns: u64,
    pub estimated: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Slower,
    Faster,
    Added,
    Removed,
}

#[derive(Serialize)]
pub struct Memory {
    pub old_peak_bytes: u64,
    pub new_peak_bytes: u64,
    pub change_percent: Option<f64>,
    pub regression: bool,
}

/// One name in both runs.
struct Pair {
    name: String,
    sides: [Side; 2],
    shift: Shift,
}

pub fn compare(old: &Report, new: &Report, fail_above: Option<f64>, warnings: Vec<String>) -> Diff {
    let limit = fail_above.unwrap_or(f64::INFINITY);
    let mut devices = old.processes.iter().chain(&new.processes).flat_map(|p| &p.devices);
    let noise = if devices.any(|device| device.kind == "cpu") { SHARED } else { DEDICATED };
    let kernels = pairs(&old.kernels, &new.kernels, noise);
    let transfers = pairs(&old.transfers, &new.transfers, noise);
    let all = together(kernels.iter().chain(&transfers));
    let least_ns = all.sides[0].total_ns as f64 * LEAST_SHARE;
    let judge = |pair: Pair| pair.judge(noise, least_ns, limit);

    let calls = pairs(&old.calls, &new.calls, SHARED);
    let least_call_ns = together(calls.iter()).sides[0].total_ns as f64 * LEAST_SHARE;
    let judge_call = |pair: Pair| {
        let mut row = pair.judge(SHARED, least_call_ns, limit);
        // A call's time is mostly that of the device, or of the driver's cache. Its count is not.
        let more = change_percent(row.old.count, row.new.count).is_some_and(|more| more > limit);
        row.regression &= more && row.name != POLLING;
        row
    };

    let [old_peak_bytes, new_peak_bytes] = [old, new].map(|run| run.objects.memory.peak_bytes);
    let change_percent = change_percent(old_peak_bytes, new_peak_bytes);
    let regression = change_percent.is_some_and(|change| change > limit);
    let mut diff = Diff {
        schema: 1,
        old: old.traces.concat(),
        new: new.traces.concat(),
        fail_above,
        regressions: Vec::new(),
        warnings,
        kernels: kernels.into_iter().map(judge).collect(),
        transfers: transfers.into_iter().map(judge).collect(),
        calls: calls.into_iter().map(judge_call).collect(),
        device: judge(all),
        memory: Memory { old_peak_bytes, new_peak_bytes, change_percent, regression },
    };
    let rows = diff.kernels.iter().chain(&diff.transfers).chain(&diff.calls).chain([&diff.device]);
    diff.regressions = rows.filter(|row| row.regression).map(|row| row.name.clone()).collect();
    diff.regressions.extend(regression.then(|| "peak memory".to_owned()));
    diff
}

/// By name, with those that moved most first.
fn pairs(old: &[tables::Row], new: &[tables::Row], noise: Noise) -> Vec<Pair> {
    let mut names = BTreeMap::<&str, [Measure; 2]>::new();
    for (side, rows) in [old, new].into_iter().enumerate() {
        rows.iter()
            .for_each(|row| names.entry(&row.name).or_default()[side].add(&row.stats, noise));
    }
    let pair = |(name, measures): (&str, [Measure; 2])| Pair {
        name: name.to_owned(),
        sides: measures.map(|m| Side {
            count: m.count,
            total_ns: m.total_ns,
            estimated: m.estimated,
        }),
        shift: Shift::between(&measures[0], &measures[1], noise),
    };
    let mut pairs: Vec<_> = names.into_iter().map(pair).collect();
    pairs.sort_by_key(|pair| Reverse(pair.sides[0].total_ns.abs_diff(pair.sides[1].total_ns)));
    pairs
}

/// It catches work that moved to a new name, or grew a little under each of many.
fn together<'a>(pairs: impl Iterator<Item = &'a Pair> + Clone) -> Pair {
    let mut shift = Shift::default();
    pairs.clone().for_each(|pair| shift.add(&pair.shift));
    let sides = [0, 1].map(|side| {
        let mut sides = pairs.clone().map(|pair| pair.sides[side]);
        Side {
            count: sum(sides.clone().map(|side| side.count)),
            total_ns: sum(sides.clone().map(|side| side.total_ns)),
            estimated: sides.any(|side| side.estimated),
        }
    });
    Pair { name: "all device time".into(), sides, shift }
}

impl Pair {
    fn judge(self, noise: Noise, least_ns: f64, limit: f64) -> Row {
        let ([old, new], certain) = (self.sides, 100.0 * self.shift.certain(noise, least_ns));
        let verdict = match (old.count, new.count) {
            (0, 1..) => Verdict::Added,
            (1.., 0) => Verdict::Removed,
            _ if certain > 0.0 => Verdict::Slower,
            _ if certain < 0.0 => Verdict::Faster,
            _ => Verdict::Same,
        };
        Row {
            name: self.name,
            old,
            new,
            change_percent: change_percent(old.total_ns, new.total_ns),
            certain_percent: (old.total_ns > 0).then_some(certain),
            verdict,
            regression: old.total_ns > 0 && certain > limit,
        }
    }
}

fn change_percent(old: u64, new: u64) -> Option<f64> {
    (old > 0).then(|| 100.0 * (new as f64 - old as f64) / old as f64)
}
