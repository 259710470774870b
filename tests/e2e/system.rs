//! The system backend, against a real `traced` on private sockets.

use crate::harness::*;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.cases(Mode::TRACED, without_a_daemon_the_program_runs_on);
    suite.cases(Mode::TRACED, without_the_feature_the_program_runs_on);
    suite.on_each(&[Driver::Mock, Driver::Pocl], Mode::TRACED, a_running_recording_gets_everything);
    suite.test(recordings_start_and_stop_while_the_program_runs);
    suite.test(what_the_daemon_drops_is_reported);
    suite.test(the_program_outlives_the_daemon);
    suite.test(options_that_need_a_file_are_refused);
    suite.on(&[Driver::Mock, Driver::Pocl], the_chromeos_script_records_through_the_khronos_loader);
    suite.test(the_chromeos_script_says_what_is_missing);
    suite.test(a_build_for_chromeos_can_write_a_file);
}

/// A `traced` of the test's own. Its sockets are in a temporary folder, because a socket's path must
/// be short.
struct Daemon {
    sockets: tempfile::TempDir,
    traced: Option<Running>,
}

impl Daemon {
    fn absent() -> Self {
        Self { sockets: tempfile::tempdir().unwrap(), traced: None }
    }

    fn start() -> Self {
        let mut daemon = Self::absent();
        let mut traced = daemon.client(Run::command(need_tool("traced"))).start(Mode::Bare);
        let listens = |name| daemon.sockets.path().join(name).exists();
        traced.until("its sockets", |_| (listens("producer") && listens("consumer")).then_some(()));
        daemon.traced = Some(traced);
        daemon
    }

    fn client(&self, run: Run) -> Run {
        run.env("PERFETTO_PRODUCER_SOCK_NAME", self.sockets.path().join("producer"))
            .env("PERFETTO_CONSUMER_SOCK_NAME", self.sockets.path().join("consumer"))
    }

    fn program(&self, name: &str, driver: Driver) -> Run {
        let run = Run::program(name, driver).using_layer(system_layer_path());
        self.client(run).option("backend", "system")
    }

    fn perfetto(&self, arguments: &[&str]) -> Run {
        self.client(Run::command(need_tool("perfetto")).args(arguments))
    }

    /// Returns once every data source has started.
    fn record(&self, key: &'static str) -> Recording<'_> {
        self.record_within(key, 64 << 10)
    }

    fn record_within(&self, key: &'static str, kib: u32) -> Recording<'_> {
        let folder = scratch();
        let config = format!(
            r#"buffers {{ size_kb: {kib} }} data_sources {{ config {{ name: "track_event" }} }}
               write_into_file: true file_write_period_ms: 100 flush_period_ms: 100"#
        );
        fs::write(folder.join("config"), config).unwrap();
        let detach = format!("--detach={key}");
        self.perfetto(&["--txt", "-c", "config", "-o", "system.pftrace", &detach])
            .within(&folder)
            .bare();
        Recording { daemon: self, key, trace: folder.join("system.pftrace") }
    }
}

struct Recording<'a> {
    daemon: &'a Daemon,
    key: &'static str,
    trace: PathBuf,
}

impl Recording<'_> {
    fn stop(self) -> Trace {
        Trace::open(self.into_file())
    }

    fn into_file(self) -> PathBuf {
        self.daemon.perfetto(&[&format!("--attach={}", self.key), "--stop"]).bare();
        self.trace
    }
}

/// Has `on_demand` do its next round.
fn launch(program: &mut Running, round: u32, times: u32) {
    program.wait_for(&format!("round {round}\n"));
    // The layer hears of a recording a moment after its client does.
    std::thread::sleep(std::time::Duration::from_millis(200));
    symlink(times.to_string(), program.folder.join("launch")).unwrap();
    if times > 0 {
        program.wait_for(&format!("round {}\n", round + 1));
    }
}

