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
    // NVIDIA gives a migration that moves nothing a longer time than its call and its wait take
    // together, so no place is early enough for it.
    let is_too_long = "name like '%migrate_mem%' and early = 0 \
        and exists (select 1 from track where name like 'Device %: NVIDIA%')";
    let wrong = trace.rows(&format!(
        "select * from ({commands}) where early > 0 or late > 0 and not ({is_too_long}) limit 10"
    ));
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

/// The elements of an array.
#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("expected an array, got {array}"))
}

/// A whole number.
#[track_caller]
pub fn int(number: &Value) -> i64 {
    number.as_i64().unwrap_or_else(|| panic!("expected a whole number, got {number}"))
}

/// Some columns of a table, as an array for each row.
#[track_caller]
pub fn columns(table: &Value, keys: &[&str]) -> Value {
    let cells = |row: &Value| keys.iter().map(|key| row[key].clone()).collect::<Value>();
    items(table).iter().map(cells).collect()
}

/// One of the report's tables as `{name: count}`.
#[track_caller]
pub fn counts_by_name(table: &Value) -> Value {
    items(table).iter().map(|row| (row["name"].as_str().unwrap(), row["count"].clone())).collect()
}

/// The rows that `clprof export` gives for the run's trace.
#[track_caller]
pub fn exported(outcome: &Outcome, what: &str) -> Value {
    let export = Run::clprof_command(["export", "--format", "jsonl", "--what", what]);
    let lines = export.arg(outcome.trace_path()).bare().stdout;
    lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// `tests/programs/script.c` with these steps.
pub fn script(driver: Driver, steps: &str) -> Run {
    Run::program("script", driver).args(steps.split(' '))
}

/// A SPIR-V file with the kernel `from_il`.
pub fn spirv_module() -> std::path::PathBuf {
    let assemble = Run::command(need_tool("spirv-as")).args(["--target-env", "spv1.0"]);
    let assemble = assemble.arg(repository("tests/programs/from_il.spvasm"));
    assemble.args(["-o", "module.spv"]).bare().folder.join("module.spv")
}

/// The report's warnings that hold these words.
#[track_caller]
pub fn warnings_with<'a>(report: &'a Value, words: &str) -> Vec<&'a str> {
    let warnings = items(&report["warnings"]).iter().filter_map(Value::as_str);
    warnings.filter(|warning| warning.contains(words)).collect()
}
