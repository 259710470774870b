//! `clprof top`, in a terminal and in a pipe.

mod tmux;

use crate::harness::*;
use std::fs;
use tmux::Terminal;

pub fn tests(suite: &mut Suite) {
    suite.test(keys_sort_pause_save_and_type);
    suite.cases(&["ctrl-c", "sigterm", "crash", "quit"], the_terminal_is_left_as_it_was_found);
    suite.test(ctrl_z_gives_the_terminal_back_and_fg_takes_it_again);
    suite.test(a_process_on_standby_is_watched_twice_and_runs_on);
    suite.test(a_pipe_gets_plain_lines_between_whole_lines_of_the_program);
    suite.test(an_attach_shows_the_call_that_a_thread_was_in_already);
    suite.test(the_program_outlives_a_killed_top);
    suite.test(a_saved_trace_is_the_last_stretch_of_every_process);
    suite.test(mistakes_are_named_before_the_program_starts);
    suite.on(&[Driver::Pocl], tinygrad_trains_as_it_does_bare);
}

const START: &str = "$clprof top --interval 200ms --window 1s -- $watched";

/// The pid that `watched.c` has printed.
fn pid_in(text: &str) -> i32 {
    text.split("pid ").nth(1).unwrap().split(',').next().unwrap().parse().unwrap()
}

