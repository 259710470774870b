//! Objects are counted, leaks get their culprit, and bad handles are recorded.

use crate::checks::*;
use crate::harness::*;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

const FEW: &[Driver] = &[Driver::Mock, Driver::Pocl];

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::ALL, every_kind_is_counted);
    suite.on_each(FEW, Mode::TRACED, leaks_have_a_culprit);
    suite.test(a_trace_from_run_needs_no_binary);
    suite.cases(Mode::TRACED, a_stripped_program_gives_module_and_offset);
    suite.test(fail_on_leak_heeds_suppressions);
    suite.on_each(Driver::ALL, Mode::TRACED, cleaning_up_during_exit_is_no_leak);
    suite.on(Driver::ALL, regaining_an_object_is_no_misuse);
    suite.cases(Mode::TRACED, misuse_has_a_stack);
    suite.on_each(FEW, Mode::TRACED, misuse_is_recorded_before_the_crash);
    suite.cases(Mode::TRACED, sigusr1_lists_live_objects);
    suite.cases(Mode::TRACED, sigusr1_stays_with_a_program_that_handles_it);
    suite.test(the_bare_layer_prints_a_table_at_exit);
    suite.cases(Mode::TRACED, random_sequences_agree_with_the_mock);
}

const SOURCE: &str = "tests/programs/leaks.c";

/// Optimised, without frame pointers. Tail calls would leave no frame to find.
fn leaks_path() -> PathBuf {
    let flags = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-lOpenCL"];
    compile(SOURCE, "leaks-optimised", &flags)
}

fn leaks(way: &str, driver: Driver) -> Run {
    Run::command(leaks_path()).arg(way).on(driver).switch("leaks")
}

/// The line of the program whose comment is `@word`.
fn line(word: &str) -> usize {
    let source = fs::read_to_string(repository(SOURCE)).unwrap();
    1 + source.lines().position(|line| line.ends_with(&format!("// @{word}"))).unwrap()
}

fn every_kind_is_counted(driver: Driver) {
    for (way, mode) in [("leak", Mode::Layer), ("release", Mode::Clprof)] {
        let outcome = Run::program("every_object", driver).arg(way).attempt(mode).success();
        let mut made = BTreeMap::<&str, (u64, u64)>::new();
        for (kind, bytes) in outcome.stdout.lines().filter_map(|line| line.split_once(' ')) {
            let (count, sum) = made.entry(kind).or_default();
            (*count, *sum) = (*count + 1, *sum + bytes.parse::<u64>().unwrap());
        }
        assert!(driver != Driver::Mock || made.len() == 14, "{made:?}");
        let (report, leaked) = (outcome.report(), u64::from(way == "leak"));
        assert_eq!(items(&report["objects"]).len(), made.len(), "{}", report["objects"]);
        for (&kind, &(count, bytes)) in &made {
            let row = row_named(&report["objects"], kind);
            assert_eq!([&row["created"], &row["alive"]], [count, count * leaked], "{way} {kind}");
            if way == "leak" {
                let leak = row_named(&report["leaks"], kind);
                assert_eq!([&leak["count"], &leak["bytes"]], [count, bytes], "{kind}");
            }
        }
        let bytes: u64 = made.values().map(|made| made.1).sum();
        assert_eq!(report["memory"]["leaked_bytes"], bytes * leaked);
        assert_eq!(items(&report["leaks"]).len() as u64, made.len() as u64 * leaked);
        assert_eq!(report["misuse"], json!([]));
    }
}

#[track_caller]
fn assert_culprits(report: &Value) {
    let describe = |leak: &Value| {
        let (first, second) = (&leak["stack"][0], &leak["stack"][1]);
        assert!(first["file"].as_str().is_some_and(|file| file.ends_with(SOURCE)), "{leak:#}");
        assert!(items(&leak["stack"]).iter().any(|frame| frame["function"] == "main"), "{leak:#}");
        let caller = (leak["type"] == "buffer").then(|| &second["line"]);
        let keeps = columns(&leak["keeps"], &["type", "count", "bytes"]);
        let what = [&leak["type"], &leak["count"], &leak["bytes"]];
        json!([what, first["function"], first["line"], caller, keeps])
    };
    // They all keep the context alive. It is listed once, so that the bytes of leaks add up.
    let (parents, context) = (json!([["buffer", 1, 1 << 20]]), json!([["context", 1, 0]]));
    let expected = [
        json!([["sub_buffer", 1, 0], "forget_view", line("view"), null, parents]),
        json!([["buffer", 3, 3003], "forget_buffer", line("buffer"), line("thrice"), context]),
        json!([["buffer", 1, 77], "forget_buffer", line("buffer"), line("once"), []]),
        json!([["event", 1, 0], "forget_event", line("event"), null, [["queue", 1, 0]]]),
    ];
    assert_eq!(items(&report["leaks"]).iter().map(describe).collect::<Vec<_>>(), expected);
    assert_eq!(report["memory"]["leaked_bytes"], (1 << 20) + 3003 + 77);
}

