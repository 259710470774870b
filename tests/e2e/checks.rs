//! What many tests ask of a trace, a report or the mock's record.

use crate::harness::*;

/// The condition for slices of commands that ran.
pub const COMMAND: &str = "category in ('opencl.kernel', 'opencl.transfer', 'opencl.sync')";
/// The condition for slices of kernels that ran.
pub const KERNEL: &str = "category = 'opencl.kernel'";

/// The count of a row of one of the report's tables; 0 without one.
pub fn count_of(table: &Value, name: &str) -> i64 {
    let rows = table.as_array().unwrap().iter().filter(|row| row["name"] == name);
    rows.map(|row| row["count"].as_i64().unwrap()).sum()
}

/// The report is of a whole run with this many launches of `inc`, all of them timed.
#[track_caller]
pub fn assert_whole(report: &Value, launches: i64) {
    let inc = row_named(&report["kernels"], "inc");
    let found = json!([
        report["complete"],
        report["lost_records"],
        inc["count"],
        inc["timed"],
        report["unfinished"]
    ]);
    assert_eq!(
        found,
        json!([true, 0, launches, launches, []]),
        "complete, lost, launches, timed, unfinished"
    );
}

/// The mock has no object left, and never got a released handle.
#[track_caller]
pub fn assert_balanced(outcome: &Outcome) {
    let record = outcome.mock();
    let none_alive = record["alive"].as_object().unwrap().values().all(|count| count == 0);
    assert!(none_alive && record["invalid_handles"] == 0, "{record}");
}

/// Every command has an arrow from its call, starts after that call did, and ends before the next
/// `clFinish` of the thread returned.
#[track_caller]
pub fn assert_causal(trace: &Trace) {
    let commands = format!(
        "with call as (
           select id, ts, min(iif(name = 'clFinish', ts + dur, null))
                          over (partition by track_id order by ts desc) as finished
           from slice where category = 'opencl.api')
         select command.name, call.ts - command.ts as early, command.ts + command.dur - call.finished as late
         from call join flow on flow.slice_out = call.id join slice command on command.id = flow.slice_in
         where {COMMAND} and command.dur > 0"
    );
    let covered = trace.int(&format!("select count(late) from ({commands})"));
    assert!(covered > 0, "no command is followed by a clFinish");
    assert_eq!(
        trace.int(&format!("select count(*) from ({commands})")),
        trace.count(&format!("{COMMAND} and dur > 0"))
    );
    let wrong =
        trace.rows(&format!("select * from ({commands}) where early > 0 or late > 0 limit 10"));
    assert_eq!(wrong, json!([]), "name, ns before the call, ns after the wait");
}

/// The duration of each kernel, in the order of the calls.
pub fn durations(trace: &Trace) -> Value {
    trace.column(
        "select kernel.dur from slice call join flow on flow.slice_out = call.id
         join slice kernel on kernel.id = flow.slice_in
         where call.category = 'opencl.api' and kernel.category = 'opencl.kernel' order by call.ts",
    )
}

/// The values of `--completion`.
pub const COMPLETIONS: &[&str] = &["poll", "callback"];
