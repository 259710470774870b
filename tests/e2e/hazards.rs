//! The layer leaves the program's exit and descriptors alone, and recovers from a stalled writer.

use crate::checks::*;
use crate::harness::*;
use std::fs;

pub fn tests(suite: &mut Suite) {
    let (modes, workers) = (Mode::TRACED, ["0", "1"]);
    let cases: Vec<_> = modes.iter().flat_map(|&mode| workers.map(|it| (mode, it))).collect();
    suite.cases(&cases, a_forked_child_ends_with_its_own_last_thread);
    suite.cases(&["close", "fclose", "cloexec"], a_file_in_the_place_of_stderr_stays_as_it_is);
    suite.test(a_warning_reaches_a_redirected_stderr);
    suite.test(only_what_falls_in_a_stall_is_lost);
}

fn a_forked_child_ends_with_its_own_last_thread((mode, workers): (Mode, &str)) {
    let run = Run::program("last_thread", Driver::Mock).arg(workers).timeout(30);
    let outcome = run.like_bare(mode);
    let status = if workers == "0" { 0 } else { 7 << 8 };
    assert!(outcome.stdout.ends_with(&format!("status {status}\n")), "{}", outcome.stdout);
    let reports = Run::clprof_command(["report", "--format", "json"]).args(outcome.trace_paths());
    assert_whole(&reports.bare().json(), 1);
}

fn a_file_in_the_place_of_stderr_stays_as_it_is(how: &str) {
    let quiet = Run::program("reused_stderr", Driver::Mock).arg(how);
    let warned = quiet.clone().env("CLPROF_SAMPLE", "nonsense");
    let mut outcomes = vec![quiet.layer()];
    // After a plain `close`, the bare layer cannot tell the file from that of a shell's `2>log`.
    if how != "close" {
        outcomes.push(warned.layer());
    }
    let inside_run = Run::command("env").arg("CLPROF_SAMPLE=nonsense").on(Driver::Mock);
    outcomes.push(inside_run.arg(program_path("reused_stderr")).arg(how).clprof());
    for outcome in outcomes {
        assert_eq!(fs::read_to_string(outcome.folder.join("data")).unwrap(), "data");
        assert_whole(&outcome.report(), 1);
    }
}

fn a_warning_reaches_a_redirected_stderr() {
    let run = Run::command("sh").args(["-c", "CLPROF_SAMPLE=nonsense exec \"$0\" 2>log"]);
    let run = run.arg(program_path("launches")).on(Driver::Mock);
    for outcome in [run.layer(), run.clprof()] {
        let log = fs::read_to_string(outcome.folder.join("log")).unwrap();
        assert!(log.contains("nonsense"), "{log}");
    }
}

fn only_what_falls_in_a_stall_is_lost() {
    let mut running = Run::program("stalled_writer", Driver::Mock).start(Mode::Clprof);
    running.wait_for("resumed");
    running.until("the ring was read", |running| {
        let sizes =
            fs::read_dir(&running.folder).unwrap().filter_map(|it| it.ok()?.metadata().ok());
        (sizes.map(|file| file.len()).sum::<u64>() > 500_000).then_some(())
    });
    let outcome = running.finish().success();
    let commands = columns(&exported(&outcome, "commands"), &["name", "state", "queue", "range"]);
    assert_eq!(commands, json!(vec![json!(["late", "timed", 1, "after"]); 100]));
    let report = outcome.report();
    assert!(int(&report["lost_records"]) > 0 && report["complete"] == false);
    assert_eq!(report["leaks"], json!([]));
}
