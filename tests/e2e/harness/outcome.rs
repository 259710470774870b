//! A running program, and what it left behind.

use super::{Mode, Run, Trace, Value};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// A started program. Dropping it kills its whole process group.
pub struct Running {
    /// Its working folder.
    pub folder: PathBuf,
    child: Child,
    logs: PathBuf,
    deadline: Instant,
    peak_kib: u64,
    /// The layer trusts a file to be standard error if the program's parent has it open too.
    _stderr: File,
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into()
}

fn traces_in(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let mut traces: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|end| end == "pftrace")).collect();
    traces.sort();
    traces
}

impl Running {
    pub(super) fn spawn(
        mut command: Command,
        folder: PathBuf,
        logs: PathBuf,
        timeout: Duration,
    ) -> Self {
        fs::create_dir_all(&folder).unwrap();
        fs::write(logs.join("command"), format!("{command:?}\n")).unwrap();
        let log = |name| File::create(logs.join(name)).unwrap();
        let stderr = log("stderr");
        command
            .current_dir(&folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(log("stdout"))
            .stderr(stderr.try_clone().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self {
            folder,
            child,
            logs,
            deadline: Instant::now() + timeout,
            peak_kib: 0,
            _stderr: stderr,
        }
    }

    /// The process id: under `clprof run`, that of `clprof`.
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Sends a signal to the process group that was made for the program.
    pub fn signal_group(&self, signal: i32) {
        // SAFETY: `kill` takes no pointer, and the group's leader has not been reaped.
        assert_eq!(unsafe { libc::kill(-self.pid(), signal) }, 0);
    }

    /// Sends a signal to the started process alone.
    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` takes no pointer, and the child has not been reaped.
        assert_eq!(unsafe { libc::kill(self.pid(), signal) }, 0);
    }

    /// Writes a line to its standard input.
    pub fn tell(&self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// What it has printed on its standard output so far.
    pub fn stdout(&self) -> String {
        read(&self.logs.join("stdout"))
    }

    /// Polls until `found` gives something. Fails if the program ends or its time runs out first.
    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut found: impl FnMut(&Self) -> Option<T>) -> T {
        loop {
            let ended = self.child.try_wait().unwrap();
            if let Some(value) = found(self) {
                return value;
            }
            assert!(
                ended.is_none(),
                "it ended ({ended:?}) before {what}:\n{}",
                read(&self.logs.join("stderr"))
            );
            self.pause(what);
        }
    }

    /// Waits until the program has printed `text`, and returns all of its standard output.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_in("stdout", text)
    }

    /// Waits until `text` is on the standard error, and returns all of that.
    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) -> String {
        self.wait_in("stderr", text)
    }

    #[track_caller]
    fn wait_in(&mut self, log: &str, text: &str) -> String {
        self.until(text, |running| {
            Some(read(&running.logs.join(log))).filter(|output| output.contains(text))
        })
    }

    /// Waits until the report of the trace that it is still writing meets a condition.
    #[track_caller]
    pub fn wait_for_report(&mut self, ready: impl Fn(&Value) -> bool) -> Value {
        self.until("its trace was written", |running| {
            thread::sleep(Duration::from_millis(50));
            let report = Run::clprof_command(["report", "--format", "json"])
                .arg(traces_in(&running.folder).first()?);
            let outcome = report.attempt(Mode::Bare);
            outcome.status.success().then(|| outcome.json()).filter(&ready)
        })
    }

    #[track_caller]
    fn pause(&mut self, what: &str) {
        assert!(
            Instant::now() < self.deadline,
            "timed out before {what}:\n{}",
            read(&self.logs.join("stderr"))
        );
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap_or_default();
        let peak = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok()
        });
        self.peak_kib = peak.unwrap_or(self.peak_kib);
        thread::sleep(Duration::from_millis(4));
    }

    /// Closes the program's standard input and waits for it to end.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        drop(self.child.stdin.take());
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                let [stdout, stderr] = ["stdout", "stderr"].map(|name| read(&self.logs.join(name)));
                let (folder, logs) = (self.folder.clone(), self.logs.clone());
                return Outcome { status, stdout, stderr, folder, logs, peak_kib: self.peak_kib };
            }
            self.pause("its end");
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: `kill` takes no pointer, and the group is the one made for this child.
        unsafe { libc::kill(-self.pid(), libc::SIGKILL) };
        let _ = self.child.wait();
    }
}

/// A program that has ended.
#[derive(Debug)]
pub struct Outcome {
    /// The exit status.
    pub status: ExitStatus,
    /// The standard output.
    pub stdout: String,
    /// The standard error of the program, the layer and `clprof`.
    pub stderr: String,
    /// Its working folder.
    pub folder: PathBuf,
    /// The most memory that the started process held: under `clprof run`, that is `clprof`.
    pub peak_kib: u64,
    logs: PathBuf,
}

/// The status with which a test program says that the driver lacks what it needs.
const UNSUPPORTED: i32 = 77;

impl Outcome {
    /// Fails unless the program succeeded. Skips the test if the program reports that the driver
    /// lacks a feature.
    #[track_caller]
    pub fn success(self) -> Self {
        if self.status.code() == Some(UNSUPPORTED) {
            super::skip(self.stdout.lines().last().unwrap_or_default());
        }
        assert!(self.status.success(), "{}\n{}{}", self.status, self.stdout, self.stderr);
        self
    }

    /// Fails unless the program printed the same as in the run `bare`, and ended in the same way.
    #[track_caller]
    pub fn assert_like(&self, bare: &Self) {
        use std::os::unix::process::ExitStatusExt;
        let ending = |status: ExitStatus| (status.code(), status.signal());
        assert_eq!(
            ending(self.status),
            ending(bare.status),
            "(code, signal) traced and bare\n{}",
            self.stderr
        );
        for (traced, bare) in self.stdout.lines().zip(bare.stdout.lines()) {
            assert_eq!(traced, bare, "a line printed traced and bare");
        }
        assert_eq!(self.stdout, bare.stdout, "printed traced and bare");
    }

    /// What it printed, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }

    /// The numbers of all lines `NAME=NUMBER` on its standard error.
    pub fn numbers(&self, name: &str) -> Vec<i64> {
        self.stderr
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
            .collect()
    }

    /// The lines that the layer or `clprof` put on standard error under their own name.
    pub fn messages(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("clprof:")).collect()
    }

    /// The traces in its working folder, by name.
    pub fn trace_paths(&self) -> Vec<PathBuf> {
        traces_in(&self.folder)
    }

    /// The one trace in its working folder.
    #[track_caller]
    pub fn trace_path(&self) -> PathBuf {
        let mut traces = self.trace_paths();
        assert!(traces.len() == 1, "expected one trace, found {traces:?}\n{}", self.stderr);
        traces.remove(0)
    }

    /// The one trace in the working folder, loaded by trace_processor.
    #[track_caller]
    pub fn trace(&self) -> Trace {
        Trace::open(self.trace_path())
    }

    /// The JSON report of that trace. It needs no trace_processor.
    #[track_caller]
    pub fn report(&self) -> Value {
        super::trace::report(&self.trace_path())
    }

    /// The mock driver's record of the process that exited last.
    #[track_caller]
    pub fn mock(&self) -> Value {
        serde_json::from_str(read(&self.logs.join("mock.jsonl")).lines().last().unwrap()).unwrap()
    }
}
