//! The rule `failed-calls`, about errors that the program may have ignored.

use super::{Advice, Concern, Rule, Run};
use crate::failed_builds::is_build;
use crate::faults::is_a_query;
use crate::grow;
use crate::names::demangle;
use crate::stacks::{ByStack, Share};
use clprof_format::read::{AnyFact, Event, Kind, State};
use clprof_format::schema::Category;
use clprof_text::counted;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const FAILED_CALLS: Rule = Rule {
    name: "failed-calls",
    action: "look at what failed",
    native: "A call or command that fails does nothing, so check that the program handles each. \
             --call-args records the arguments, and clprof export --what calls --format text shows them.",
    pyopencl: "PyOpenCL raises an error for each, so check that no except clause hides one that matters. \
               --call-args records the arguments, and clprof export --what calls --format text shows them.",
    python: "Check whether the library then fell back to the host, or left its result unset. --call-args \
             records the arguments, and clprof export --what calls --format text shows them.",
};

const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct Failures {
    /// By function or command, and error.
    counts: BTreeMap<(String, String), u64>,
    total_ns: u64,
    /// The failed queries, and all other failures.
    queries: ByStack,
    others: ByStack,
}

impl Failures {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        let (name, error, count, stack) = match &event.kind {
            Kind::Call(call) => (event.name, call.error, 1, call.stack),
            Kind::Command(command) if command.state == State::Failed => {
                (event.name, command.problem(), 1, command.stack())
            }
            // A summary does not say which errors.
            Kind::Fact(AnyFact::Summary(row)) if row.category == Category::Api => {
                (row.name.as_str(), Some(""), row.errors, None)
            }
            _ => return,
        };
        // A failed build leads the summary, with its log.
        let Some(error) =
            error.filter(|error| count > 0 && !is_build(name) && !is_a_search(name, error))
        else {
            return;
        };
        grow(self.counts.entry((name.to_owned(), error.to_owned())).or_default(), count);
        grow(&mut self.total_ns, event.duration_ns);
        let by_stack = if is_a_query(name) { &mut self.queries } else { &mut self.others };
        by_stack.add(stack, Share { count, ..Share::default() });
    }

    /// A failed query counts only in a process that a signal killed, because programs routinely
    /// query what a driver may not support and go on without the answer.
    pub fn advise(&self, run: &Run) -> Option<Advice> {
        let survived = run.process.signal.is_none();
        let mut counts: Vec<_> =
            self.counts.iter().filter(|((name, _), _)| !(survived && is_a_query(name))).collect();
        counts.sort_by_key(|entry| Reverse(entry.1));
        let mut named: Vec<_> = (counts.iter().take(MOST_NAMED))
            .map(|((name, error), count)| {
                let with = if error.is_empty() { "" } else { " with " };
                format!("{} failed {}{with}{error}", demangle(name), counted(**count, "time"))
            })
            .collect();
        let others =
            counts.iter().skip(MOST_NAMED).map(|entry| *entry.1).reduce(u64::saturating_add);
        named.extend(others.map(|others| counted(others, "more failure")));
        let mut blamed = self.others.clone();
        if !survived {
            blamed.merge(&self.queries);
        }
        let advice = run.advice(&FAILED_CALLS, self.total_ns, &blamed, named.join("; ") + ".");
        (!counts.is_empty()).then_some(Advice { concern: Concern::Correctness, ..advice })
    }
}

/// Whether an error is the normal result of looking for a device, which programs do by asking each
/// platform until one has it.
fn is_a_search(function: &str, error: &str) -> bool {
    matches!(function, "clGetDeviceIDs" | "clCreateContextFromType")
        && matches!(error, "CL_DEVICE_NOT_FOUND" | "")
}
