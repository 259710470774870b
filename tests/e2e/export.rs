//! `clprof export`

use crate::harness::*;
use std::fs;
use std::path::Path;

pub fn tests(suite: &mut Suite) {
    suite.test(rows_agree_with_trace_processor);
    suite.test(the_call_log_reads_like_strace);
    suite.test(each_allocation_has_its_size_lifetime_and_address);
    suite.test(programs_come_back_byte_for_byte);
    suite.test(counters_have_their_columns_and_unique_ids);
    suite.cases(&["pandas", "duckdb"], a_reader_takes_the_rows_as_they_are);
    suite.test(it_spares_its_input_and_ends_quietly_at_a_closed_pipe);
}

fn exportable() -> Outcome {
    Run::program("exportable", Driver::Mock).switch("call-args").layer()
}

fn export(what: &str, format: &str, traces: &[&Path]) -> String {
    Run::clprof_command(["export", "--what", what, "--format", format]).args(traces).bare().stdout
}

/// Some columns of each row.
fn rows(what: &str, traces: &[&Path], columns: &[&str]) -> Vec<Value> {
    let row = |line| {
        let row: Value = serde_json::from_str(line).unwrap();
        columns.iter().map(|column| row.get(column).unwrap().clone()).collect()
    };
    export(what, "jsonl", traces).lines().map(row).collect()
}

fn rows_agree_with_trace_processor() {
    let trace = exportable().trace();
    let mut calls = rows("calls", &[&trace.path], &["start_ns", "duration_ns", "name", "error"]);
    calls.sort_by_key(|call| call[0].as_u64());
    let sql = "select ts, dur, name, $error from slice where category = 'opencl.api' order by ts";
    assert_eq!(Value::from(calls), trace.rows(sql));

    let commands = rows("commands", &[&trace.path], &["start_ns", "duration_ns", "name", "bytes"]);
    let sql = "select ts, dur, name, $bytes from slice
               where category in ('opencl.kernel', 'opencl.transfer') order by ts";
    assert_eq!(Value::from(commands), trace.rows(sql));
    let links = rows("commands", &[&trace.path], &["command_id", "waits_for"]);
    assert_eq!(links[1][1], links[0][0].to_string());
}

fn the_call_log_reads_like_strace() {
    let log = export("calls", "text", &[&exportable().trace_path()]);
    let line = |start: &str| log.lines().find(|line| line.contains(start)).unwrap();
    assert!(
        line("clCreateBuffer(context=context 0, flags=CL_MEM_COPY_HOST_PTR")
            .contains(") = buffer 0 <"),
        "{log}"
    );
    assert!(line("clEnqueueReadBuffer(").contains(") = CL_INVALID_MEM_OBJECT <"), "{log}");
    assert!(log.lines().all(|line| line.starts_with('[') && line.ends_with("s>")), "{log}");
}

fn each_allocation_has_its_size_lifetime_and_address() {
    let run = exportable();
    let columns = ["type", "bytes", "address", "alloc_ns", "free_ns", "lifetime_ns"];
    let [buffer, svm] = &rows("memory", &[&run.trace_path()], &columns)[..] else { panic!() };
    let lifetime = buffer[4].as_u64().unwrap() - buffer[3].as_u64().unwrap();
    assert_eq!(*buffer, json!(["buffer", 1024, null, buffer[3], buffer[4], lifetime]));
    assert_eq!(*svm, json!(["svm", 4096, run.stdout.trim(), svm[3], null, null]));
}

fn programs_come_back_byte_for_byte() {
    let (run, folder) = (exportable(), scratch());
    let (trace, pid) = (run.trace_path(), run.report()["processes"][0]["pid"].clone());
    let command = Run::clprof_command(["export", "--what", "programs", "-o"]).arg(&folder);
    command.args([&trace, &trace]).bare();
    let given = fs::read_dir(run.folder.join("given")).unwrap().map(|file| file.unwrap());
    let given: Vec<_> = given.collect();
    let second = folder.join(format!("pid-{pid}"));
    for folder in [&folder, &second] {
        for file in &given {
            let exported = fs::read(folder.join(file.file_name())).ok();
            assert_eq!(exported, fs::read(file.path()).ok(), "{file:?}");
        }
        assert!(
            fs::read_to_string(folder.join("clkp_p2.spvasm")).unwrap().contains("OpCapability")
        );
    }
    assert_eq!(fs::read_dir(second).unwrap().count(), given.len() + 1);
}

fn counters_have_their_columns_and_unique_ids() {
    need_perf_events();
    let run = Run::program("launches", Driver::Pocl).arg("3").option("counters", "task-clock");
    let trace = run.layer().trace_path();
    let csv = export("counters", "csv", &[&trace]);
    let columns = "dispatch_id,gpu_id,kernel_id,lds_per_workgroup,counter_id,counter_name,\
                   counter_value,kernel_name,pid,";
    assert!(csv.starts_with(columns), "{csv}");
    let launches = rows("commands", &[&trace, &trace], &["command_id", "name"]);
    let launches: Vec<_> = launches.into_iter().filter(|row| row[1] == "inc").collect();
    let counted = rows("counters", &[&trace, &trace], &["dispatch_id", "kernel_name"]);
    assert!(counted == launches && counted.len() == 6 && counted[0] != counted[3], "{counted:?}");
}

fn a_reader_takes_the_rows_as_they_are(reader: &str) {
    let readers = need_wheel(&format!("readers/{reader}")).with_file_name("");
    let (trace, folder) = (exportable().trace_path(), scratch());
    for format in ["csv", "jsonl"] {
        for what in ["calls", "commands", "memory"] {
            let file = folder.join(format!("{what}.{format}"));
            let command = Run::clprof_command(["export", "--what", what, "-o"]);
            command.args([&file, &trace, &trace]).bare();
        }
        let script = repository("tests/programs/read_exports.py");
        let python = Run::command("python3").env("PYTHONPATH", &readers);
        let read = python.arg(script).args([reader, format]).within(&folder).bare();
        let joined = "clEnqueueNDRangeKernel inc 4\nclEnqueueReadBuffer read_buffer 2\n";
        assert_eq!(read.stdout, format!("{joined}{} bytes\n", 2 * (1024 + 4096)), "{format}");
    }
}

fn it_spares_its_input_and_ends_quietly_at_a_closed_pipe() {
    let trace = Run::program("launches", Driver::Mock).arg("5000").layer().trace_path();
    let before = fs::read(&trace).unwrap();
    let onto_itself = Run::clprof_command(["export", "--what", "calls", "-o"]).args([&trace; 2]);
    assert_eq!(onto_itself.attempt(Mode::Bare).status.code(), Some(2));
    assert!(fs::read(&trace).unwrap() == before);
    for format in ["csv", "jsonl", "text"] {
        let script = format!(
            "set -o pipefail; \"$0\" export --what calls --format {format} \"$1\" | head -1"
        );
        let piped =
            Run::command("bash").args(["-c", &script]).args([&clprof_path(), &trace]).bare();
        assert_eq!((piped.stdout.lines().count(), piped.stderr.as_str()), (1, ""));
    }
}