fn send(pid: i32, signal: i32) {
    // SAFETY: `kill` takes no pointer. The callers' processes run until they get this signal.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

/// Checks that the numbered lines of `watched.c` are all there, whole and in order. A signal may have
/// cut the last one.
#[track_caller]
fn assert_lines_are_whole(text: &str) {
    let mut lines: Vec<_> = text.lines().filter(|line| line.contains("line ")).collect();
    lines.pop();
    assert!(!lines.is_empty(), "{text}");
    let wanted: Vec<_> = (1..=lines.len()).map(|number| format!("line {number} whole")).collect();
    assert_eq!(lines, wanted, "{text}");
}

fn comes_first(text: &str, first: &str, second: &str) -> bool {
    text.find(first).zip(text.find(second)).is_some_and(|(first, second)| first < second)
}

fn keys_sort_pause_save_and_type() {
    let terminal = Terminal::open();
    terminal.run(START);
    let parts =
        ["% busy", "idle: host busy elsewhere", "to device", " KiB in ", "20.0 ms", "Calls/s"];
    let text = terminal.until("every part", |text| {
        parts.iter().all(|part| text.contains(part)) && comes_first(text, "long_20ms", "short_1ms")
    });
    assert!(text.contains("terminals 111") && text.contains(r"[\u{1b}]0;evil\u{7}]"), "{text}");
    assert!(!terminal.tmux(&["display", "-p", "#{pane_title}"]).contains("evil"));

    terminal.press(&["l"]);
    terminal.until("the order changed", |text| comes_first(text, "short_1ms", "long_20ms"));
    terminal.press(&["p"]);
    let view = |text: &str| text[text.find("clprof top:").unwrap()..].to_owned();
    let paused =
        terminal.until("a pause", |text| text.contains("PAUSED") && text.ends_with("program"));
    let later = paused.matches("whole").count() + 5;
    terminal.until("more output above the same view", |text| {
        text.matches("whole").count() > later && text.contains(&view(&paused))
    });

    terminal.press(&["s", "p", "s"]);
    let pid = pid_in(&terminal.wait_for("-2.pftrace"));
    let [at_pause, now] = ["", "-2"].map(|number| {
        let trace =
            Trace::open(terminal.folder.join(format!("clprof-watched-{pid}{number}.pftrace")));
        assert!(trace.report()["warnings"][0].as_str().unwrap().contains("'clprof top' saved it"));
        trace.count("name = 'long_20ms' and dur = 20000000")
    });
    assert!(0 < at_pause && at_pause < now, "{at_pause} {now}");

    for (columns, rows) in [("132", "50"), ("80", "24")] {
        terminal.tmux(&["resize-window", "-x", columns, "-y", rows]);
        let is_title =
            |line: &str| line.starts_with("clprof top:") && line.len().to_string() == columns;
        terminal.until("the new size", |text| text.lines().any(is_title));
    }
    assert_lines_are_whole(&terminal.text());
    terminal.press(&["Tab", "q", "s", "Enter"]);
    terminal.wait_for("got qs");
    terminal.run("exit");
    terminal.wait_for("goodbye");
    terminal.until("the prompt", |text| text.ends_with('$'));
}

fn the_terminal_is_left_as_it_was_found(how: &str) {
    let terminal = Terminal::open();
    terminal.run(START);
    let text =
        terminal.until("the view", |text| text.contains("long_20ms") && text.contains("line 3"));
    assert_lines_are_whole(&text);
    let pid = pid_in(&text);
    let wanted = match how {
        "ctrl-c" => {
            terminal.press(&["C-c"]);
            128 + libc::SIGINT
        }
        "sigterm" => {
            let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
            send(stat.split(' ').nth(3).unwrap().parse().unwrap(), libc::SIGTERM);
            128 + libc::SIGTERM
        }
        "crash" => {
            send(pid, libc::SIGKILL);
            128 + libc::SIGKILL
        }
        _ => {
            terminal.press(&["q"]);
            terminal.wait_for("the program runs on");
            let tty = terminal.tmux(&["display", "-p", "#{pane_tty}"]);
            let modes = Run::command("stty").args(["-g", "-F", tty.trim()]).bare().stdout;
            assert_eq!(modes, fs::read_to_string(terminal.folder.join("modes")).unwrap());
            terminal.run("exit");
            terminal.wait_for("goodbye");
            3
        }
    };
    assert_eq!(terminal.status_and_check(), wanted);
}

fn ctrl_z_gives_the_terminal_back_and_fg_takes_it_again() {
    let terminal = Terminal::open();
    terminal.run(START);
    terminal.wait_for("long_20ms");
    terminal.press(&["C-z"]);
    assert_eq!(terminal.status_and_check(), 128 + libc::SIGTSTP);

    terminal.run("bg");
    let later = terminal.text().matches("whole").count() + 3;
    let text =
        terminal.until("output in the background", |text| text.matches("whole").count() > later);
    assert!(!text.contains("q quit"), "{text}");
    terminal.run("fg");
    terminal.wait_for("q quit");
    terminal.press(&["p"]);
    terminal.wait_for("PAUSED");
    terminal.press(&["C-c"]);
    assert_eq!(terminal.status_and_check(), 128 + libc::SIGINT);
}

fn a_process_on_standby_is_watched_twice_and_runs_on() {
    let mut program = Run::program("watched", Driver::Mock).switch("standby").start(Mode::Layer);
    program.wait_for("line 1");
    let terminal = Terminal::open();
    for (times, key) in [(1, "q"), (2, "C-c")] {
        terminal.run(&format!("$clprof top --interval 200ms -o {times}.pftrace {}", program.pid()));
        terminal
            .until("the view", |text| text.contains("long_20ms") && text.contains("Memory    1."));
        terminal.press(&[key]);
        terminal.until("the detach", |text| text.matches("runs on").count() == times);
        assert_eq!(terminal.status_and_check(), 0);
        let trace = Trace::open(terminal.folder.join(format!("{times}.pftrace")));
        assert!(trace.count("name = 'long_20ms' and dur = 20000000") > 0);
    }
    let outcome = program.finish();
    assert_lines_are_whole(&outcome.stdout);
    assert_eq!((outcome.status.code(), outcome.trace_paths().len()), (Some(3), 0));
}

fn top(flags: &[&str], program: &str) -> Run {
    Run::clprof_command(["top"]).args(flags).arg("--").arg(program_path(program)).on(Driver::Mock)
}

fn a_pipe_gets_plain_lines_between_whole_lines_of_the_program() {
    let flags = ["--interval", "100ms", "--window", "1h", "-o", "t.pftrace"];
    let mut running = top(&flags, "watched").start(Mode::Bare);
    running.wait_for("line 8 whole");
    running.wait_for("calls/s");
    let outcome = running.finish();
    let text = &outcome.stdout;
    assert_eq!((outcome.status.code(), &*outcome.stderr), (Some(3), ""));
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text}");
    assert!(text.contains("terminals 000") && text.contains("\ngoodbye\n"), "{text}");
    assert_lines_are_whole(text);

    // The last window is the whole run, so it must agree with the report.
    let (report, last) = (outcome.trace().report(), text.rsplit("(ended)").next().unwrap());
    let device = &report["devices"][0];
    let share = |ns: &Value| 100.0 * ns.as_f64().unwrap() / device["wall_ns"].as_f64().unwrap();
    let busy = share(&device["kernels_ns"]) + share(&device["transfers_ns"]);
    let slow = share(&row_named(&report["kernels"], "long_20ms")["total_ns"]);
    assert!(last.contains(&format!("): {busy:.1}% busy; ")), "{busy} {last}");
    assert!(last.contains(&format!("kernel long_20ms: {slow:.1}% busy, ")), "{slow} {last}");
    assert!(last.contains("mean 20.0 ms, max 20.0 ms\n"), "{last}");
}

