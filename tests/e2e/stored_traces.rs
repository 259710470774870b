//! Traces that released versions wrote still give the same numbers.
//!
//! `tests/traces/format-N` holds a trace of each way of recording, and beside each the figures that
//! its own version of `clprof report` gave. None of those files is ever made again.

use crate::harness::*;
use std::fs;

pub fn tests(suite: &mut Suite) {
    suite.cases(&["format-1", "format-2"], every_stored_trace_gives_its_stored_figures);
}

fn every_stored_trace_gives_its_stored_figures(format: &str) {
    let entries = fs::read_dir(repository("tests/traces").join(format)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let traces: Vec<_> = paths.filter(|path| path.extension().unwrap() == "pftrace").collect();
    assert!(!traces.is_empty());
    for trace in traces {
        let stored = serde_json::from_slice(&fs::read(trace.with_extension("json")).unwrap());
        let report = Run::clprof_command(["report", "--format=json"]).arg(&trace).bare().json();
        assert_holds(&report, &stored.unwrap(), &trace.display().to_string());
    }
}

/// Every key of `stored` is in `actual` with the same value. Later versions may add keys.
#[track_caller]
fn assert_holds(actual: &Value, stored: &Value, path: &str) {
    match (actual, stored) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(key, value)| {
                assert_holds(&actual[key], value, &format!("{path} .{key}"))
            });
        }
        (Value::Array(rows), Value::Array(stored)) if rows.len() == stored.len() => {
            for (index, (row, stored)) in rows.iter().zip(stored).enumerate() {
                assert_holds(row, stored, &format!("{path} [{index}]"));
            }
        }
        _ => assert_eq!(actual, stored, "{path}"),
    }
}
