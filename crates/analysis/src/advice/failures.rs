//! `failed-calls`

use super::Advice;
use crate::grow;
use clprof_format::read::{AnyFact, Event, Kind, State};
use clprof_format::schema::Category;
use clprof_text::counted;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const FIX: &str = "Check every result: a call that fails does nothing, so what follows may be \
                   wrong. --call-args records the arguments, and clprof export --what calls \
                   --format text shows them.";

const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct Failures {
    /// By function or command, and error.
    counts: BTreeMap<(String, String), u64>,
    total_ns: u64,
}

impl Failures {
    pub fn add(&mut self, event: &Event) {
        let (name, error, count) = match event.kind {
            Kind::Call(call) => (event.name, call.error, 1),
            Kind::Command(command) if command.state == State::Failed => {
                (event.name, command.problem(), 1)
            }
            // A summary does not say which errors.
            Kind::Fact(AnyFact::Summary(row)) if row.category == Category::Api.name() => {
                (row.name.as_str(), Some(""), row.errors)
            }
            _ => return,
        };
        let Some(error) = error.filter(|error| count > 0 && !is_a_search(name, error)) else {
            return;
        };
        let sum = self.counts.entry((name.to_owned(), error.to_owned())).or_default();
        *sum = sum.saturating_add(count);
        grow(&mut self.total_ns, event.duration_ns);
    }

    pub fn advise(&self) -> Option<Advice> {
        let mut counts: Vec<_> = self.counts.clone().into_iter().collect();
        counts.sort_by_key(|entry| Reverse(entry.1));
        let mut named: Vec<_> = (counts.iter().take(MOST_NAMED))
            .map(|((name, error), count)| {
                let with = if error.is_empty() { "" } else { " with " };
                format!("{name} failed {}{with}{error}", counted(*count, "time"))
            })
            .collect();
        let others = counts.iter().skip(MOST_NAMED).map(|e| e.1).reduce(u64::saturating_add);
        named.extend(others.map(|others| counted(others, "more failure")));
        let message = named.join("; ") + ".";
        (!counts.is_empty()).then(|| Advice::new("failed-calls", FIX, self.total_ns, message))
    }
}

/// Programs look for a device by asking each platform until one has it.
fn is_a_search(function: &str, error: &str) -> bool {
    matches!(function, "clGetDeviceIDs" | "clCreateContextFromType")
        && matches!(error, "CL_DEVICE_NOT_FOUND" | "")
}
