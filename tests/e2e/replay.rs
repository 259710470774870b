//! `clprof replay` and `clprof tune`. Times come from the mock, whose kernels take as long as their
//! names say; on real drivers only outputs and verdicts are asserted.

use crate::capture::only_capture;
use crate::harness::*;
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::REAL, a_stored_capture_of_format_1_replays);
    suite.on(&[Driver::Pocl], a_change_is_checked_against_the_original);
    suite.on(&[Driver::Pocl], floats_behind_a_typedef_take_the_tolerance);
    suite.on(&[Driver::Pocl], a_kernel_that_differs_from_itself_is_recognised);
    suite.on(&[Driver::Pocl], tuning_rejects_what_is_wrong_and_survives_crashes_and_hangs);
    suite.on(&[Driver::Pocl], tuning_offers_no_size_that_the_kernel_forbids);
    suite.on(&[Driver::Pocl], tuning_prints_the_change_that_gains);
    suite.test(a_launch_that_changed_nothing_cannot_be_tuned);
    suite.test(a_worker_ends_with_its_clprof);
    suite.test(oclgrind_finds_a_bad_access);
    suite.test(times_are_the_devices);
    suite.test(a_launch_that_fails_or_hangs_is_reported);
    suite.test(bad_files_and_flags_get_a_clear_error);
}

fn capture(driver: Driver, name: &str, body: &str, sizes: [&str; 2]) -> PathBuf {
    let run = Run::program("one_kernel", driver).args([name, &source(name, body)]).args(sizes);
    only_capture(&run.option("capture", "caps").layer())
}

fn source(name: &str, body: &str) -> String {
    format!(
        "typedef float real;\n#define MODE 0\nkernel void {name}(global real *out, global const real *in) \
         {{ int i = get_global_id(0); {body} }}"
    )
}

fn clprof(arguments: &str, capture: &Path, driver: Driver) -> Run {
    Run::clprof_command(arguments.split(' ')).arg(capture).on(driver)
}

/// The JSON of a run, which must end with this status.
#[track_caller]
fn report(run: Run, status: i32) -> Value {
    let outcome = run.args(["--format", "json"]).attempt(Mode::Bare);
    assert_eq!(outcome.status.code(), Some(status), "{}{}", outcome.stdout, outcome.stderr);
    outcome.json()
}

/// It holds the `buffers` case of `captured.c`, from PoCL 3.1.
fn stored() -> PathBuf {
    repository("tests/captures/format-1.clcap")
}

fn a_stored_capture_of_format_1_replays(driver: Driver) {
    let report = report(clprof("replay --repeat 3", &stored(), driver), 0);
    let found =
        ["kernel", "matches", "differences", "launches", "local"].map(|key| report[key].clone());
    assert_eq!(json!(found), json!(["buffers", true, [], 3, [16]]));
}

