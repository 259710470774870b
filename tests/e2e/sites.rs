//! `--stacks` and `--host-samples` lead to the lines of the program that cause each cost.

use crate::checks::*;
use crate::harness::*;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Programs that do what a careless layer would disturb, with their arguments.
const HAZARDS: &[&str] = &[
    "callbacks",
    "cancelled",
    "errors all",
    "fork exit",
    "ownership 8 100",
    "strict small_stack",
    "strict traps",
    "surroundings",
    "endings busy_threads",
    "endings destructor",
    "endings exec",
    "endings exit_from_thread",
    "endings pthread_exit",
    "endings sigsegv",
];

pub fn tests(suite: &mut Suite) {
    suite.cases(Mode::TRACED, each_line_has_its_own_costs);
    suite.cases(
        &["summary-only=1", "sample=4", "domains=kernels,transfers", "names=clkp"],
        sites_add_up_under,
    );
    suite.test(advice_and_the_peak_name_their_lines);
    suite.test(a_command_shows_its_site_in_perfetto_and_in_exports);
    suite.test(the_user_says_what_is_their_own_code);
    suite.test(source_lines_can_be_left_out);
    suite.test(a_hang_names_its_lines);
    suite.test(a_stripped_library_gives_only_the_names_that_are_right);
    suite.test(stacks_of_dead_objects_take_no_room);
    suite.test(past_the_limit_of_stacks_every_launch_keeps_its_site);
    suite.test(python_frames_are_those_that_python_sees);
    suite.test(an_unknown_interpreter_gives_native_frames_and_one_note);
    suite.on(&[Driver::Pocl], pyopencl_leads_to_the_scripts_lines);
    suite.cases(&["omit", "no-omit"], host_samples_explain_idle_time_whatever_the_frame_pointers);
    suite.test(host_samples_give_python_lines);
    suite.test(without_perf_events_a_note_says_what_to_change_and_the_rest_is_recorded);
    suite.cases(HAZARDS, both_flags_leave_a_program_as_it_is);
}

/// The number of the line of a test program that has the comment `<name>`.
fn line(file: &str, name: &str) -> usize {
    let source = fs::read_to_string(repository("tests/programs").join(file)).unwrap();
    1 + source.lines().position(|line| line.ends_with(&format!(" <{name}>"))).expect(name)
}

/// The row of a table of sites that is of that line.
fn find<'a>(table: &'a Value, file: &str, name: &str) -> Option<&'a Value> {
    let is_in_file = |row: &Value| row["file"].as_str().is_some_and(|path| path.ends_with(file));
    items(table).iter().find(|row| is_in_file(row) && row["line"] == line(file, name))
}

#[track_caller]
fn at<'a>(table: &'a Value, file: &str, name: &str) -> &'a Value {
    let Some(row) = find(table, file, name) else { panic!("no <{name}> in {table:#}") };
    row
}

fn total(table: &Value, key: &str) -> i64 {
    items(table).iter().map(|row| int(&row[key])).sum()
}

fn sites(mode: &str) -> Run {
    Run::program("sites", Driver::Mock).args(mode.split(' ')).switch("stacks")
}

fn clprof(words: &str, outcome: &Outcome) -> Outcome {
    Run::clprof_command(words.split(' ')).arg(outcome.trace_path()).bare()
}

fn size(outcome: &Outcome) -> u64 {
    fs::metadata(outcome.trace_path()).unwrap().len()
}

#[track_caller]
fn assert_sites_add_up(report: &Value) {
    let [sites, kernels, transfers] = ["sites", "kernels", "transfers"].map(|key| &report[key]);
    assert_eq!(
        ["launches", "transfers", "device_ns", "transfer_bytes"].map(|key| total(sites, key)),
        [
            total(kernels, "count"),
            total(transfers, "count"),
            total(kernels, "total_ns") + total(transfers, "total_ns"),
            total(transfers, "bytes")
        ]
    );
}