fn leaks_have_a_culprit((driver, mode): (Driver, Mode)) {
    let outcome = leaks("culprits", driver).like_bare(mode);
    assert_culprits(&outcome.trace().report());
    let place = format!("leaks.c:{}", line("view"));
    assert!(mode == Mode::Layer || outcome.stderr.contains(&place), "{}", outcome.stderr);
}

/// A copy of the program that a test may change or remove.
fn copy_of_leaks(tool: &str, flags: &[&str]) -> (Run, PathBuf) {
    let copy = scratch().join("copy");
    Run::command(need_tool(tool)).args(flags).arg(leaks_path()).arg(&copy).bare();
    (Run::command(&copy).arg("culprits").on(Driver::Mock).switch("leaks"), copy)
}

fn a_trace_from_run_needs_no_binary() {
    let (run, copy) = copy_of_leaks("cp", &[]);
    let outcome = run.clprof();
    fs::remove_file(copy).unwrap();
    assert_culprits(&outcome.report());
}

fn a_stripped_program_gives_module_and_offset(mode: Mode) {
    let (run, copy) = copy_of_leaks("objcopy", &["--strip-all"]);
    let report = run.attempt(mode).success().report();
    let frame = &row_named(&report["leaks"], "event")["stack"][0];
    assert_eq!(
        json!([frame["module"], frame["function"], frame["line"]]),
        json!([copy, null, null])
    );
    let offset = format!("{:#x}", frame["offset"].as_u64().unwrap());
    let place = Run::command(need_tool("addr2line")).arg("-e").arg(leaks_path()).arg(offset).bare();
    assert!(place.stdout.contains(&format!("leaks.c:{}", line("event"))), "{}", place.stdout);
}

fn fail_on_leak_heeds_suppressions() {
    let (file, program) = (scratch().join("known"), Run::command(leaks_path()).on(Driver::Mock));
    let judge = |way: &str, suppressions: &str| {
        fs::write(&file, suppressions).unwrap();
        let run = program.clone().arg(way).switch("fail-on-leak").option("suppressions", &file);
        let outcome = run.attempt(Mode::Clprof);
        let verdict = outcome.messages().last().map(|&line| line.to_owned()).unwrap_or_default();
        (outcome.status.code().unwrap(), verdict)
    };
    assert_eq!(judge("at_exit", "").0, 0);
    assert_eq!(judge("culprits", ""), (1, "clprof: --fail-on-leak: 6 objects leaked".into()));
    let some = "# known\nforget_buffer\nevent:forget_*\n";
    assert_eq!(judge("culprits", some), (1, "clprof: --fail-on-leak: 1 object leaked".into()));
    assert_eq!(judge("culprits", "leaks-optimised").0, 0);
    let (status, message) = judge("culprits", "bufer:x");
    assert!(status == 2 && message.ends_with("did you mean buffer?"), "{message}");
    let unreadable = program
        .arg("culprits")
        .switch("fail-on-leak")
        .option("output", "/dev/null")
        .attempt(Mode::Clprof);
    assert_eq!((unreadable.status.code(), unreadable.stdout.as_str()), (Some(2), ""));
    assert!(unreadable.stderr.contains("must be an ordinary file"), "{}", unreadable.stderr);
}

#[track_caller]
fn assert_blameless(report: &Value) {
    assert!(items(&report["objects"]).iter().all(|row| row["alive"] == 0), "{}", report["objects"]);
    let found = json!([report["complete"], report["leaks"], report["misuse"]]);
    assert_eq!(found, json!([true, [], []]), "complete, leaks, misuse");
}

fn cleaning_up_during_exit_is_no_leak((driver, mode): (Driver, Mode)) {
    let run = leaks("at_exit", driver);
    if !run.attempt(Mode::Bare).status.success() {
        skip("the driver crashes by itself when objects are released this late");
    }
    let report = run.attempt(mode).success().report();
    assert_eq!(row_named(&report["objects"], "buffer")["created"], 2);
    assert_blameless(&report);
}

fn regaining_an_object_is_no_misuse(driver: Driver) {
    let run = leaks("regained", driver);
    if !run.attempt(Mode::Bare).status.success() {
        skip("the driver refuses an object that has been released once");
    }
    assert_blameless(&run.layer().report());
}

fn misuses(report: &Value) -> Vec<Value> {
    let row = |it: &Value| json!([it["stack"][0]["line"], it["call"], it["type"], it["id"]]);
    let mut rows: Vec<_> = items(&report["misuse"]).iter().map(row).collect();
    rows.sort_by_key(|row| row[0].as_u64());
    rows
}

