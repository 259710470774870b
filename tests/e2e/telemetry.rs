//! `--telemetry`: on the mock with a fake NVML, and on a real GPU against `nvidia-smi`.

use crate::harness::*;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

pub fn tests(suite: &mut Suite) {
    suite.cases(Mode::TRACED, the_right_gpu_gets_tracks_energy_and_resident_memory);
    suite.test(a_gpu_is_also_found_by_its_address_and_a_summary_keeps_its_totals);
    suite.test(processes_on_one_gpu_share_its_energy);
    suite.test(an_attacher_can_ask_for_telemetry);
    suite.test(energy_that_the_readings_cannot_support_is_not_shown);
    suite.test(throttling_gets_a_warning_only_if_it_lowered_the_clock);
    suite.cases(&["absent", "broken", "other_gpu"], without_readings_there_is_one_message);
    suite.on(&[Driver::Gpu], energy_and_resident_memory_agree_with_nvidia_smi);
}

const MIB: u64 = 1 << 20;

/// A search path with this folder, and the loader that the tests are to use.
fn before_loader(folder: PathBuf) -> OsString {
    let loader = std::env::var_os("CLPROF_TEST_LOADER").map(PathBuf::from);
    std::env::join_paths([folder].into_iter().chain(loader)).unwrap()
}

fn with_fake_nvml(run: Run) -> Run {
    let folder = scratch();
    std::os::unix::fs::symlink(library("fake_nvml"), folder.join("libnvidia-ml.so.1")).unwrap();
    run.env("LD_LIBRARY_PATH", before_loader(folder)).env("MOCK_DEVICES", "2").switch("telemetry")
}

