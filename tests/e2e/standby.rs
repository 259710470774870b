//! Standby, and the traces of attachments. `tests/programs/standby.c` does what it is told, so each
//! test knows what happened before, during and after an attachment.

use crate::checks::*;
use crate::harness::*;
use std::fs;
use std::os::unix::process::ExitStatusExt;

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::ALL, each_attachment_describes_what_came_before);
    suite.on(&[Driver::Mock, Driver::Pocl], commands_and_calls_in_flight_are_shown_as_such);
    suite.cases(Mode::TRACED, standby_writes_nothing_and_adds_no_event);
    suite.test(the_attacher_learns_whether_the_device_may_be_busy);
    suite.test(a_mapping_from_standby_is_alive);
    suite.test(each_attachment_has_its_own_filters);
    suite.test(features_of_the_start_hold_for_each_attachment);
    suite.test(a_pause_outlasts_an_attachment);
    suite.test(objects_stay_right_while_threads_make_and_release_them);
    suite.test(threads_that_start_during_an_attachment_are_recorded);
    suite.test(memory_stays_flat);
    suite.test(an_exit_gives_only_true_leaks);
    suite.test(a_crash_loses_no_call);
    suite.test(an_exec_ends_the_attachment);
    suite.test(a_forked_child_is_on_standby_by_itself);
    suite.test(a_second_attacher_is_refused);
    suite.test(a_killed_attacher_leaves_the_program_on_standby);
    suite.test(a_stopped_attacher_is_dropped);
    suite.test(a_user_gets_a_summary_and_keeps_earlier_traces);
    suite.test(attach_waits_for_the_first_call_of_a_scripts_program);
    suite.test(two_attachments_can_be_compared);
    suite.test(a_process_that_is_not_on_standby_is_explained);
    suite.test(only_the_same_user_can_attach);
    suite.test(options_in_the_wrong_place_are_explained);
    suite.on(&[Driver::Pocl], tinygrad_trains_to_the_same_loss);
    suite.on(&[Driver::Intel], hashcat_finds_the_same_password);
}

/// The test program, and the number of lines that it has been told.
struct Puppet {
    running: Running,
    lines: usize,
}

impl Puppet {
    fn start(run: Run, mode: Mode) -> Self {
        Self { running: run.start(mode), lines: 0 }
    }

    fn on_standby(driver: Driver, steps: &str) -> Self {
        let mut puppet = Self::start(program(driver), Mode::Clprof);
        puppet.obey(steps);
        puppet
    }

    /// Has it take these steps, which are split by commas, and waits until it has.
    #[track_caller]
    fn obey(&mut self, steps: &str) {
        for step in steps.split(", ") {
            self.running.tell(step);
            self.lines += 1;
        }
        let lines = self.lines;
        self.running
            .until(steps, |it| (it.stdout().matches("did ").count() >= lines).then_some(()));
    }

    #[track_caller]
    fn attach(&self, flags: &[&str]) -> Running {
        attach(self.running.pid(), flags)
    }

    /// Attaches for just these steps.
    #[track_caller]
    fn record(&mut self, flags: &[&str], steps: &str) -> Outcome {
        let attacher = self.attach(flags);
        self.obey(steps);
        attacher.finish().success()
    }
}

fn program(driver: Driver) -> Run {
    Run::program("standby", driver).switch("standby")
}

fn attach_command(pid: i32) -> Run {
    Run::clprof_command(["attach", &pid.to_string()])
}

/// Returns once the process records. Finishing the attacher detaches.
#[track_caller]
fn attach(pid: i32, flags: &[&str]) -> Running {
    let mut attacher = attach_command(pid).arg("--piped").args(flags).start(Mode::Bare);
    attacher.wait_for("attached");
    attacher
}

#[track_caller]
fn assert_refused(run: Run, words: &str) {
    let outcome = run.attempt(Mode::Bare);
    assert!(outcome.status.code() == Some(2) && outcome.stderr.contains(words), "{outcome:#?}");
    assert_eq!(fs::read_dir(&outcome.folder).unwrap().count(), 0, "files left");
}

#[track_caller]
fn assert_faultless(report: &Value) {
    let faults = ["complete", "warnings", "leaks", "misuse"].map(|key| &report[key]);
    assert_eq!(json!(faults), json!([true, [], [], []]));
}

