//! Arranges the counters that the user named into passes. A pass is a set of counters that the
//! hardware can sample at the same time.

use crate::backend::Metric;
use crate::{Backend, Preset, Problem, cupti, perf};
use clprof_text::{printable, suggestion};
use std::path::Path;

/// Counters that are reported together. Each dispatch gets one group, and the groups rotate.
#[derive(Debug, PartialEq)]
pub struct Group {
    /// The index of the pass that samples the group's counters.
    pub pass: usize,
    /// The index of each of the group's counters within that pass.
    pub columns: Vec<usize>,
}

/// The groups and passes of one device. Groups that fit together share a pass, so that the sampler
/// need not be restarted between them.
#[derive(Debug, Default)]
pub struct Plan {
    pub passes: Vec<Vec<Metric>>,
    pub groups: Vec<Group>,
}

impl Plan {
    /// Plans the counters in `request` that the device has, and returns a message for each that it
    /// lacks.
    pub fn new(backend: &dyn Backend, request: &[Vec<String>]) -> (Self, Vec<Problem>) {
        let (mut plan, mut problems) = (Self::default(), Vec::new());
        let mut caveat = None;
        for names in request {
            let mut metrics = Vec::new();
            for name in names {
                match expand(backend, name) {
                    Ok(more) => metrics = union(&metrics, &more),
                    Err(problem) => problems.push(problem),
                }
            }
            if names.iter().any(|name| Preset::from_name(name).is_some()) {
                caveat = backend.caveat();
            }
            let mut parts = Vec::new();
            for metric in metrics {
                place(backend, &mut parts, &[metric]);
            }
            for part in parts {
                let pass = place(backend, &mut plan.passes, &part);
                let column = |metric| plan.passes[pass].iter().position(|other| other == metric);
                plan.groups.push(Group { pass, columns: part.iter().filter_map(column).collect() });
            }
        }
        problems.extend(caveat);
        (plan, problems)
    }

    /// The metrics of a group, each with its index in the pass.
    pub fn metrics(&self, group: usize) -> impl Iterator<Item = (usize, &Metric)> {
        let Group { pass, columns } = &self.groups[group];
        columns.iter().map(|&column| (column, &self.passes[*pass][column]))
    }

    /// The names in each group.
    pub fn names(&self) -> Vec<Vec<String>> {
        let names = |group| self.metrics(group).map(|(_, metric)| metric.name.clone()).collect();
        (0..self.groups.len()).map(names).collect()
    }
}

fn expand(backend: &dyn Backend, name: &str) -> Result<Vec<Metric>, Problem> {
    if let Some(preset) = Preset::from_name(name) {
        let metrics = Some(backend.preset_metrics(preset)).filter(|metrics| !metrics.is_empty());
        return metrics.ok_or_else(|| format!("it has no counter of the preset {name}"));
    }
    match backend.resolve(name) {
        Some(Ok(metric)) => Ok(vec![metric]),
        Some(Err(why)) => Err(format!("cannot count {}: {why}", printable(name))),
        None => Err(unknown(name, &backend.names())),
    }
}

fn union(first: &[Metric], second: &[Metric]) -> Vec<Metric> {
    first.iter().chain(second.iter().filter(|metric| !first.contains(metric))).cloned().collect()
}

/// Adds `metrics` to the first of `bins` that has room, or to a new one, and returns its index.
fn place(backend: &dyn Backend, bins: &mut Vec<Vec<Metric>>, metrics: &[Metric]) -> usize {
    for (index, bin) in bins.iter_mut().enumerate() {
        let joined = union(bin, metrics);
        if backend.fits(&joined) {
            *bin = joined;
            return index;
        }
    }
    bins.push(metrics.to_vec());
    bins.len() - 1
}

fn unknown(name: &str, known: &[String]) -> Problem {
    let known = known.iter().map(String::as_str).chain(Preset::ALL.map(Preset::name));
    let hint = suggestion(name, known);
    format!("unknown counter '{}'{hint} 'clprof counters' lists them all", printable(name))
}

/// Refuses, before the program starts, a counter name that no device of this machine has. If no GPU
/// can be asked, a name in NVIDIA's style is accepted, and the layer later reports what is missing.
pub fn check(request: &[Vec<String>], cupti: Option<&Path>) -> Result<(), Problem> {
    let is_plain = |name: &str| Preset::from_name(name).is_some() || perf::knows(name);
    let mut others = request.iter().flatten().filter(|name| !is_plain(name)).peekable();
    if others.peek().is_none() {
        return Ok(());
    }
    let gpus = cupti::catalogs(cupti);
    let may_exist = |name: &str| match &gpus {
        Some(gpus) => gpus.iter().any(|gpu| gpu.complete(name).is_some()),
        None => name.contains("__"),
    };
    others.find(|name| !may_exist(name)).map_or(Ok(()), |name| {
        let known = gpus.iter().flatten().flat_map(cupti::Catalog::names).chain(perf::names());
        Err(unknown(name, &known.collect::<Vec<_>>()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::scripted::Scripted;

    fn plan(request: &str) -> (Plan, Vec<Problem>) {
        let group = |names: &str| names.split(',').map(str::to_owned).collect();
        Plan::new(&Scripted::default(), &request.split(';').map(group).collect::<Vec<_>>())
    }

    #[test]
    fn a_group_that_does_not_fit_is_split() {
        let (plan, problems) = plan("MEMORY,reads,flops");
        assert_eq!(problems, [""; 0]);
        assert_eq!(plan.names(), [vec!["reads", "writes"], vec!["flops"]]);
        assert_eq!(plan.passes.len(), 2);
    }

    #[test]
    fn groups_that_fit_together_share_a_pass() {
        let (plan, _) = plan("reads;writes;reads");
        assert_eq!(plan.passes.len(), 1);
        assert_eq!(plan.names(), [["reads"], ["writes"], ["reads"]]);
    }

    #[test]
    fn a_bad_name_gets_the_nearest_and_leaves_the_rest() {
        let (plan, problems) = plan("wrtes,reads;compute");
        assert_eq!(plan.names(), [["reads"]]);
        assert!(problems[0].starts_with("unknown counter 'wrtes'; did you mean writes?"));
        assert_eq!(problems[1], "it has no counter of the preset compute");
    }

    #[test]
    fn only_names_that_cannot_exist_are_refused_up_front() {
        let check = |name: &str| check(&[vec![name.into()]], Some("/no/cupti".as_ref()));
        for name in ["memory", "cycles", "Task-Clock", "dram__bytes_read.sum"] {
            assert_eq!(check(name), Ok(()));
        }
        assert!(check("task-clok").unwrap_err().contains("did you mean task-clock?"));
        assert!(check("memroy").unwrap_err().contains("did you mean memory?"));
    }
}