/// A run on the mock's second device, which draws 200 W.
fn busy_for(milliseconds: u32) -> Run {
    let run = Run::program("telemetry", Driver::Mock);
    with_fake_nvml(run.args([milliseconds.to_string(), "64".into()]))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// Fails unless the energy is that of 200 W, within the margin that it states.
#[track_caller]
fn assert_200_watts(energy: &Value) {
    let truth = 200.0 * number(&energy["duration_ns"]) / 1e9;
    let margin = number(&energy["margin_joules"]);
    // On a loaded machine, time passes between a reading and the look at the clock.
    assert!((number(&energy["joules"]) - truth).abs() <= 2.0 * margin, "{energy}");
    assert!(margin <= 0.25 * truth, "{energy}");
}

fn text_report(trace: &Path, options: &[&str]) -> String {
    let report = Run::clprof_command(["report"]).args(options).arg(trace);
    report.env("COLUMNS", "200").bare().stdout
}

fn the_right_gpu_gets_tracks_energy_and_resident_memory(mode: Mode) {
    let outcome = busy_for(1500).env("FAKE_NVML_OTHER", "1").attempt(mode).success();
    let tracks = "select t.name, min(value), max(value) from counter c join counter_track t \
                  on t.id = track_id where t.name like 'Device%' group by 1 order by 1";
    let expected = [
        ("clock", 2000),
        ("memory clock", 3000),
        ("power", 200),
        ("resident memory", 600),
        ("temperature", 61),
        ("throttled", 0),
    ];
    let expected = expected.map(|(name, value)| json!([format!("Device 0: {name}"), value, value]));
    assert_eq!(outcome.trace().rows(tracks), json!(expected));

    let report = outcome.report();
    assert_eq!(report["warnings"], json!([]));
    let [gpu] = &report["telemetry"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_200_watts(&gpu["energy"]);
    assert_200_watts(&row_named(&gpu["ranges"], "long")["energy"]);
    assert_eq!(gpu["processes"][0]["peak_resident_bytes"], 600 * MIB);
    let text = text_report(&outcome.trace_path(), &[]);
    assert!(text.contains("64.00 MiB") && text.contains("(600.00 MiB resident)"), "{text}");
    assert!(text.contains("includes that of 1 other process"), "{text}");
    let page = text_report(&outcome.trace_path(), &["--format", "html"]);
    assert!(page.contains("Power in W"));
}

fn a_gpu_is_also_found_by_its_address_and_a_summary_keeps_its_totals() {
    let run = busy_for(2500).env("FAKE_NVML_FINDS", "pci").switch("summary-only");
    let outcome = run.clprof();
    assert_eq!(outcome.trace().count("category = 'opencl.telemetry' and name = 'sample'"), 1);
    let gpu = &outcome.report()["telemetry"][0];
    assert_200_watts(&gpu["energy"]);
    assert!(number(&gpu["duration_ns"]) > 2e9, "{gpu}");
    assert_eq!(gpu["processes"][0]["peak_resident_bytes"], 600 * MIB);
}

fn processes_on_one_gpu_share_its_energy() {
    let both = Run::command("sh").args(["-c", "$0 1500 1 & $0 1500 1; wait"]);
    let report =
        with_fake_nvml(both.arg(program_path("telemetry")).on(Driver::Mock)).clprof().report();
    let [gpu] = &report["telemetry"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_200_watts(&gpu["energy"]);
    let processes = report["processes"].as_array().unwrap();
    let starts = processes.iter().map(|it| number(&it["start_ns"]));
    let ends = processes.iter().map(|it| number(&it["start_ns"]) + number(&it["duration_ns"]));
    let run_ns = ends.fold(0.0, f64::max) - starts.fold(f64::MAX, f64::min);
    assert!(processes.len() == 2 && number(&gpu["duration_ns"]) <= run_ns + 1e8, "{gpu}");
}

fn an_attacher_can_ask_for_telemetry() {
    let program = Run::program("telemetry", Driver::Mock).args(["0", "1", "hold"]);
    let mut program = program.env("MOCK_DEVICES", "2").switch("standby").start(Mode::Layer);
    program.wait_for("holding");
    let attach = Run::clprof_command(["attach", "--telemetry", "--duration", "2s"]);
    let attach = with_fake_nvml(attach.arg(program.pid().to_string())).within(&program.folder);
    let gpu = &attach.bare().report()["telemetry"][0];
    assert_200_watts(&gpu["energy"]);
    assert_eq!(gpu["processes"][0]["peak_resident_bytes"], 600 * MIB);
}

fn energy_that_the_readings_cannot_support_is_not_shown() {
    let trace = busy_for(1200).clprof().trace_path();
    let part = text_report(&trace, &["--to", "800ms", "--format", "json"]);
    let gpu = &serde_json::from_str::<Value>(&part).unwrap()["telemetry"][0];
    assert_eq!([&gpu["energy"], &gpu["ranges"]], [&Value::Null, &json!([])]);
    assert!(text_report(&trace, &["--to", "800ms"]).contains("Energy needs 1.00 s or more"));

    let old = busy_for(1200).env("FAKE_NVML_OLD", "1").clprof();
    let gpu = &old.report()["telemetry"][0];
    assert_eq!([&gpu["energy"], &gpu["ranges"]], [&Value::Null, &json!([])]);
    assert_eq!(gpu["peak_watts"], 200.0);
    assert!(old.stderr.contains("does not count energy"), "{}", old.stderr);
}

fn throttling_gets_a_warning_only_if_it_lowered_the_clock() {
    let run = |reasons: &str, mhz: &str| {
        busy_for(500).env("FAKE_NVML_REASONS", reasons).env("FAKE_NVML_MHZ", mhz).clprof()
    };
    let (capped, hot, idle) = (run("0x4", "2000"), run("0x24", "1000"), run("0x1", "1000"));
    assert_eq!([&capped.report()["warnings"], &idle.report()["warnings"]], [&json!([]); 2]);
    let warning = "Mock device 0.1 was throttled by its power limit and its temperature for 100.0% \
                   of the kernel time, to 1000 MHz from 2000 MHz; kernels then took up to 100% longer";
    assert_eq!(hot.report()["warnings"], json!([warning]));

    let diff = Run::clprof_command(["diff", "--format", "json"]);
    let diff = diff.args([capped.trace_path(), hot.trace_path()]).bare().json();
    let clocks = "kernels ran at 2000 MHz in the old run and at 1000 MHz in the new, which alone can \
                  change their times by up to +100%";
    assert_eq!(diff["warnings"], json!([format!("new: {warning}"), clocks]));
}

fn without_readings_there_is_one_message(case: &str) {
    let (run, message) = match case {
        "broken" => (busy_for(0).env("FAKE_NVML_BROKEN", "1"), "NVML does not start"),
        "other_gpu" => (busy_for(0).env("FAKE_NVML_FINDS", "nothing"), "for Mock device 0.1"),
        _ => {
            // An empty file hides any real NVML, and fails to load as a missing one does.
            let folder = scratch();
            std::fs::write(folder.join("libnvidia-ml.so.1"), "").unwrap();
            (busy_for(0).env("LD_LIBRARY_PATH", before_loader(folder)), "cannot be loaded")
        }
    };
    let outcome = run.like_bare(Mode::Clprof);
    assert_eq!(outcome.stderr.matches("no telemetry").count(), 1, "{}", outcome.stderr);
    let report = outcome.report();
    assert!(report["warnings"][0].as_str().unwrap().contains(message), "{}", report["warnings"]);
    assert_eq!([&report["telemetry"], &report["complete"]], [&json!([]), &json!(true)]);
    assert!(number(&row_named(&report["kernels"], "burn_10ms")["count"]) >= 2.0);
}

const DAY: f64 = 86_400.0;

/// The seconds since midnight, in UTC, of a time of the trace.
fn time_of_day(boot_ns: f64) -> f64 {
    let uptime = std::fs::read_to_string("/proc/uptime").unwrap();
    let uptime: f64 = uptime.split(' ').next().unwrap().parse().unwrap();
    (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() - uptime + boot_ns / 1e9) % DAY
}

/// The joules between two times of the trace, by lines of a timestamp, a UUID and watts.
fn integrate(log: &str, uuid: &str, from_ns: f64, to_ns: f64) -> f64 {
    let (from, seconds) = (time_of_day(from_ns), (to_ns - from_ns) / 1e9);
    let reading = |line: &str| {
        let [stamp, gpu, watts] = line.split(", ").collect::<Vec<_>>()[..] else { return None };
        let parts = stamp.split_once(' ')?.1.split(':');
        let time = parts.fold(0.0, |sum, part| 60.0 * sum + part.parse::<f64>().unwrap());
        (gpu == uuid && (time - from).rem_euclid(DAY) < seconds)
            .then(|| watts.parse::<f64>().ok())?
    };
    let watts: Vec<_> = log.lines().filter_map(reading).collect();
    assert!(watts.len() as f64 > 5.0 * seconds, "too few readings in:\n{log}");
    seconds * watts.iter().sum::<f64>() / watts.len() as f64
}

fn energy_and_resident_memory_agree_with_nvidia_smi(driver: Driver) {
    need_idle_gpu();
    let run = Run::program("telemetry", driver).args(["8000", "2048", "hold"]).switch("telemetry");
    if !Command::new("nvidia-smi").arg("-L").output().is_ok_and(|smi| smi.status.success()) {
        skip("the GPU is not NVIDIA's");
    }
    let smi =
        |query: &str| Run::command("nvidia-smi").args([query, "--format=csv,noheader,nounits"]);
    let power = smi("--query-gpu=timestamp,uuid,power.draw.instant").args(["-lms", "40"]);
    let mut power = power.env("TZ", "UTC").start(Mode::Bare);
    power.wait_for("GPU-");
    let mut running = run.start(Mode::Clprof);
    running.wait_for("holding");
    let users = smi("--query-compute-apps=used_memory").bare().stdout;
    let outcome = running.finish().success();
    power.signal(libc::SIGINT);
    let log = power.finish().stdout;

    let report = outcome.report();
    let (gpu, process) = (&report["telemetry"][0], &report["processes"][0]);
    let agree = |what: &str, ours: f64, theirs: f64| {
        println!("{what}: {ours:.1} by clprof, {theirs:.1} by nvidia-smi");
        assert!((ours / theirs - 1.0).abs() <= 0.05, "{what}: {ours} and {theirs}\n{gpu:#}");
    };
    let uuid = gpu["hardware"].as_str().unwrap_or_else(|| panic!("{}", outcome.stderr));
    let end = number(&process["start_ns"]) + number(&process["duration_ns"]);
    let of_run = integrate(&log, uuid, end - number(&gpu["duration_ns"]), end);
    agree("joules of the run", number(&gpu["energy"]["joules"]), of_run);
    let [from, to] = outcome.numbers("long")[..] else { panic!("{}", outcome.stderr) };
    let ours = number(&row_named(&gpu["ranges"], "long")["energy"]["joules"]);
    agree("joules of the range", ours, integrate(&log, uuid, from as f64, to as f64));
    let Ok(resident) = users.trim().parse() else { skip(format!("the GPU's users hold: {users}")) };
    let ours = number(&gpu["processes"][0]["peak_resident_bytes"]) / MIB as f64;
    agree("resident MiB", ours, resident);
}