fn alive(report: &Value, r#type: &str) -> i64 {
    int(&row_named(&report["objects"], r#type)["alive"])
}

fn each_attachment_describes_what_came_before(driver: Driver) {
    let steps = ["open, prepare, launch 5, scale 1, finish", "launch 7, scale 2, finish"];
    let after = "launch 1, result, descriptors, clean-up, close";
    let mut puppet = Puppet::on_standby(driver, steps[0]);
    let mut hashes = Vec::new();
    for first_dispatch in [6, 13] {
        let outcome = puppet.record(&[], steps[1]);
        let (trace, report) = (outcome.trace(), outcome.report());
        assert_faultless(&report);
        assert_whole(&report, 7);
        assert_causal(&trace);
        assert_eq!(count_of(&report["kernels"], "scale"), 2);
        assert_eq!(
            trace.int("select min($dispatch) from slice where name = 'inc'"),
            first_dispatch
        );
        let variants = "select $kernel_name, $options from slice where name = 'variant' order by 1";
        assert_eq!(trace.rows(variants), json!([["inc", ""], ["scale", "-DFACTOR=3"]]));
        hashes.push(
            trace.column(
                "select cast($content as text) from slice where name = 'variant' order by 1",
            ),
        );
        assert_eq!(trace.count("$string like 'kernel void inc%' or $string like '%*= FACTOR%'"), 2);
        assert_eq!(trace.count("name = 'queue' and $name = 'main'"), 1);

        let buffers = columns(&report["buffers"], &["name", "bytes", "launches"]);
        assert!(items(&buffers).contains(&json!(["state", 1024, 9])), "{buffers}");
        assert!(items(&buffers).contains(&json!(["weights", 1 << 20, 0])), "{buffers}");
        assert_eq!(report["memory"]["live_bytes"], (1 << 20) + 1024);
        let counts = ["buffer", "sub_buffer", "program", "kernel"].map(|it| alive(&report, it));
        assert_eq!(counts, [1, 1, 1, 2]);
        assert_eq!(trace.count("name = 'alloc' and not $earlier"), 0);

        let mut ranges = columns(&report["ranges"], &["name", "count", "commands"]);
        ranges.as_array_mut().unwrap().sort_by_key(Value::to_string);
        assert_eq!(ranges, json!([["epoch", 1, 9], ["training", 1, 9]]));
        assert_eq!(report["devices"][0]["unrecorded_ns"], 0, "the device was known to be idle");
    }
    assert_eq!(hashes[0], hashes[1]);
    puppet.obey(after);
    let mut bare = Puppet::start(Run::program("standby", driver), Mode::Bare);
    [steps[0], steps[1], steps[1], after].into_iter().for_each(|steps| bare.obey(steps));
    puppet.running.finish().assert_like(&bare.running.finish());
}

fn commands_and_calls_in_flight_are_shown_as_such(driver: Driver) {
    let mut puppet = Puppet::on_standby(driver, "open, launch 1, finish, block");
    let unfinished = |report: &Value| columns(&report["unfinished"], &["kind", "name"]);
    let in_finish = json!(["call", "clFinish"]);
    let mut attacher = puppet.attach(&[]);
    attacher.wait_for_report(|report| unfinished(report) == json!([in_finish]));
    puppet.obey("unblock, launch 2, finish, block");
    let blocked = json!([in_finish, ["command", "inc"]]);
    attacher.wait_for_report(|report| unfinished(report) == blocked);
    let report = attacher.finish().success().report();
    assert_faultless(&report);
    assert_eq!(unfinished(&report), blocked);
    assert_eq!(
        [count_of(&report["kernels"], "inc"), count_of(&report["calls"], "clFinish")],
        [2, 2]
    );
    let device = &report["devices"][0];
    assert!(
        device["unrecorded_because"].as_str().unwrap().contains("before the attach"),
        "{device}"
    );

    // The launch and the wait that the first attachment left behind end during the second.
    let outcome = puppet.record(&[], "unblock, launch 3, finish");
    assert_faultless(&outcome.report());
    assert_whole(&outcome.report(), 3);
    let began = "(select ts from slice where name = 'process')";
    assert_eq!(outcome.trace().count(&format!("ts < {began} - 100000")), 0);

    // Nobody waits for this launch, so only the detach can find that it has ended.
    if driver == Driver::Mock {
        assert_whole(
            &puppet.record(&["--flush-interval", "60s"], "launch 1, query 1000").report(),
            1,
        );
    }
}

fn standby_writes_nothing_and_adds_no_event(mode: Mode) {
    let outcome = |run: Run, mode| {
        let mut puppet = Puppet::start(run, mode);
        puppet.obey("open, launch 100, churn 3, result, descriptors, close");
        puppet.running.finish().success()
    };
    let (bare, standby) =
        (outcome(program(Driver::Mock), Mode::Bare), outcome(program(Driver::Mock), mode));
    standby.assert_like(&bare);
    assert_eq!(standby.mock()["created"], bare.mock()["created"]);
    assert_eq!(fs::read_dir(&standby.folder).unwrap().count(), 0);
    assert_eq!(standby.messages().len(), usize::from(mode == Mode::Clprof), "{}", standby.stderr);
}

fn the_attacher_learns_whether_the_device_may_be_busy() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    for (before, may_be_busy) in [
        ("launch 1", true),
        ("launch 1, finish", false),
        ("launch 1, result", false),
        ("launch-and-wait 0", false),
        ("launch-and-wait 1", true),
    ] {
        puppet.obey(before);
        let report = puppet.record(&[], "launch 1, finish").report();
        assert_eq!(int(&report["devices"][0]["unrecorded_ns"]) > 0, may_be_busy, "{before}");
    }
}

fn a_mapping_from_standby_is_alive() {
    let report = Puppet::on_standby(Driver::Mock, "open, map").record(&[], "finish").report();
    assert_eq!(alive(&report, "mapping"), 1);
}

fn each_attachment_has_its_own_filters() {
    let mut puppet = Puppet::start(program(Driver::Mock).option("kernels", "scale"), Mode::Layer);
    puppet.obey("open, prepare, launch 10, finish");
    let mut record = |flags: &[&str]| puppet.record(flags, "launch 40, scale 2, result, finish");
    let counts = |outcome: &Outcome| {
        let report = outcome.report();
        let names = [
            ("kernels", "inc"),
            ("kernels", "scale"),
            ("transfers", "read_buffer"),
            ("calls", "clFinish"),
        ];
        names.map(|(table, name)| count_of(&report[table], name))
    };
    assert_eq!(counts(&record(&[])), [0, 2, 1, 1]);
    assert_eq!(
        counts(&record(&["--kernels", "inc", "--exclude-calls", "clFinish"])),
        [40, 0, 1, 0]
    );

    let some = record(&["--kernels", "inc", "--dispatches", "2-3"]).trace();
    assert_eq!(
        some.column("select $dispatch from slice where name = 'inc' order by 1"),
        json!([92, 93])
    );

    let private = record(&["--domains", "kernels", "--hide-command-line"]);
    assert_eq!(counts(&private), [0, 2, 0, 0]);
    assert_eq!(private.trace().count("category in ('opencl.program', 'opencl.user')"), 0);
    assert_eq!(private.report()["processes"][0]["command_line"], json!([]));

    for _ in 0..2 {
        let report = record(&["--kernels", "inc", "--sample", "1000", "--stacks"]).report();
        let inc = row_named(&report["kernels"], "inc");
        assert!(inc["count"] == 40 && (8..20).contains(&int(&inc["timed"])), "{inc}");
        assert!(items(&report["sites"]).iter().any(|site| site["function"] == "print_result"));
    }
    let summary = record(&["--kernels", ".", "--summary-only"]);
    assert_eq!(counts(&summary), [40, 2, 1, 1]);
    assert_eq!(summary.report()["sites"], json!([]));
    let unmatched = record(&["--kernels", "scael"]).report();
    assert_eq!(warnings_with(&unmatched, "the nearest: scale").len(), 1);
}

fn features_of_the_start_hold_for_each_attachment() {
    let run = program(Driver::Mock).switch("leaks").switch("call-args");
    let mut puppet = Puppet::start(run, Mode::Clprof);
    puppet.obey("open, leak 99");
    let trace = puppet.record(&[], "launch 1, finish").trace();
    let arguments =
        "select display_value from slice join args using (arg_set_id) where name = 'inc'";
    assert!(
        trace.column(arguments).to_string().contains("buffer 0"),
        "{}",
        trace.column(arguments)
    );
    let mut attacher = puppet.attach(&[]);
    puppet.obey("close");
    puppet.running.finish().success();
    let report = attacher.wait_for_report(|report| report["processes"][0]["ending"] == "exit");
    assert_eq!(report["leaks"][0]["stack"][0]["function"], "obey");
}

fn a_pause_outlasts_an_attachment() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open, pause");
    let report = puppet.record(&[], "launch 5, finish, resume, launch 2, finish").report();
    assert_whole(&report, 2);
    assert!(int(&report["processes"][0]["paused_ns"]) > 0);
    let report = puppet.record(&[], "launch 3, finish").report();
    assert_whole(&report, 3);
    assert_eq!(report["processes"][0]["paused_ns"], 0);
}