fn each_line_has_its_own_costs(mode: Mode) {
    let report = sites("costs").like_bare(mode).report();
    let keys = ["function", "launches", "transfer_bytes", "waits", "allocated_bytes", "peak_bytes"];
    let costs = |name| json!(keys.map(|key| &at(&report["sites"], "sites.c", name)[key]));

    assert_eq!(costs("slow"), json!(["launch_slow", 60, 0, 0, 0, 0]));
    assert_eq!(costs("read"), json!(["costs", 0, 240, 60, 0, 0]));
    assert_eq!(costs("finish"), json!(["costs", 0, 0, 1, 0, 0]));
    assert_eq!(costs("scratch"), json!(["costs", 0, 0, 0, 60 * 4096, 0]));
    assert_eq!(costs("history"), json!(["costs", 0, 0, 0, 60 << 20, 60 << 20]));
    let device_ns =
        ["slow", "quick"].map(|name| int(&at(&report["sites"], "sites.c", name)["device_ns"]));
    assert_eq!(device_ns, [6_000_000, 1_800_000]);
    assert_sites_add_up(&report);
    let in_waits = ["clFinish", "clEnqueueReadBuffer"]
        .map(|name| int(&row_named(&report["calls"], name)["total_ns"]));
    assert_eq!(total(&report["sites"], "blocked_ns"), in_waits.iter().sum::<i64>());
    assert_eq!(total(&report["sites"], "peak_bytes"), int(&report["memory"]["peak_bytes"]));
}

fn sites_add_up_under(option: &str) {
    let (name, value) = option.split_once('=').unwrap();
    let run =
        if value == "1" { sites("costs").switch(name) } else { sites("costs").option(name, value) };
    let report = run.clprof().report();
    assert_sites_add_up(&report);
    let slow = at(&report["sites"], "sites.c", "slow");
    assert_eq!((int(&slow["launches"]), int(&slow["device_ns"])), (60, 6_000_000));
}

fn advice<'a>(report: &'a Value, rule: &str) -> &'a Value {
    let advice = items(&report["advice"]).iter().find(|advice| advice["rule"] == rule);
    &advice.unwrap_or_else(|| panic!("no {rule} in {:#}", report["advice"]))["sites"]
}

fn advice_and_the_peak_name_their_lines() {
    let outcome = sites("costs").clprof();
    let report = outcome.report();
    for (rule, name) in [
        ("memory-growth", "history"),
        ("unused-allocations", "history"),
        ("failed-calls", "failure"),
    ] {
        assert_eq!(
            columns(advice(&report, rule), &["line"]),
            json!([[line("sites.c", name)]]),
            "{rule}"
        );
    }
    assert_eq!(report["memory"]["peak_owners"][0]["stack"][0]["line"], line("sites.c", "history"));
    for name in ["slow", "history", "failure"] {
        let place = format!("sites.c:{}", line("sites.c", name));
        assert!(outcome.stderr.contains(&place), "no {place} in\n{}", outcome.stderr);
    }
}

fn a_command_shows_its_site_in_perfetto_and_in_exports() {
    let outcome = sites("costs").clprof();
    let place =
        format!("{}:{}", repository("tests/programs/sites.c").display(), line("sites.c", "slow"));
    let labelled = format!(
        "{KERNEL} and name = 'slow_100us' and $site glob 'launch_slow at {place} (stack *)'"
    );
    assert_eq!(outcome.trace().count(&labelled), 60);
    assert_eq!(row_named(&exported(&outcome, "commands"), "slow_100us")["site"], place);

    let by_site = clprof("report --format json --by site", &outcome).json();
    assert_eq!(
        row_named(&by_site["kernels"], "slow_100us")["site"]["line"],
        line("sites.c", "slow")
    );

    let folded = clprof("export --what stacks", &outcome).stdout;
    let [outer, inner] = ["calls slow", "slow"].map(|name| line("sites.c", name));
    let end = format!(";costs (sites.c:{outer});launch_slow (sites.c:{inner});slow_100us 6000000");
    assert!(
        folded.lines().any(|line| line.starts_with("main (") && line.ends_with(&end)),
        "{folded}"
    );
    let at_peak = clprof("export --what stacks --weight peak", &outcome).stdout;
    let weights =
        at_peak.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<i64>().unwrap());
    assert_eq!(weights.sum::<i64>(), int(&by_site["memory"]["peak_bytes"]));
}

fn the_user_says_what_is_their_own_code() {
    let recorded = sites("costs").option("library-code", "^launch_slow$").layer().report();
    let afterwards =
        clprof("report --format json --own-code ^costs$", &sites("costs").clprof()).json();
    for report in [recorded, afterwards] {
        assert_eq!(at(&report["sites"], "sites.c", "calls slow")["launches"], 60);
    }
}

fn source_lines_can_be_left_out() {
    const TEXT: &str = "history[round] = MAKE(clCreateBuffer";
    let holds_text = |outcome: &Outcome| {
        String::from_utf8_lossy(&fs::read(outcome.trace_path()).unwrap()).contains(TEXT)
    };
    let (shown, hidden) =
        (sites("costs").clprof(), sites("costs").switch("hide-source-lines").clprof());
    assert_eq!([&shown, &hidden].map(holds_text), [true, false]);

    let page = clprof("report --format html", &shown).stdout;
    for part in [TEXT, "// &lt;history&gt;", "Device time by stack", "Peak memory by stack"] {
        assert!(page.contains(part), "the page lacks {part}");
    }
    assert!(!clprof("report --format html --hide-source-lines", &shown).stdout.contains(TEXT));
    assert!(!clprof("report --format html", &hidden).stdout.contains(TEXT));
}

