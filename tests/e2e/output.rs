//! Trouble with the trace's file gives one message, and the program runs on.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::ALL, one_line_says_where_the_trace_is);
    suite.test(run_ends_with_a_summary_and_how_to_open_the_trace);
    suite.on_each(
        Driver::ALL,
        &["missing", "read_only", "folder", "full"],
        an_unusable_path_gives_one_message,
    );
    suite.on_each(Driver::ALL, &["close_all", "chdir"], the_trace_survives_the_program);
    suite.on_each(&[Driver::Mock], &["closed_stdin"], the_trace_survives_the_program);
    suite.on(Driver::ALL, a_file_that_cannot_grow_still_loads);
    suite.test(run_refuses_an_unusable_path_before_it_starts);
    suite.test(a_ring_that_cannot_be_made_is_named_as_the_cause);
}

fn one_line_says_where_the_trace_is(driver: Driver) {
    let outcome = Run::program("launches", driver).layer();
    let name = outcome.trace_path().file_name().unwrap().to_str().unwrap().to_owned();
    assert!(name.starts_with("clprof-launches-"), "{name}");
    assert!(matches!(outcome.messages()[..], [line] if line.contains(&name)), "{}", outcome.stderr);
}

fn run_ends_with_a_summary_and_how_to_open_the_trace() {
    // The summary lists only the three costliest calls, and ten launches need not be among them.
    let stderr = Run::program("launches", Driver::Mock)
        .arg("1000")
        .option("output", "a.pftrace")
        .like_bare(Mode::Clprof)
        .stderr;
    for word in ["inc", "read_buffer", "clEnqueueNDRangeKernel"] {
        assert!(stderr.contains(word), "no {word} in:\n{stderr}");
    }
    assert!(
        stderr.trim_end().lines().rev().take(4).any(|line| line.contains("clprof open a.pftrace")),
        "{stderr}"
    );
}

fn an_unusable_path_gives_one_message((driver, trouble): (Driver, &str)) {
    let links = scratch();
    std::os::unix::fs::symlink("/dev/full", links.join("full")).unwrap();
    let (path, cause) = match trouble {
        "missing" => ("missing/a.pftrace".into(), "No such file"),
        "read_only" => ("locked/a.pftrace".into(), "Permission denied"),
        "folder" => (links, "Is a directory"),
        _ => (links.join("full"), "No space left"),
    };
    let outcome = Run::program("output_trouble", driver)
        .arg(trouble)
        .option("output", &path)
        .like_bare(Mode::Layer);
    let is_clear = |line: &str| line.contains(cause) && line.contains(path.to_str().unwrap());
    // A full disk shows only at the first write, after the line that says where the trace is.
    let messages = &outcome.messages()[usize::from(trouble == "full")..];
    assert!(matches!(messages, [line] if is_clear(line)), "{}", outcome.stderr);
}

/// Lets the trouble begin once the file exists.
fn troubled(driver: Driver, trouble: &str, mode: Mode) -> Outcome {
    let run = Run::program("output_trouble", driver).arg(trouble);
    let mut running = run.start(mode);
    running.wait_for_report(|report| count_of(&report["kernels"], "inc") == 20);
    let outcome = running.finish();
    outcome.assert_like(&run.bare());
    outcome
}

fn the_trace_survives_the_program((driver, trouble): (Driver, &str)) {
    if (driver, trouble) == (Driver::Gpu, "close_all") {
        skip("a GPU's driver needs its own descriptors");
    }
    for &mode in Mode::TRACED {
        let outcome = troubled(driver, trouble, mode);
        assert_whole(&outcome.report(), 20_020);
        if trouble == "close_all" {
            assert_eq!(
                std::fs::read(outcome.folder.join("own")).unwrap(),
                [b'x'; 32],
                "the program's own file"
            );
        }
    }
}

fn a_file_that_cannot_grow_still_loads(driver: Driver) {
    let outcome = troubled(driver, "size_limit", Mode::Layer);
    assert_eq!(
        outcome.messages().iter().filter(|line| line.contains("File too large")).count(),
        1,
        "{}",
        outcome.stderr
    );
    let trace = outcome.trace();
    assert!(trace.count(KERNEL) >= 20);
    assert_eq!(trace.report()["complete"], false);
}

fn run_refuses_an_unusable_path_before_it_starts() {
    let outcome = Run::program("launches", Driver::Mock)
        .option("output", "missing/a.pftrace")
        .attempt(Mode::Clprof);
    assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(2), ""));
    assert!(outcome.stderr.contains("missing/a.pftrace"), "{}", outcome.stderr);
}

fn a_ring_that_cannot_be_made_is_named_as_the_cause() {
    let limited = Run::command("sh").args(["-c", r#"ulimit -f 100; "$0" 7"#]);
    let outcome = limited.arg(program_path("launches")).on(Driver::Mock).like_bare(Mode::Clprof);
    let causes = outcome.messages().into_iter().filter(|line| line.contains("File too large"));
    assert_eq!(causes.count(), 1, "{}", outcome.stderr);
    assert!(outcome.report()["lost_records"].as_u64().unwrap() > 7);
}