fn objects_stay_right_while_threads_make_and_release_them() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open, start 3");
    for _ in 0..5 {
        let report = puppet.record(&[], "churn 20").report();
        assert_faultless(&report);
        assert!((1..=4).contains(&alive(&report, "buffer")), "{}", report["objects"]);
    }
    let report = puppet.record(&[], "stop 3, churn 1, close").report();
    assert_faultless(&report);
    assert!(items(&report["objects"]).iter().all(|it| it["alive"] == 0), "{}", report["objects"]);
    assert_eq!(report["memory"]["live_bytes"], 0);
    assert_balanced(&puppet.running.finish().success());
}

fn threads_that_start_during_an_attachment_are_recorded() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    for _ in 0..2 {
        let outcome = puppet.record(&[], "threads 30");
        assert_whole(&outcome.report(), 30);
        let threads = "select count(distinct track_id) from slice where name = 'clWaitForEvents'";
        assert_eq!(outcome.trace().int(threads), 30);
    }
}

fn memory_stays_flat() {
    let mut puppet = Puppet::start(program(Driver::Mock).env("MOCK_KERNEL_NS", "1"), Mode::Layer);
    let status = format!("/proc/{}/status", puppet.running.pid());
    let resident_kib = || -> i64 {
        let status = fs::read_to_string(&status).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    };
    puppet.obey("open, churn 3000");
    puppet.record(&[], "churn 10");
    let before = resident_kib();
    for _ in 0..4 {
        puppet.obey("churn 3000");
        puppet.record(&[], "churn 10");
    }
    assert!(resident_kib() - before < 512, "{before} KiB, then {}", resident_kib());
    let trace = puppet.record(&[], "launch 1").trace();
    assert_eq!(trace.count("name in ('alloc', 'queue', 'variant', 'clBuildProgram-args')"), 4);
}