fn a_hang_names_its_lines() {
    for run in [sites("hang"), sites("hang").switch("summary-only")] {
        let outcome = run.attempt(Mode::Clprof);
        let lines = ["hang", "stuck"].map(|name| line("sites.c", name));
        let report = outcome.report();
        assert_eq!(
            ["clFinish", "inc"]
                .map(|name| &row_named(&report["unfinished"], name)["stack"][0]["line"]),
            lines.map(Value::from).each_ref()
        );
        assert!(outcome.stderr.contains(&format!("sites.c:{}", lines[0])), "{}", outcome.stderr);
    }
}

/// The two libraries differ in the size of a frame, so a rule that outlived the first would be wrong.
fn a_stripped_library_gives_only_the_names_that_are_right() {
    let libraries = [16, 96].map(|bytes| {
        let flags = [
            "-shared",
            "-fPIC",
            "-s",
            "-fno-toplevel-reorder",
            &format!("-DFRAME={bytes}"),
            "-lOpenCL",
        ];
        compile("tests/programs/sites_library.c", &format!("sites_library_{bytes}.so"), &flags)
    });
    let report = sites("libraries").args(&libraries).clprof().report();
    for (library, bytes) in libraries.iter().zip([1000, 2000]) {
        let stack =
            &items(&report["leaks"]).iter().find(|leak| leak["bytes"] == bytes).unwrap()["stack"];
        let frames = columns(stack, &["function", "module"]);
        assert_eq!(
            json!([frames[0], frames[1], frames[2][0]]),
            json!([[null, library], ["exported", library], "libraries"])
        );
    }
    assert_eq!(at(&report["sites"], "sites.c", "library")["allocated_bytes"], 3000);
}

fn stacks_of_dead_objects_take_no_room() {
    let run = Run::program("sites", Driver::Mock)
        .args(["recursion", "10000"])
        .env("MOCK_KERNEL_NS", "100");
    let summary = run.clone().switch("leaks").switch("summary-only").clprof();
    assert!(size(&summary) < 32 << 10, "{}", size(&summary));

    let trimmed = run.switch("stacks").option("max-size", "256K").clprof();
    assert!(
        size(&trimmed) <= 256 << 10 && !trimmed.stderr.contains("may exceed"),
        "{}",
        size(&trimmed)
    );
    let report = trimmed.report();
    assert_eq!(
        int(&at(&report["sites"], "sites.c", "deep launch")["launches"]),
        count_of(&report["kernels"], "inc")
    );
}

fn past_the_limit_of_stacks_every_launch_keeps_its_site() {
    let outcome = sites("recursion 30000").env("MOCK_KERNEL_NS", "100").switch("quiet").layer();
    let notes =
        outcome.messages().into_iter().filter(|line| line.contains("too many different stacks"));
    assert_eq!(notes.count(), 1, "{}", outcome.stderr);
    assert_eq!(at(&outcome.report()["sites"], "sites.c", "deep launch")["launches"], 30_000);
}

/// The default interpreter, and those that `CLPROF_TEST_PYTHONS` lists.
fn interpreters() -> Vec<PathBuf> {
    let more = env::var_os("CLPROF_TEST_PYTHONS")
        .into_iter()
        .flat_map(|list| Vec::from_iter(env::split_paths(&list)));
    more.chain([need_python("ctypes").into()]).collect()
}

fn python_script(interpreter: &Path) -> Run {
    Run::command(interpreter).arg(repository("tests/programs/sites.py")).on(Driver::Mock)
}

fn python_frames_are_those_that_python_sees() {
    for interpreter in interpreters() {
        let outcome = python_script(&interpreter).switch("leaks").clprof();
        let (expected, report) = (outcome.json(), outcome.report());
        assert_eq!(expected.as_object().unwrap().len(), 12);
        for (bytes, frames) in expected.as_object().unwrap() {
            let leak = items(&report["leaks"])
                .iter()
                .find(|leak| leak["bytes"] == bytes.parse::<u64>().unwrap());
            let stack = items(
                &leak.unwrap_or_else(|| panic!("{interpreter:?}: no leak of {frames}"))["stack"],
            );
            let python: Value =
                stack.iter().filter(|frame| frame["module"] == "python").cloned().collect();
            assert_eq!(&columns(&python, &["function", "file", "line"]), frames, "{interpreter:?}");
            assert_ne!(
                stack[0]["module"], "python",
                "{interpreter:?}: the native frames of ctypes come first"
            );
        }
    }
}

