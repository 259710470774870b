//! The lines that threads were at while the devices were idle.

use super::StackRow;
use crate::stacks::Site;
use crate::{grow, sum};
use clprof_format::schema::Frame;
use clprof_format::stack::short_name;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The samples of one site. Where there is no line, they are those of a function or a module.
#[derive(Debug, Default, Serialize)]
pub struct HostLine {
    #[serde(flatten)]
    pub site: Site,
    /// The text of its line.
    pub text: Option<String>,
    /// The time that threads spent here, added up over threads, while no thread was in an OpenCL call
    /// and no device had work.
    pub idle_ns: u64,
    /// The part of it in which they were asleep or blocked.
    pub asleep_ns: u64,
    /// The innermost function below it that had most of that time.
    pub callee: Option<String>,
}

/// The frames below a site, innermost first, and the time that went to them.
type Below<'a> = (&'a [Arc<Frame>], u64);

pub fn by_line(rows: &[StackRow]) -> Vec<HostLine> {
    let mut lines = BTreeMap::<Site, (HostLine, Vec<Below>)>::new();
    for row in rows {
        let (site, text, below) = match row.site().map(|index| (&row.frames[index], index)) {
            // A sample can land on any instruction, so keeping offsets would give each sample a row
            // of its own.
            Some((frame, index)) if frame.is_own() || frame.is_python() => (
                Site { offset: None, ..Site::of(frame) },
                frame.text.as_ref(),
                &row.frames[..index],
            ),
            // Where nothing is the program's own, as on a driver's thread, a row is a whole library.
            Some((frame, _)) => (
                Site { module: Some(frame.module.clone()), ..Site::default() },
                None,
                &row.frames[..],
            ),
            None => Default::default(),
        };
        let (line, callees) = lines.entry(site).or_default();
        line.text = line.text.take().or_else(|| text.cloned());
        grow(&mut line.idle_ns, row.costs.idle_ns);
        grow(&mut line.asleep_ns, row.costs.asleep_ns);
        callees.push((below, row.costs.idle_ns));
    }
    let finish = |(site, (line, below)): (Site, (HostLine, _))| HostLine {
        site,
        callee: hottest(below, line.idle_ns),
        ..line
    };
    let mut lines: Vec<_> = lines.into_iter().map(finish).collect();
    lines.sort_by_key(|line| Reverse(line.idle_ns));
    lines
}

/// Follows the calls inwards for as long as one function has more than half of `whole_ns`, and gives
/// the last that has a name, or else the first one's module.
fn hottest(mut paths: Vec<Below>, whole_ns: u64) -> Option<String> {
    let mut hottest = None;
    loop {
        let mut by_callee = BTreeMap::<_, Vec<Below>>::new();
        for (frames, ns) in paths {
            if let [inner @ .., callee] = frames {
                by_callee
                    .entry((callee.function.as_deref(), callee.module_name()))
                    .or_default()
                    .push((inner, ns));
            }
        }
        let has_most =
            |(_, paths): &(_, Vec<Below>)| sum(paths.iter().map(|path| path.1)) > whole_ns / 2;
        let Some(((function, module), inner)) = by_callee.into_iter().find(has_most) else {
            return hottest;
        };
        hottest = function.map(short_name).or(hottest).or_else(|| Some(module.to_owned()));
        paths = inner;
    }
}