fn an_exit_gives_only_true_leaks() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open, prepare, leak 99");
    let mut attacher = attach_command(puppet.running.pid()).start(Mode::Bare);
    attacher.wait_for_stderr("until Ctrl-C");
    puppet.obey("launch 2, finish, clean-up, close");
    puppet.running.tell("exit 3");
    let outcome = attacher.finish().success();
    assert!(outcome.stderr.contains("has ended"), "{}", outcome.stderr);
    let report = outcome.report();
    assert_whole(&report, 2);
    assert_eq!(columns(&report["leaks"], &["type", "count", "bytes"]), json!([["buffer", 1, 99]]));
    assert_eq!((&report["misuse"], &report["warnings"]), (&json!([]), &json!([])));
    assert_eq!(report["processes"][0]["status"], 3);
    assert_eq!(puppet.running.finish().status.code(), Some(3));
}

fn a_crash_loses_no_call() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    let mut attacher = attach_command(puppet.running.pid()).start(Mode::Bare);
    attacher.wait_for_stderr("until Ctrl-C");
    puppet.obey("launch 4, finish");
    puppet.running.tell("query 500\ncrash-in-call");
    let report = attacher.finish().success().report();
    assert_eq!(
        [count_of(&report["kernels"], "inc"), count_of(&report["calls"], "clGetKernelInfo")],
        [4, 500]
    );
    assert_eq!(columns(&report["unfinished"], &["name"]), json!([["clEnqueueNDRangeKernel"]]));
    assert_eq!(warnings_with(&report, "killed by SIGINT").len(), 1);
    assert_eq!(report["leaks"], json!([]));
    assert_eq!(puppet.running.finish().status.signal(), Some(libc::SIGINT));
}

fn an_exec_ends_the_attachment() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    let mut attacher = attach_command(puppet.running.pid()).start(Mode::Bare);
    attacher.wait_for_stderr("until Ctrl-C");
    puppet.obey("launch 4, finish");
    puppet.running.tell("exec");
    let report = attacher.finish().success().report();
    assert_whole(&report, 4);
    assert_eq!(report["processes"][0]["ending"], "vanished");
    puppet.running.finish().success();
}

fn a_forked_child_is_on_standby_by_itself() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    let of_parent = puppet.attach(&[]);
    puppet.obey("launch 1, finish, fork, open, launch 20, finish");
    let stderr = puppet.running.wait_for_stderr("child=");
    let child = stderr.split_once("child=").unwrap().1.trim().parse().unwrap();
    let of_child = attach(child, &[]);
    puppet.obey("launch 300, finish");
    assert_whole(&of_child.finish().success().report(), 300);
    // The parent answers this line, as it is still to answer "fork".
    puppet.obey("exit, launch 2, finish");
    let report = of_parent.finish().success().report();
    assert_faultless(&report);
    assert_whole(&report, 3);
}