#[track_caller]
fn assert_holds(trace: &Trace, launches: i64) -> Value {
    assert_eq!(trace.count("category = 'opencl.kernel' and name = 'inc' and dur > 0"), launches);
    assert_eq!(
        trace.int("select count(*) from flow join slice on slice.id = slice_in where name = 'inc'"),
        launches
    );
    assert_eq!(trace.count("name = 'clCreateProgramWithSource-args' and $string like '%inc%'"), 1);
    let report = trace.report();
    assert_eq!(row_named(&report["kernels"], "inc")["count"], launches);
    assert_eq!(row_named(&report["calls"], "clEnqueueNDRangeKernel")["count"], launches);
    assert_eq!(report["lost_records"], 0);
    report
}

fn without_a_daemon_the_program_runs_on(mode: Mode) {
    let outcome = Daemon::absent().program("launches", Driver::Mock).like_bare(mode);
    assert!(outcome.stderr.contains("no traced answers"), "{}", outcome.stderr);
    assert_eq!(outcome.trace_paths(), [] as [PathBuf; 0]);
}

fn without_the_feature_the_program_runs_on(mode: Mode) {
    let outcome =
        Run::program("launches", Driver::Mock).option("backend", "system").like_bare(mode);
    assert!(outcome.stderr.contains("--features system"), "{}", outcome.stderr);
    assert_eq!(outcome.trace_paths(), [] as [PathBuf; 0]);
}

fn a_running_recording_gets_everything((driver, mode): (Driver, Mode)) {
    let daemon = Daemon::start();
    let recording = daemon.record("all");
    let outcome = daemon.program("launches", driver).arg("20000").switch("quiet").like_bare(mode);
    assert_eq!(outcome.stderr, "");
    let report = assert_holds(&recording.stop(), 20000);
    assert_eq!(report["complete"], true);
    assert_eq!(row_named(&report["calls"], "clGetPlatformIDs")["count"], 1);
}

fn recordings_start_and_stop_while_the_program_runs() {
    let daemon = Daemon::start();
    let mut program = daemon.program("on_demand", Driver::Mock).start(Mode::Layer);
    for (round, launches) in [(0, 3), (2, 5), (4, 7)] {
        launch(&mut program, round, 100);
        let recording = daemon.record("again");
        launch(&mut program, round + 1, launches);
        let trace = recording.stop();
        assert_holds(&trace, launches.into());
        assert!(trace.int("select count(*) from track where name = 'Queue 0'") > 0);
    }
    let first = daemon.record("first");
    launch(&mut program, 6, 1);
    // What the writer still holds goes to every recording, also to one that has just started.
    std::thread::sleep(std::time::Duration::from_millis(500));
    let second = daemon.record("second");
    launch(&mut program, 7, 10);
    assert_holds(&first.stop(), 11);
    launch(&mut program, 8, 2);
    launch(&mut program, 9, 0);
    let outcome = program.finish().success();
    assert_holds(&second.stop(), 12);
    assert_eq!(outcome.mock()["created"]["event"], 28, "launches outside recordings get no event");
}

fn what_the_daemon_drops_is_reported() {
    let daemon = Daemon::start();
    let recording = daemon.record_within("small", 64);
    let mut program = daemon.program("on_demand", Driver::Mock).start(Mode::Layer);
    let has_process = |bytes: Vec<u8>| bytes.windows(7).any(|text| text == b"boot_id");
    program.until("its first packets", |_| {
        has_process(fs::read(&recording.trace).unwrap()).then_some(())
    });
    launch(&mut program, 0, 20_000);
    launch(&mut program, 1, 0);
    program.finish().success();
    let report = Run::clprof_command(["report", "--format", "json"])
        .arg(recording.into_file())
        .bare()
        .json();
    assert!(report["lost_records"].as_u64() > Some(0), "{report}");
    assert_eq!(row_named(&report["kernels"], "inc")["max_ns"], 10_000);
}

fn the_program_outlives_the_daemon() {
    let mut daemon = Daemon::start();
    daemon.record("cut");
    let mut program = daemon.program("on_demand", Driver::Mock).start(Mode::Layer);
    launch(&mut program, 0, 10);
    daemon.traced = None;
    launch(&mut program, 1, 5000);
    launch(&mut program, 2, 0);
    assert_eq!(program.finish().status.code(), Some(0));
}