fn a_change_is_checked_against_the_original(driver: Driver) {
    let capture = capture(driver, "halve", "out[i] += in[i] / 2 + MODE * (i >= 10);", ["64", "16"]);
    let edited = scratch().join("edited.cl");
    let text = format!("\u{feff}{}\r\n", source("halve", "out[i] += in[i] * 0.5f;"));
    fs::write(&edited, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    let right = report(
        clprof("replay --repeat 9 --local 8", &capture, driver).arg("--source").arg(&edited),
        0,
    );
    let found = [
        &right["matches"],
        &right["local"],
        &right["original"]["local"],
        &right["speedup"]["pairs"],
    ];
    assert_eq!(json!(found), json!([true, [8], [16], 9]));

    let wrong = report(clprof("replay --repeat 2 --options -DMODE=3", &capture, driver), 1);
    let keys = ["argument", "name", "type", "count", "first_index", "largest_difference", "varies"];
    assert_eq!(
        json!(keys.map(|key| &wrong["differences"][0][key])),
        json!([0, "out", "float", 54, 10, 3.0, false])
    );
    assert_eq!(wrong["original"]["matches"], true);

    fs::write(&edited, source("halve", "out[i] = undeclared;")).unwrap();
    let broken =
        clprof("replay", &capture, driver).arg("--source").arg(&edited).attempt(Mode::Bare);
    assert!(
        broken.status.code() == Some(2) && broken.stderr.contains("undeclared"),
        "{}",
        broken.stderr
    );
}

fn floats_behind_a_typedef_take_the_tolerance(driver: Driver) {
    let capture = capture(driver, "nudge", "out[i] = in[i] * (1 + MODE * 1e-6f);", ["64", "16"]);
    let nudged = || clprof("replay --repeat 1 --options -DMODE=1", &capture, driver);
    assert_eq!(report(nudged(), 0)["tolerated"][0]["tolerated"], 64);
    assert_eq!(report(nudged().args(["--tolerance", "1e-8"]), 1)["differences"][0]["count"], 64);
    assert_eq!(
        report(nudged().args(["--type", "out=uchar"]), 1)["differences"][0]["passes_as_float"],
        true
    );
}

/// A race would need luck to show, so the kernel counts in local memory that it never initialises,
/// which PoCL's thread keeps from one launch to the next.
fn a_kernel_that_differs_from_itself_is_recognised(driver: Driver) {
    let body = "volatile local uint stale[1]; out[i] = stale[0]++ % 1000003 + 1;";
    let capture = capture(driver, "racy", body, ["1", "1"]);
    let clprof = |arguments, capture, driver| {
        clprof(arguments, capture, driver).env("POCL_MAX_PTHREAD_COUNT", "1")
    };
    let replay = report(clprof("replay --repeat 3", &capture, driver), 1);
    assert_eq!([&replay["varies"], &replay["differences"][0]["varies"]], [true; 2]);
    let tune = clprof("tune", &capture, driver).attempt(Mode::Bare);
    assert!(
        tune.status.code() == Some(2) && tune.stderr.contains("differs from itself"),
        "{}",
        tune.stderr
    );
}

fn verdicts(report: &Value, key: &str) -> Value {
    let candidates = report["candidates"].as_array().unwrap().iter();
    let mut verdicts: Vec<_> = candidates.map(|it| json!([it[key], it["verdict"]])).collect();
    verdicts.sort_by_key(Value::to_string);
    json!(verdicts)
}

fn tuning_rejects_what_is_wrong_and_survives_crashes_and_hangs(driver: Driver) {
    let body = "volatile global real *v = out;
        if (MODE == 1) v[1L << 50] = 0;
        while (MODE == 2) v[i] = 0;
        out[i] = in[i] + (MODE == 3);
        #if MODE == 4
        #error
        #endif
    ";
    let capture = capture(driver, "modes", body, ["16", "16"]);
    let tune =
        clprof("tune --define MODE=1,2,3,4,5 --local 16 --budget 10min --jobs 2", &capture, driver);
    let report = report(tune.timeout(300), 0);
    let expected = ["failed", "timeout", "wrong", "failed", "ok"].into_iter().zip(1..);
    let expected = expected.map(|(verdict, mode)| json!([format!("-D MODE={mode}"), verdict]));
    assert_eq!(
        verdicts(&report, "options"),
        [json!(["", "ok"])].into_iter().chain(expected).collect::<Value>()
    );
    assert_eq!(report["best"]["verdict"], "ok");
}

fn tuning_offers_no_size_that_the_kernel_forbids(driver: Driver) {
    // Each work-item adds its neighbour's value, which takes groups of at least 2 and at most 4.
    let body = "local real near[4]; int l = get_local_id(0); near[0] = near[1] = 0; barrier(CLK_LOCAL_MEM_FENCE);
        near[l] = in[i]; barrier(CLK_LOCAL_MEM_FENCE); out[i] = near[l] + near[l ^ 1];";
    let report = report(
        clprof("tune --budget 10min", &capture(driver, "pairs", body, ["8", "2"]), driver),
        0,
    );
    assert_eq!(verdicts(&report, "local"), json!([[[1], "wrong"], [[2], "ok"], [[4], "ok"]]));
}

/// The original does thousands of times the work that it needs to, so no load can hide the gain.
fn tuning_prints_the_change_that_gains(driver: Driver) {
    let body = "for (int n = MODE ? 1 : 100000000; n--;) ((volatile global real *)out)[i] = in[i];";
    let capture = capture(driver, "wasteful", body, ["1", "1"]);
    let text =
        clprof("tune --define MODE=1 --local 1 --budget 10min", &capture, driver).bare().stdout;
    assert!(text.contains("x faster (") && text.contains("\n  build with -D MODE=1"), "{text}");
}

fn a_launch_that_changed_nothing_cannot_be_tuned() {
    let bytes = fs::read(capture(Driver::Mock, "steady", "", ["64", "16"])).unwrap();
    let mut capture = clprof_capture::Capture::parse(&bytes).unwrap();
    capture.manifest.memories.iter_mut().for_each(|memory| memory.changed = false);
    let unchanged =
        clprof("tune", &capture.save(&scratch()).unwrap(), Driver::Mock).attempt(Mode::Bare);
    assert_eq!(unchanged.status.code(), Some(2));
    assert!(unchanged.stderr.contains("changed no memory"), "{}", unchanged.stderr);
}

fn a_worker_ends_with_its_clprof() {
    let temporary = scratch();
    let replay = clprof("replay", &capture_named("hangs"), Driver::Mock).env("TMPDIR", &temporary);
    let mut running = replay.start(Mode::Bare);
    let children = format!("/proc/{0}/task/{0}/children", running.pid());
    let worker = running.until("a worker", |_| {
        let worker: u32 = fs::read_to_string(&children).ok()?.trim().parse().ok()?;
        // It has left the group by the time that it has a second thread.
        fs::read_dir(format!("/proc/{worker}/task")).ok()?.nth(1).map(|_| worker)
    });
    running.signal_group(libc::SIGINT);
    running.finish();
    let is_running =
        || fs::read(format!("/proc/{worker}/cmdline")).is_ok_and(|words| !words.is_empty());
    for _ in (0..3000).take_while(|_| is_running()) {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert_eq!((is_running(), temporary.read_dir().unwrap().count()), (false, 0));
}

fn oclgrind_finds_a_bad_access() {
    let icd = Path::new("/usr/lib/oclgrind/liboclgrind-rt-icd.so");
    if !icd.exists() {
        missing("Oclgrind");
    }
    let capture = capture(Driver::Mock, "overrun", "out[i] = in[i + 1];", ["16", "16"]);
    let replay =
        Run::clprof_command(["replay", "--repeat", "1"]).arg(capture).env("OCL_ICD_VENDORS", icd);
    let outcome = replay.attempt(Mode::Bare);
    assert!(outcome.stderr.contains("Invalid read of size 4"), "{}", outcome.stderr);
    assert!(outcome.stdout.contains("Oclgrind Simulator"), "{}", outcome.stdout);
}

fn times_are_the_devices() {
    let capture = capture(Driver::Mock, "steady", "", ["64", "16"]);
    let replay =
        |arguments| clprof(arguments, &capture, Driver::Mock).env("MOCK_KERNEL_NS", "250000");
    let alone = report(replay("replay --repeat 5"), 0);
    let times = ["launches", "median_ns", "min_ns", "max_ns", "captured_ns"].map(|key| &alone[key]);
    assert_eq!(json!(times), json!([5, 250_000, 250_000, 250_000, 10_000]));
    assert!(
        alone["notes"].to_string().contains("In the program it took 10.0 µs, against 250 µs here"),
        "{alone}"
    );
    let changed = report(replay("replay --repeat 8 --local 32"), 0);
    assert_eq!(
        [&changed["speedup"]["ratio"], &changed["speedup"]["verdict"]],
        [&json!(1.0), &json!("within_noise")]
    );
}

/// Only launches that end are captured, so a kernel that the mock fails or hangs gets its name afterwards.
fn capture_named(name: &str) -> PathBuf {
    let bytes = fs::read(capture(Driver::Mock, "named", "", ["64", "16"])).unwrap();
    let mut capture = clprof_capture::Capture::parse(&bytes).unwrap();
    let source = source(name, "");
    (capture.manifest.kernel, capture.programs[0]) = (name.into(), source.as_bytes());
    capture.save(&scratch()).unwrap()
}

fn a_launch_that_fails_or_hangs_is_reported() {
    for (name, verdict) in [("fails", "failed"), ("hangs", "timeout")] {
        let path = capture_named(name);
        let report = report(clprof("replay --timeout 200ms", &path, Driver::Mock), 1);
        assert_eq!([&report["verdict"], &report["matches"]], [&json!(verdict), &json!(false)]);
    }
}

fn bad_files_and_flags_get_a_clear_error() {
    let (folder, whole) = (scratch(), fs::read(stored()).unwrap());
    fs::write(folder.join("cut"), &whole[..whole.len() / 2]).unwrap();
    fs::write(folder.join("text"), "kernel void k() {}").unwrap();
    fs::write(folder.join("whole"), &whole).unwrap();
    let cases = [
        ("replay cut", "cut: the capture is cut short"),
        ("tune text", "text: not a capture"),
        ("replay missing", "cannot read missing"),
        ("replay .", "it is not a regular file"),
        ("replay -o whole whole", "would overwrite the input"),
        ("replay --device 9 whole", "there is no device 9; 0 is "),
        ("replay --local 4,4 whole", "--local has 2 sizes, but the launch has 1 dimension"),
        ("replay --type 99=float whole", "no argument 99 points to memory"),
        ("tune --define TILE=1,2 whole", "--define names TILE, which the program never uses"),
    ];
    for (arguments, message) in cases {
        let outcome = Run::clprof_command(arguments.split(' '))
            .on(Driver::Mock)
            .within(&folder)
            .attempt(Mode::Bare);
        assert_eq!(outcome.status.code(), Some(2), "{arguments}");
        assert!(outcome.stderr.contains(message), "{arguments}: {}", outcome.stderr);
    }
}