fn a_second_attacher_is_refused() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    let first = puppet.attach(&[]);
    puppet.obey("launch 1");
    let taken = format!("already being recorded by process {}", first.pid());
    assert_refused(attach_command(puppet.running.pid()).args(["--kernels", "other"]), &taken);
    puppet.obey("launch 1, finish");
    assert_whole(&first.finish().success().report(), 2);
}

/// More calls than a ring holds.
const FILL_THE_RING: &str = "query 100000";

fn a_killed_attacher_leaves_the_program_on_standby() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    let attacher = puppet.attach(&[]);
    attacher.signal(libc::SIGKILL);
    attacher.finish();
    puppet.obey(FILL_THE_RING);
    puppet.obey("prepare, launch 1000, finish");
    let report = puppet.record(&[], "launch 1, finish, clean-up, close").report();
    assert_faultless(&report);
    assert_whole(&report, 1);
    assert_eq!(report["memory"]["live_bytes"], 0);
    assert_eq!(puppet.running.finish().success().mock()["created"]["event"], 1);
}

fn a_stopped_attacher_is_dropped() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    let mut stopped = puppet.attach(&[]);
    puppet.obey("launch 2, finish");
    stopped.wait_for_report(|report| count_of(&report["kernels"], "inc") == 2);
    stopped.signal(libc::SIGSTOP);
    puppet.obey(FILL_THE_RING);
    puppet.obey("prepare");

    let next = puppet.attach(&[]);
    stopped.signal(libc::SIGCONT);
    let outcome = stopped.finish();
    assert!(
        outcome.status.code() == Some(2) && outcome.stderr.contains("ends early"),
        "{outcome:?}"
    );
    let report = outcome.trace().report();
    assert_eq!((count_of(&report["kernels"], "inc"), &report["complete"]), (2, &json!(false)));
    assert_eq!(warnings_with(&report, "went back on standby").len(), 1);

    puppet.obey(FILL_THE_RING);
    puppet.obey("scale 1, finish");
    let report = next.finish().success().report();
    assert_faultless(&report);
    assert_eq!(
        [count_of(&report["kernels"], "scale"), count_of(&report["calls"], "clGetKernelInfo")],
        [1, 100_000]
    );
}

fn a_user_gets_a_summary_and_keeps_earlier_traces() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    let command = attach_command(puppet.running.pid()).within(scratch());
    let mut attacher = command.start(Mode::Bare);
    attacher.wait_for_stderr("until Ctrl-C");
    puppet.obey("launch 3, finish");
    attacher.signal(libc::SIGINT);
    let first = attacher.finish().success();
    for words in [
        "runs on",
        "was recorded for",
        "on standby",
        "inc",
        "at the attach",
        "as the program ran on",
    ] {
        assert!(first.stderr.contains(words), "no {words} in {}", first.stderr);
    }
    assert!(!first.stderr.contains("warning"), "{}", first.stderr);
    assert_eq!(command.args(["--duration", "10ms"]).bare().trace_paths().len(), 2);
}