fn options_that_need_a_file_are_refused() {
    for option in ["summary-only", "fail-on-leak"] {
        let run = Run::program("launches", Driver::Mock).option("backend", "system").switch(option);
        let outcome = run.attempt(Mode::Clprof);
        assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(2), ""));
        assert!(outcome.stderr.contains(option), "{}", outcome.stderr);
    }
}

/// The launch script for ChromeOS, installed as the ebuild does it, on a machine whose `ldconfig` says
/// that `libOpenCL.so` is `system_library` and which has no `.icd` file.
fn chromeos_script(layer: &Path, system_library: &Path) -> Run {
    let root = scratch();
    let [script, ldconfig] = ["bin/clprof-launch", "bin/ldconfig"].map(|name| root.join(name));
    for folder in ["bin", "lib64/clprof", "vendors"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    symlink(layer, root.join("lib64/clprof/libcl_profiler_layer.so")).unwrap();
    fs::copy(repository("packaging/chromeos/clprof-launch"), &script).unwrap();
    let listing = format!("\tlibOpenCL.so (libc6,x86-64) => {}", system_library.display());
    fs::write(&ldconfig, format!("#!/bin/sh\necho '{listing}'\n")).unwrap();
    fs::set_permissions(&ldconfig, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", root.join("bin").display(), std::env::var("PATH").unwrap());
    Run::command("sh").arg(script).env("PATH", path).env("OCL_ICD_VENDORS", root.join("vendors"))
}

/// The file of a driver. Its `.icd` file may give only a name, for the dynamic linker to find.
fn library_of(driver: Driver) -> PathBuf {
    let mut files = fs::read_dir(driver.vendors()).unwrap().map(|file| file.unwrap().path());
    let icd = files.find(|file| file.extension() == Some("icd".as_ref())).unwrap();
    let name = fs::read_to_string(icd).unwrap();
    if name.starts_with('/') {
        return name.trim().into();
    }
    Run::command("cc").arg(format!("-print-file-name={}", name.trim())).bare().stdout.trim().into()
}

fn the_chromeos_script_records_through_the_khronos_loader(driver: Driver) {
    let daemon = Daemon::start();
    let recording = daemon.record("chromeos");
    let script = chromeos_script(&system_layer_path(), &library_of(driver));
    let script = script.arg("--loader").arg(need_khronos_loader());
    let outcome = daemon.client(script).arg(program_path("launches")).arg("7").bare();
    assert_eq!(outcome.stdout, Run::program("launches", driver).arg("7").bare().stdout);
    assert_eq!(outcome.stderr, "");
    assert_eq!(outcome.trace_paths(), [] as [PathBuf; 0]);
    assert_eq!(assert_holds(&recording.stop(), 7)["complete"], true);
}

fn the_chromeos_script_says_what_is_missing() {
    let (layer, driver, loaders) = (layer_path(), library_of(Driver::Mock), need_khronos_loader());
    let (absent, loader) = (Path::new("/absent"), loaders.join("libOpenCL.so.1"));
    let without_layers = scratch();
    symlink(&driver, without_layers.join("libOpenCL.so.1")).unwrap();
    for (layer, system_library, loaders, message) in [
        (absent, &*driver, &*loaders, "cannot find the layer"),
        (&layer, &driver, absent, "no libOpenCL.so.1 under /absent"),
        (&layer, &driver, &without_layers, "was built without layers"),
        (&layer, absent, &loaders, "ldconfig lists no libOpenCL"),
        (&layer, &loader, &loaders, "is a loader, not a driver"),
    ] {
        let script = chromeos_script(layer, system_library).arg("--loader").arg(loaders);
        let outcome = script.args(["echo", "ran"]).attempt(Mode::Bare);
        assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(2), ""));
        assert!(outcome.stderr.contains(message), "{}", outcome.stderr);
    }
}

fn a_build_for_chromeos_can_write_a_file() {
    let run = Run::program("launches", Driver::Mock).using_layer(system_layer_path());
    assert_holds(&run.option("backend", "file").like_bare(Mode::Layer).trace(), 10);
}
