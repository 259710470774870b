//! Describes a command and starts it: bare, under the layer or under `clprof run`.

use super::{Driver, Outcome, Running, build, clprof_path, layer_path, program_path, scratch};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// How a program is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Without clprof.
    Bare,
    /// With `OPENCL_LAYERS`.
    Layer,
    /// By `clprof run`.
    Clprof,
}

impl Mode {
    /// The modes that leave a trace.
    pub const TRACED: &[Self] = &[Self::Layer, Self::Clprof];
}

/// A command that can be started many times, each time in a new empty folder.
#[derive(Clone, Debug)]
pub struct Run {
    words: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    options: Vec<RecordingOption>,
    layer: Option<PathBuf>,
    folder: Option<PathBuf>,
    timeout: Duration,
}

/// An option of `clprof run`, under the name of its flag.
#[derive(Clone, Debug)]
struct RecordingOption {
    name: String,
    /// The option's value, or `None` for a switch.
    value: Option<OsString>,
}

impl Run {
    /// `tests/programs/NAME.c` on a driver.
    pub fn program(name: &str, driver: Driver) -> Self {
        Self::command(program_path(name)).on(driver)
    }

    /// Any command. It sees the machine's drivers until [`Self::on`] chooses one.
    pub fn command(program: impl AsRef<OsStr>) -> Self {
        let words = vec![program.as_ref().into()];
        Self {
            words,
            variables: Vec::new(),
            options: Vec::new(),
            layer: None,
            folder: None,
            timeout: Duration::from_secs(120),
        }
    }

    /// `clprof` with these arguments, to be started with [`Self::bare`].
    pub fn clprof_command(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        Self::command(clprof_path()).args(arguments)
    }

    /// Chooses the driver.
    pub fn on(self, driver: Driver) -> Self {
        let run = self.env("OCL_ICD_VENDORS", driver.vendors());
        driver.variables().iter().fold(run, |run, (name, value)| run.env(name, value))
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// Sets a variable, such as one of the mock's script.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// Sets a recording option, such as `exclude-kernels`: as a flag or as a variable, by the mode.
    pub fn option(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.options
            .push(RecordingOption { name: name.into(), value: Some(value.as_ref().into()) });
        self
    }

    /// Turns on a recording option that has no value.
    pub fn switch(mut self, name: &str) -> Self {
        self.options.push(RecordingOption { name: name.into(), value: None });
        self
    }

    /// Traces with another build of the layer.
    pub fn using_layer(mut self, layer: PathBuf) -> Self {
        self.layer = Some(layer);
        self
    }

    /// Runs in this folder, not a new one.
    pub fn within(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Sets how long the command may take before it counts as hung.
    pub fn timeout(mut self, seconds: u64) -> Self {
        self.timeout = Duration::from_secs(seconds);
        self
    }

    /// Runs the command without clprof, and fails unless it succeeds.
    #[track_caller]
    pub fn bare(&self) -> Outcome {
        self.attempt(Mode::Bare).success()
    }

    /// Runs the command with the bare layer, and fails unless it succeeds.
    #[track_caller]
    pub fn layer(&self) -> Outcome {
        self.attempt(Mode::Layer).success()
    }

    /// Runs the command under `clprof run`, and fails unless it succeeds.
    #[track_caller]
    pub fn clprof(&self) -> Outcome {
        self.attempt(Mode::Clprof).success()
    }

    /// Runs the command bare and then traced. Both runs must succeed and print the same.
    #[track_caller]
    pub fn like_bare(&self, mode: Mode) -> Outcome {
        let bare = self.bare();
        let traced = self.attempt(mode).success();
        traced.assert_like(&bare);
        traced
    }

    /// Runs the command to its end, whether or not it succeeds.
    #[track_caller]
    pub fn attempt(&self, mode: Mode) -> Outcome {
        self.start(mode).finish()
    }

    /// Starts the command, and does not wait for it.
    pub fn start(&self, mode: Mode) -> Running {
        let logs = scratch();
        let mut command = self.launcher(mode);
        command.env("MOCK_RECORD", logs.join("mock.jsonl")).envs(self.variables.iter().cloned());
        Running::spawn(
            command,
            self.folder.clone().unwrap_or_else(|| logs.join("cwd")),
            logs,
            self.timeout,
        )
    }

    fn launcher(&self, mode: Mode) -> Command {
        let mut words = Vec::new();
        if mode == Mode::Clprof {
            words.extend([clprof_path().into(), "run".into()]);
            for RecordingOption { name, value } in &self.options {
                words.push(OsString::from(format!("--{name}")));
                words.extend(value.clone());
            }
            words.push("--".into());
        }
        if let Ok(wrapper) = env::var("CLPROF_TEST_WRAPPER")
            && self.words[0]
                .to_string_lossy()
                .starts_with(&*build::folder("programs").to_string_lossy())
        {
            words.extend(wrapper.split_whitespace().map(OsString::from));
        }
        words.extend(self.words.iter().cloned());

        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        isolate(&mut command);
        if let (Mode::Clprof, Some(layer)) = (mode, &self.layer) {
            command.env("CLPROF_LAYER", layer);
        }
        if mode == Mode::Layer {
            command.env("OPENCL_LAYERS", self.layer.clone().unwrap_or_else(layer_path));
            for RecordingOption { name, value } in &self.options {
                let variable = format!("CLPROF_{}", name.replace('-', "_").to_uppercase());
                command.env(variable, value.as_deref().unwrap_or("1".as_ref()));
            }
        }
        command
    }
}

/// Keeps the developer's settings, caches and signals, and cargo's library path, away from a program.
fn isolate(command: &mut Command) {
    for (name, _) in env::vars_os() {
        if ["CLPROF_", "OPENCL_", "OCL_ICD_", "MOCK_"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    // These signals get their default action, because under `nohup` or in a shell's background job
    // the program would inherit them as ignored.
    let restore = || {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: `signal` with `SIG_DFL` installs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe { command.pre_exec(restore) };
    let built = layer_path().parent().unwrap().to_owned();
    let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let others = env::split_paths(&inherited)
        .filter(|folder| folder.is_absolute() && !folder.starts_with(&built));
    let loader = env::var_os("CLPROF_TEST_LOADER").map(PathBuf::from);
    command.env("LD_LIBRARY_PATH", env::join_paths(loader.into_iter().chain(others)).unwrap());
    command.env("XDG_CACHE_HOME", build::folder("cache"));
}