fn attach_waits_for_the_first_call_of_a_scripts_program() {
    let script = Run::command("sh").args(["-c", r#""$0"; true"#]).arg(program_path("standby"));
    let mut puppet = Puppet::start(script.on(Driver::Mock).switch("standby"), Mode::Clprof);
    let mut attacher = attach_command(puppet.running.pid()).arg("--piped").start(Mode::Bare);
    attacher.wait_for_stderr("waiting for the first OpenCL call");
    puppet.obey("open");
    attacher.wait_for("attached");
    puppet.obey("launch 2, finish");
    assert_whole(&attacher.finish().success().report(), 2);

    puppet.obey("fork, open");
    assert_refused(attach_command(puppet.running.pid()), "several processes on standby");
}

fn two_attachments_can_be_compared() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    let [old, new] =
        ["launch 50, finish", "launch 500, finish"].map(|it| puppet.record(&[], it).trace_path());
    let diff = Run::clprof_command(["diff", "--fail-above", "5"]).args([old, new]).bare();
    assert!((diff.stdout + &diff.stderr).contains("only the time per launch"));
}

fn a_process_that_is_not_on_standby_is_explained() {
    let mut bare = Puppet::start(Run::program("standby", Driver::Mock), Mode::Bare);
    bare.obey("open");
    let pid = bare.running.pid();
    assert_refused(attach_command(pid), "clprof run --standby -- PROGRAM");
    bare.obey("launch 1, close");
    bare.running.finish().success();
    assert_refused(attach_command(i32::MAX), "there is no process");

    let mut recorded = Puppet::start(Run::program("standby", Driver::Mock), Mode::Clprof);
    recorded.obey("open");
    let report = recorded.running.wait_for_report(|report| report["processes"][0].is_object());
    assert_refused(
        attach_command(int(&report["processes"][0]["pid"]) as i32),
        "'clprof run' is recording it",
    );
}

fn only_the_same_user_can_attach() {
    need_root("change its user");
    let puppet = Puppet::on_standby(Driver::Mock, "open, become 65534");
    assert_refused(attach_command(puppet.running.pid()), "belongs to user 65534");
}

fn options_in_the_wrong_place_are_explained() {
    let mut puppet = Puppet::on_standby(Driver::Mock, "open");
    let command = attach_command(puppet.running.pid());
    assert_refused(command.clone().arg("--leaks"), "clprof run --standby --leaks");
    assert_refused(
        command.clone().args(["--counters", "memory"]),
        "cannot be used with a program on standby",
    );
    assert_refused(
        command.clone().args(["-o", "missing/folder/a.pftrace"]),
        "cannot write the trace",
    );
    let full = command.clone().args(["-o", "/dev/full", "--duration", "1ms"]);
    assert_refused(full, "No space left");
    let run = |flags: &[&str]| Run::clprof_command(["run", "--standby"]).args(flags).arg("true");
    assert_refused(run(&["-o", "a.pftrace"]), "give --output to 'clprof attach'");
    assert_refused(run(&["--duration", "1s"]), "--duration does not go with --standby");
    // The variables that started a program may still be set where its attacher runs.
    command.env("CLPROF_STANDBY", "1").env("CLPROF_LEAKS", "1").args(["--duration", "1ms"]).bare();
    puppet.obey("close");
}

/// Attaches twice, each time until the trace has a kernel whose name begins with `prefix`.
fn attach_twice(pid: i32, prefix: &str) {
    for _ in 0..2 {
        let mut attacher = attach(pid, &[]);
        let is_wanted = |row: &Value| row["name"].as_str().unwrap().starts_with(prefix);
        attacher.wait_for_report(|report| items(&report["kernels"]).iter().any(is_wanted));
        let report = attacher.finish().success().trace().report();
        assert_faultless(&report);
        let mut variants = items(&report["kernels"]).iter().flat_map(|row| items(&row["variants"]));
        assert!(variants.all(|it| it["program"].is_string()), "{:#}", report["kernels"]);
        assert!(int(&report["memory"]["live_bytes"]) > 0);
    }
}

fn tinygrad_trains_to_the_same_loss(driver: Driver) {
    let packages = need_wheel("applications/tinygrad").with_file_name("");
    let script = repository("tests/programs/applications/tinygrad_job.py");
    let run = Run::command("python3").arg(script).env("PYTHONPATH", packages).env("DEV", "CL");
    let run = run.on(driver).switch("standby").timeout(300);
    let mut job = run.start(Mode::Clprof);
    job.wait_for("training");
    attach_twice(job.pid(), "r_");
    let attached = job.finish().success();
    let steps = attached.numbers("steps")[0];
    attached.assert_like(&run.arg(steps.to_string()).bare());
}

fn hashcat_finds_the_same_password(driver: Driver) {
    // The hash is MD5 of "zzzzz9". hashcat tries the words of its standard input, until that ends.
    let attack = "-m 0 -a 0 -O --force --potfile-disable cfc81bb9960cb1d2a447f99ee9234ed4";
    let words = r#"{ yes wrong & cat; kill $!; wait; printf '\nzzzzz9\n'; } | "$@""#;
    let run = Run::command("sh").args(["-c", words, "sh"]).arg(need_tool("hashcat"));
    let run = run.args(attack.split(' ')).on(driver).env("XDG_DATA_HOME", scratch());
    let mut hashcat = run.switch("standby").timeout(600).start(Mode::Clprof);
    hashcat.wait_for("Starting attack in stdin mode");
    attach_twice(hashcat.pid(), "m00000");
    let outcome = hashcat.finish().success();
    assert!(outcome.stdout.contains(":zzzzz9"), "{}", outcome.stdout);
}