fn an_unknown_interpreter_gives_native_frames_and_one_note() {
    let program =
        compile("tests/programs/sites_python.c", "sites_python", &["-rdynamic", "-lOpenCL"]);
    let outcome =
        Run::command(program).on(Driver::Mock).switch("host-samples").like_bare(Mode::Clprof);
    assert_eq!(outcome.stderr.matches("3.99.0").count(), 1, "{}", outcome.stderr);
    let report = outcome.report();
    assert!(
        items(&report["sites"])
            .iter()
            .any(|site| site["function"] == "launch_on" && site["launches"] == 3)
    );
}

fn pyopencl_leads_to_the_scripts_lines(driver: Driver) {
    const SCRIPT: &str = "sites_arrays.py";
    let run = Run::command(need_python("pyopencl")).arg(repository("tests/programs").join(SCRIPT));
    let report = run.on(driver).switch("stacks").clprof().report();
    assert_sites_add_up(&report);
    // While the interpreter shuts down, a destructor waits for the queue from no line at all.
    for site in items(&report["sites"]).iter().filter(|site| site["device_ns"] != 0) {
        assert!(site["file"].as_str().is_some_and(|file| file.ends_with(SCRIPT)), "{site}");
    }
    assert_eq!(
        ["first", "last"].map(|name| int(&at(&report["sites"], SCRIPT, name)["transfers"])),
        [60, 60]
    );
    assert_eq!(
        columns(advice(&report, "memory-growth"), &["line"]),
        json!([[line(SCRIPT, "history")]])
    );
}

/// Each line takes 300 ms, and more on a loaded machine; the sampler may then get less time.
#[track_caller]
fn assert_rests_and_computes(samples: &Value, file: &str) {
    let [rest, compute] = ["rest", "compute"].map(|name| at(samples, file, name));
    let [slept, ran] =
        [int(&rest["asleep_ns"]), int(&compute["idle_ns"]) - int(&compute["asleep_ns"])];
    assert!(slept > 50_000_000 && ran > 50_000_000, "{samples:#}");
}

fn host_samples_explain_idle_time_whatever_the_frame_pointers(frame_pointers: &str) {
    need_perf_events();
    let flags = [&format!("-f{frame_pointers}-frame-pointer"), "-lOpenCL", "-ldl"];
    let program = compile("tests/programs/sites.c", &format!("sites-{frame_pointers}"), &flags);
    let outcome =
        Run::command(program).arg("host").on(Driver::Mock).switch("host-samples").clprof();
    assert_eq!(outcome.stdout, "interrupted 0\n");
    let samples = &outcome.trace().report()["host_samples"];
    assert_rests_and_computes(samples, "sites.c");
    assert_eq!(find(samples, "sites.c", "overlapped"), None, "the device was busy then");

    let folded = clprof("export --what stacks --weight idle", &outcome).stdout;
    let callers = format!(";host (sites.c:{});rest (", line("sites.c", "calls rest"));
    assert!(folded.contains(&callers), "{folded}");
}

fn without_perf_events_a_note_says_what_to_change_and_the_rest_is_recorded() {
    let outcome = sites("confined").switch("host-samples").layer();
    let is_advice =
        |line: &&str| line.contains("--cap-add PERFMON") || line.contains("perf_event_paranoid=2");
    assert_eq!(outcome.messages().into_iter().filter(is_advice).count(), 1, "{}", outcome.stderr);
    let report = outcome.report();
    assert!(int(&at(&report["host_samples"], "sites.c", "rest")["asleep_ns"]) > 50_000_000);
    assert_sites_add_up(&report);
}

fn host_samples_give_python_lines() {
    for interpreter in interpreters() {
        let report =
            python_script(&interpreter).arg("host").switch("host-samples").layer().report();
        assert_rests_and_computes(&report["host_samples"], "sites.py");
    }
}

fn both_flags_leave_a_program_as_it_is(command: &str) {
    let mut words = command.split(' ');
    let run = Run::program(words.next().unwrap(), Driver::Mock)
        .args(words)
        .switch("host-samples")
        .timeout(60);
    let bare = run.attempt(Mode::Bare);
    for &mode in Mode::TRACED {
        let outcome = run.attempt(mode);
        outcome.assert_like(&bare);
        assert!(
            !outcome.stderr.contains("internal error") && !outcome.trace_paths().is_empty(),
            "{}",
            outcome.stderr
        );
    }
}
