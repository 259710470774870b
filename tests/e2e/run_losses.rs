//! `clprof run` records every process or says what it lost, and never passes a check by mistake.

use crate::checks::*;
use crate::harness::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

pub fn tests(suite: &mut Suite) {
    suite.cases(&["-n 80", "-v 1000000"], live_processes_are_all_recorded_under_a_limit);
    suite.test(a_limit_on_threads_is_named_before_the_program_starts);
    suite.test(a_process_that_cannot_join_is_in_the_trace);
    suite.test(workers_that_end_by_exit_have_their_leaks_judged);
    suite.test(leaks_are_not_judged_from_a_trace_that_could_not_grow);
    suite.test(leaks_are_not_judged_without_a_trace);
    suite.test(lost_releases_are_no_leaks);
    suite.test(a_change_of_user_is_named_as_the_cause);
    suite.test(a_daemon_is_named_as_the_cause);
    suite.test(an_earlier_trace_is_not_taken_for_this_runs);
    suite.test(no_command_overwrites_what_it_was_not_meant_to);
}

/// A shell script, in which `$0` is `clprof` and `$1` is the test program `program`.
fn shell(script: &str, program: &str) -> Run {
    let run = Run::command("bash").args(["-c", script]).arg(clprof_path());
    run.arg(program_path(program)).on(Driver::Mock)
}

fn tree(how: &str) -> Run {
    Run::program("tree", Driver::Mock).args(how.split(' '))
}

#[track_caller]
fn assert_says(outcome: &Outcome, status: i32, message: &str) {
    let said = outcome.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(outcome.status.code() == Some(status) && said.contains(message), "{outcome:#?}");
}

fn live_processes_are_all_recorded_under_a_limit(limit: &str) {
    let report =
        shell(&format!(r#"ulimit {limit}; "$0" run -- "$1" live 40"#), "tree").bare().report();
    assert_whole(&report, 40);
    assert_eq!(items(&report["processes"]).len(), 40);
}

fn a_limit_on_threads_is_named_before_the_program_starts() {
    // The limit does not bind root, and another user may not be able to read the build folder.
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, PermissionsExt::from_mode(0o1777)).unwrap();
    for file in [clprof_path(), layer_path()] {
        fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
    }
    let script = r#"[ $UID = 0 ] && set -- setpriv --reuid 65534 --regid 65534 --clear-groups
        "$@" bash -c 'ulimit -u 1; exec ./clprof run -- echo ran'"#;
    let run = Run::command("bash").args(["-c", script]).within(folder.path());
    let outcome = run.env("CLPROF_CACHE_DIR", folder.path().join("cache")).attempt(Mode::Bare);
    assert_says(&outcome, 2, "cannot start a thread to record with; see 'ulimit -u'");
    assert_eq!((&*outcome.stdout, outcome.trace_paths().len()), ("", 0));
}

fn a_process_that_cannot_join_is_in_the_trace() {
    let script = r#""$1" 3; cd /; ulimit -f 0; MOCK_RECORD=/dev/null "$1" 4 >/dev/null 2>&1"#;
    let run = shell(script, "launches").env("CLPROF_OUTPUT", "run.pftrace").switch("fail-on-leak");
    let outcome = run.attempt(Mode::Clprof);
    assert_says(&outcome, 2, "is missing from the trace: it could not share memory");
    let report = outcome.trace().report();
    assert_eq!(columns(&report["processes"], &["complete"]), json!([[true], [false]]));
    assert_eq!(report["complete"], false);
}

fn workers_that_end_by_exit_have_their_leaks_judged() {
    assert_whole(&tree("clean_workers 2").switch("fail-on-leak").clprof().report(), 2);
    let outcome = tree("leaking_workers 2").switch("fail-on-leak").attempt(Mode::Clprof);
    assert_says(&outcome, 1, "--fail-on-leak: 2 objects leaked");
    let report = outcome.report();
    assert_whole(&report, 2);
    assert_eq!(columns(&report["leaks"], &["type", "bytes"]), json!([["buffer", 2 << 20]]));
}

fn leaks_are_not_judged_from_a_trace_that_could_not_grow() {
    let script = r#"ulimit -S -f 400
        "$0" run --fail-on-leak -- bash -c 'ulimit -f unlimited; "$0" 10000' "$1""#;
    let outcome = shell(script, "launches").attempt(Mode::Bare);
    assert_says(&outcome, 2, "--fail-on-leak cannot judge");
    assert_eq!(outcome.report()["complete"], false);
}

fn leaks_are_not_judged_without_a_trace() {
    let outcome = Run::command("true").switch("fail-on-leak").attempt(Mode::Clprof);
    assert_says(&outcome, 2, "--fail-on-leak cannot judge a run without a trace");
}

fn lost_releases_are_no_leaks() {
    need_root("change its user");
    let outcome = tree("setuid_later").switch("fail-on-leak").attempt(Mode::Clprof);
    assert_says(&outcome, 2, "cannot judge 1 process of which records were lost");
    assert!(!outcome.stderr.contains("objects leaked"), "{}", outcome.stderr);
    assert_eq!(outcome.report()["complete"], false);
}

fn a_change_of_user_is_named_as_the_cause() {
    need_root("change its user");
    assert_says(&tree("setuid_first").attempt(Mode::Clprof), 0, "changed to user 65534");
}

fn a_daemon_is_named_as_the_cause() {
    let outcome = shell(r#"(sleep 600; "$1") &"#, "launches").attempt(Mode::Clprof);
    assert_says(&outcome, 0, "left processes running in the background");
}

fn an_earlier_trace_is_not_taken_for_this_runs() {
    let earlier = Run::program("launches", Driver::Mock).option("output", "a.pftrace").clprof();
    let trace = fs::read(earlier.trace_path()).unwrap();
    let outcome =
        Run::command("true").option("output", "a.pftrace").within(&earlier.folder).clprof();
    assert_says(&outcome, 0, "a.pftrace held the trace of an earlier run; it is now a.pftrace.old");
    assert!(outcome.trace_paths().is_empty());
    assert!(fs::read(outcome.folder.join("a.pftrace.old")).unwrap() == trace);
}

fn no_command_overwrites_what_it_was_not_meant_to() {
    let script = r#"for n in 0 1 2; do "$0" run -qo r$n.pftrace -- "$1"; done; cp "$1" app"#;
    let folder = shell(script, "launches").bare().folder;
    let contents = || ["r0.pftrace", "app"].map(|name| fs::read(folder.join(name)).unwrap());
    let clprof = |words: &str| Run::clprof_command(words.split(' ')).within(&folder);
    let before = contents();
    for command in ["report", "diff", "export --what calls", "merge"] {
        let outcome = clprof(&format!("{command} -o r0.pftrace r1.pftrace r2.pftrace"));
        assert_says(&outcome.attempt(Mode::Bare), 2, "would overwrite the trace r0.pftrace");
    }
    let outcome = clprof("run -o app true").attempt(Mode::Bare);
    assert_says(&outcome, 2, "refusing to overwrite the program app");
    assert!(contents() == before);
    for inputs in ["r0.pftrace r1.pftrace", "r1.pftrace r2.pftrace"] {
        clprof(&format!("merge -o all.pftrace {inputs}")).bare();
    }
}
