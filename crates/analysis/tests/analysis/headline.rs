//! The sentences that lead a report.

use crate::Analysed;
use clprof_format::schema::{End, Ending};
use clprof_scenes::{MS, Trace};
use serde_json::json;

fn cold_start() -> Trace {
    let mut trace = Trace::new();
    trace.call("clBuildProgram", 3000 * MS).kernel("blur", 64, 1000 * MS);
    trace
}

#[test]
fn the_largest_cause_and_the_first_advice_lead() {
    let sentences = [
        "The device was idle for 75% of the run while programs were being compiled.",
        "Of 1.00 s of device time, blur took 100%.",
        "First, see whether a second run still compiles (advice 1).",
    ];
    assert_eq!(cold_start().exit().json()["headline"], json!(sentences));
}

#[test]
fn a_crash_comes_before_any_advice_and_an_interruption_does_not() {
    let last_sentence = |signal| {
        let end = End { ending: Ending::Signal, signal: Some(signal), ..End::default() };
        cold_start().fact(&end).json()["headline"][2].clone()
    };
    assert_eq!(last_sentence(11), "First, find out why the program crashed with SIGSEGV.");
    assert_eq!(last_sentence(2), "First, see whether a second run still compiles (advice 1).");
}