fn misuse_has_a_stack(mode: Mode) {
    let trace = leaks("misuse", Driver::Mock).env("MOCK_REUSE", "0").like_bare(mode).trace();
    let expected = [
        json!([line("retain"), "clRetainMemObject", "buffer", 1]),
        json!([line("release"), "clReleaseMemObject", "buffer", 1]),
        json!([line("fill"), "clEnqueueFillBuffer", "buffer", 1]),
        json!([line("argument"), "clSetKernelArg", "buffer", 1]),
        json!([line("wait"), "clWaitForEvents", "event", 1]),
        json!([line("unknown"), "clReleaseSampler", "sampler", null]),
    ];
    let report = trace.report();
    assert_eq!(misuses(&report), expected);
    assert_eq!((trace.count("name = 'misuse'"), &report["leaks"]), (6, &json!([])));
}

fn misuse_is_recorded_before_the_crash((driver, mode): (Driver, Mode)) {
    let outcome = leaks("crash", driver).attempt(mode);
    assert_eq!(outcome.status.signal(), Some(libc::SIGSEGV), "{}", outcome.stderr);
    let report = outcome.report();
    assert_eq!(misuses(&report), [json!([line("crash"), "clReleaseKernel", "kernel", null])]);
    assert_eq!(report["leaks"], json!([]), "a program that crashed had no chance to release");
}

/// The rows `TYPE ALIVE CREATED` of the first table of objects.
fn counts(stderr: &str) -> Vec<String> {
    let rows = stderr.lines().skip_while(|line| !line.ends_with("created")).skip(1);
    let rows = rows.take_while(|line| !line.contains("memory:"));
    rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn sigusr1_lists_live_objects(mode: Mode) {
    let mut running = leaks("waiting", Driver::Mock).start(mode);
    running.wait_for("ready");
    running.signal(libc::SIGUSR1);
    let list = running.wait_for_stderr("live objects of process");
    let expected = ["context", "queue", "buffer", "program", "kernel"];
    assert_eq!(counts(&list), expected.map(|kind| format!("{kind} 1 1")));
    assert!(list.contains("1 buffer (1.00 KiB)"), "{list}");
    assert!(mode == Mode::Layer || list.contains("open_platform at "), "{list}");
    assert_blameless(&running.finish().success().report());
}

fn sigusr1_stays_with_a_program_that_handles_it(mode: Mode) {
    let mut running = leaks("own_handler", Driver::Mock).start(mode);
    running.wait_for("ready");
    running.signal(libc::SIGUSR1);
    running.wait_for("handled");
    let outcome = running.finish().success();
    assert!(!outcome.stderr.contains("live objects of"), "{}", outcome.stderr);
}

fn the_bare_layer_prints_a_table_at_exit() {
    let table = leaks("culprits", Driver::Mock).layer().stderr;
    let expected =
        "context 0 1,queue 0 2,buffer 4 6,sub_buffer 1 1,program 0 1,kernel 0 1,event 1 1";
    assert_eq!(counts(&table).join(","), expected);
    for part in ["3 buffers (2.93 KiB)", "1 event, keeping alive 1 queue", "leaks-optimised+0x"] {
        assert!(table.contains(part), "{part} in {table}");
    }
    let without = Run::command(leaks_path()).arg("culprits").on(Driver::Mock).layer();
    assert_eq!(without.stderr.lines().count(), 1, "{}", without.stderr);
}

fn random_sequences_agree_with_the_mock(mode: Mode) {
    let first = if mode == Mode::Layer { 0 } else { 100 };
    for seed in first..first + 8 {
        let run = Run::program("random_objects", Driver::Mock).args([&seed.to_string(), "3000"]);
        let run = if seed % 4 == 0 { run.switch("leaks") } else { run };
        let outcome = run.attempt(mode).success();
        let (report, mock, own) = (outcome.report(), outcome.mock(), outcome.json());
        let total = |table: &str, column: &str, kind: &str| -> u64 {
            let is_mem = |row: &Value| row["type"].as_str().unwrap().ends_with("buffer");
            let rows = items(&report[table]).iter();
            let rows = rows.filter(|row| row["type"] == kind || kind == "mem" && is_mem(row));
            rows.map(|row| row[column].as_u64().unwrap()).sum()
        };
        for (kind, alive) in mock["alive"].as_object().unwrap() {
            // The mock also counts the events that the layer asked for.
            let created = if kind == "event" { &own["events"] } else { &mock["created"][kind] };
            let found = [("objects", "created"), ("objects", "alive"), ("leaks", "count")];
            let found = found.map(|(table, column)| total(table, column, kind));
            assert_eq!([created, alive, alive], found, "seed {seed}, {kind}");
        }
        let memory = &report["memory"];
        assert_eq!(
            json!([memory["peak_bytes"], memory["leaked_bytes"], report["misuse"]]),
            json!([own["peak"], own["live"], []]),
            "seed {seed}"
        );
        assert!(mock["invalid_handles"] == 0 && total("objects", "created", "mem") > 20, "{mock}");
    }
}
