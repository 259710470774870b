//! `clprof report` as a user runs it.

use clprof_scenes::{self as scenes, MS};
use serde_json::{Value, json};
use std::fs;
use std::process::{Command, Stdio};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files
            .iter()
            .for_each(|(name, bytes)| fs::write(folder.0.path().join(name), bytes).unwrap());
        folder
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clprof"));
        command.current_dir(&self.0).arg("report").args(arguments.split(' '));
        command
    }

    /// The status, stdout and stderr.
    fn report(&self, arguments: &str) -> (i32, String, String) {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|out| String::from_utf8(out).unwrap());
        (output.status.code().unwrap(), stdout, stderr)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }
}

#[test]
fn bad_input_is_named_and_leaves_the_old_output() {
    let trace = scenes::healthy().bytes;
    let folder =
        Folder::with(&[("good", &trace), ("notes", b"hello"), ("out", b"old"), ("bad", b"x:y")]);
    for (arguments, message) in [
        ("-o out good notes", "notes: not a trace recorded by clprof"),
        ("-o out absent", "absent: No such file"),
        ("-o out .", ".: Is a directory"),
        ("-o ./good good", "the output would overwrite the input good"),
        ("-o no/folder good", "cannot write no/folder: No such file"),
        ("-o /dev/full good", "cannot write /dev/full: No space left"),
        ("--suppressions bad good", "bad: line 1: 'x' is not a type"),
    ] {
        let (status, stdout, stderr) = folder.report(arguments);
        assert!(stderr.starts_with(&format!("clprof: {message}")), "{stderr}");
        assert_eq!((status, stdout.as_str()), (2, ""));
    }
    assert_eq!((folder.read("out"), folder.read("good")), (b"old".into(), trace));
}

#[test]
fn a_cut_trace_is_reported_with_a_warning() {
    let trace = scenes::healthy().bytes;
    let (status, stdout, stderr) =
        Folder::with(&[("cut", &trace[..trace.len() - 5])]).report("-f JSON cut");
    let report: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(
        (status, &report["complete"], &report["kernels"][0]["count"]),
        (0, &json!(false), &json!(40))
    );
    assert!(stderr.starts_with("clprof: warning: cut is cut short"), "{stderr}");
}

#[test]
fn the_format_follows_the_extension_unless_it_is_given() {
    let folder = Folder::with(&[("t", &scenes::healthy().bytes)]);
    for (flags, file, start) in
        [("", "r.HTML", "<!doctype"), ("", "r.csv", "kind,"), ("--format=json ", "r.csv", "{")]
    {
        assert_eq!(folder.report(&format!("{flags}-o {file} t")).0, 0);
        assert!(folder.read(file).starts_with(start.as_bytes()));
    }
}

#[test]
fn only_an_unsuppressed_leak_fails_the_check() {
    let [leaky, killed] = [scenes::leaky().bytes, scenes::killed().bytes];
    let folder =
        Folder::with(&[("leaky", &leaky), ("killed", &killed), ("some", b"libfft"), ("all", b"*")]);
    let status = |arguments: &str| folder.report(&format!("--fail-on-leak {arguments}")).0;
    assert_eq!(
        ["leaky", "--suppressions some leaky", "--suppressions all leaky"].map(status),
        [1, 1, 0]
    );
    assert_eq!(folder.report("leaky").0, 0);
    let (status, _, messages) = folder.report("--fail-on-leak killed");
    assert!(status == 2 && messages.contains("cannot judge 1 process"), "{status}: {messages}");
    assert_eq!(folder.report("--fail-on-leak killed leaky").0, 1, "one certain leak is a verdict");
}

#[test]
fn no_report_overwrites_a_trace() {
    let trace = scenes::leaky().bytes;
    let folder = Folder::with(&[("r0.pftrace", &trace), ("r1.pftrace", &trace)]);
    let (status, _, messages) = folder.report("-o r0.pftrace r1.pftrace");
    assert!(status == 2 && messages.contains("would overwrite the trace r0.pftrace"), "{messages}");
    assert!(folder.read("r0.pftrace") == trace);
}

#[test]
fn a_closed_pipe_ends_quietly_and_keeps_the_verdict() {
    let folder = Folder::with(&[("t", &scenes::leaky().bytes)]);
    for (flags, status) in
        [("-f text", 0), ("-f json", 0), ("-f csv", 0), ("-f html", 0), ("--fail-on-leak", 1)]
    {
        let (_, closed) = std::io::pipe().unwrap();
        let output =
            folder.command(&format!("{flags} t")).stdout(Stdio::from(closed)).output().unwrap();
        assert_eq!((output.status.code(), output.stderr.is_empty()), (Some(status), status == 0));
    }
}

#[test]
fn many_ranks_show_their_spread_in_a_short_report() {
    let folder = Folder::with(&[]);
    let names: Vec<_> = (0..256).map(|rank| format!("r{rank}")).collect();
    for (rank, name) in (0..).zip(&names) {
        fs::write(folder.0.path().join(name), scenes::rank(rank).bytes).unwrap();
    }
    let report: Value =
        serde_json::from_str(&folder.report(&format!("-f json {}", names.join(" "))).1).unwrap();
    let spread = json!({
        "processes": 256, "min_ns": MS, "mean_ns": 257 * MS / 2, "max_ns": 256 * MS,
        "min_process": 0, "max_process": 255,
    });
    assert_eq!((&report["kernels"][0]["spread"], &report["complete"]), (&spread, &json!(true)));
    let text = folder.report(&names.join(" ")).1;
    assert!(text.contains("rank 255") && text.lines().count() < 60, "{text}");
}