fn an_attach_shows_the_call_that_a_thread_was_in_already() {
    let mut program = Run::program("hang", Driver::Mock).switch("standby").start(Mode::Layer);
    program.wait_for("hangs");
    let pid = program.pid().to_string();
    let mut running = Run::clprof_command(["top", "--interval", "200ms", &pid]).start(Mode::Bare);
    running.wait_for("in clFinish for ≥ ");
    let text = running.wait_for("in clWaitForEvents for ≥ ");
    assert!(text.contains("100% unknown") && !text.contains("idle"), "{text}");
    running.signal(libc::SIGTERM);
    assert!(running.finish().success().stderr.contains("runs on"));
}

fn the_program_outlives_a_killed_top() {
    let mut running = top(&[], "watched").start(Mode::Bare);
    let lines = running.wait_for("line 1 whole").matches("whole").count();
    running.signal(libc::SIGKILL);
    // The program's input stays open, and its output still reaches the file.
    let stdout = running.folder.with_file_name("stdout");
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(90);
    while fs::read_to_string(&stdout).unwrap().matches("whole").count() < lines + 5 {
        assert!(std::time::Instant::now() < deadline, "the output stopped");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

fn a_saved_trace_is_the_last_stretch_of_every_process() {
    let program = program_path("launches");
    let script = format!("{0} 3; {0} 20000; {0} 5", program.display());
    let flags = ["top", "--max-size", "256K", "-o", "t.pftrace", "--", "sh", "-c", &script];
    let outcome = Run::clprof_command(flags).on(Driver::Mock).bare();
    assert!(outcome.trace_path().metadata().unwrap().len() < 260 << 10);
    let trace = outcome.trace();
    assert_eq!(trace.int("select max($dispatch) from slice where name = 'inc'"), 20_000);
    let report = trace.report();
    assert_eq!((&report["complete"], &report["leaks"]), (&json!(true), &json!([])));
    // The first process has gone with its events, and the second has lost its beginning.
    let is_trimmed = report["processes"].as_array().unwrap().iter();
    assert_eq!(Vec::from_iter(is_trimmed.map(|it| it["trimmed_ns"].is_u64())), [true, false]);
    assert!(report["objects"].as_array().unwrap().iter().all(|it| it["alive"] == 0), "{report}");
}

fn mistakes_are_named_before_the_program_starts() {
    let folder = scratch();
    fs::write(folder.join("notes.txt"), "precious").unwrap();
    for (arguments, wanted) in [
        (&["./app"][..], "put -- before it"),
        (&["--summary-only", "--", "echo", "ran"], "cannot take --summary-only"),
        (&["--window", "1ms", "--", "echo", "ran"], "between 100ms and 1h"),
        (&["-o", "missing/t.pftrace", "--", "echo", "ran"], "cannot write missing/t.pftrace"),
        (&["-o", "notes.txt", "--", "echo", "ran"], "refusing to overwrite notes.txt"),
    ] {
        let run = Run::clprof_command(["top"]).args(arguments).within(&folder);
        let outcome = run.attempt(Mode::Bare);
        assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(2), ""));
        assert!(outcome.stderr.contains(wanted), "{}", outcome.stderr);
    }
    let outcome = Run::clprof_command(["top", "--", "./absent"]).attempt(Mode::Bare);
    assert_eq!(outcome.status.code(), Some(127));
    assert!(outcome.stderr.contains("cannot run ./absent"), "{}", outcome.stderr);
}

fn tinygrad_trains_as_it_does_bare(driver: Driver) {
    let packages = need_wheel("applications/tinygrad").with_file_name("");
    let script = repository("tests/programs/applications/tinygrad_training.py");
    let train = |run: Run| {
        run.arg(&script).arg("40").env("PYTHONPATH", &packages).env("DEV", "CL").on(driver).bare()
    };
    let bare = train(Run::command("python3").timeout(300));
    let watched = train(Run::clprof_command(["top", "--", "python3"]).timeout(300));
    let (view, own): (Vec<_>, Vec<_>) =
        watched.stdout.lines().partition(|it| it.starts_with("top "));
    assert_eq!(own, Vec::from_iter(bare.stdout.lines()));
    assert!(view.iter().any(|line| line.contains(" kernel r_")), "{}", watched.stdout);
}
