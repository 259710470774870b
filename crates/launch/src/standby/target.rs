//! Finds the process to attach to, or explains why there is none.

use crate::recorder::{Attached, Identity};
use anyhow::{Context, Result, bail, ensure};
use clprof_options::Options;
use clprof_os::procfs::{self, Stat};
use clprof_spool::{FOLDER_VARIABLE, Sign};
use clprof_terminal as terminal;
use clprof_text::printable;
use clprof_writer::sink::Sink;
use std::fmt;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

/// How often a process is looked at while it has yet to make its first OpenCL call.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// A process on standby.
pub struct Target {
    stat: Stat,
    sign: Sign,
}

impl Target {
    /// Finds the process with this pid or, if that is only a script around it, its one descendant
    /// on standby. If it was started on standby and has made no OpenCL call yet, this says so and
    /// waits for one.
    pub fn find(pid: u32) -> Result<Self> {
        let first = running(pid).with_context(|| format!("there is no process {pid}"))?;
        let (mut stat, mut is_first_look, mut has_said) = (first.clone(), true, false);
        loop {
            // This is asked first, because a process may go on standby at any moment.
            let is_expected = is_starting_on_standby(pid);
            let found = Self::of(&stat).with_context(|| cannot_attach(&stat))?;
            if let Some(target) =
                found.map_or_else(|| Self::among_descendants(&stat), |it| Ok(Some(it)))?
            {
                return Ok(target);
            }
            // A process that has only just been started may be in the middle of an `exec`.
            let gets_another_look = std::mem::take(&mut is_first_look);
            ensure!(is_expected || has_said || gets_another_look, "{}", why_not_on_standby(&stat));
            if is_expected && !std::mem::replace(&mut has_said, true) {
                terminal::say(format_args!("waiting for the first OpenCL call of process {pid}"));
            }
            std::thread::sleep(LOOK_INTERVAL);
            let same = running(pid).filter(|now| now.instance() == first.instance());
            stat =
                same.with_context(|| format!("{} ended before it was attached to", label(&stat)))?;
        }
    }

    /// The process itself, if it is on standby.
    fn of(stat: &Stat) -> Result<Option<Self>> {
        if let Some(user) = procfs::user(stat.pid).filter(|&it| it != clprof_os::process::user()) {
            bail!("it belongs to user {user}, and only that user can attach");
        }
        ensure!(
            !procfs::has_other_segments(stat.pid),
            "it is in another IPC namespace, such as a container's; run clprof in there"
        );
        let segments = match procfs::segments(stat.pid) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => bail!(
                "it does not let its own user inspect it, as after a change of user or PR_SET_DUMPABLE"
            ),
            // Any other error means that the process has just ended.
            segments => segments.unwrap_or_default(),
        };
        let sign = segments.into_iter().find_map(Sign::read);
        // The process may have called `exec`, and changed its name, since its entry was read.
        Ok(sign.zip(Stat::of(stat.pid)).map(|(sign, stat)| Self { stat, sign }))
    }

    fn among_descendants(ancestor: &Stat) -> Result<Option<Self>> {
        let descendants = procfs::descendants(ancestor.pid).into_iter().filter_map(running);
        let mut found: Vec<_> = descendants.filter_map(|it| Self::of(&it).ok()?).collect();
        ensure!(
            found.len() <= 1,
            "{} has started several processes on standby; attach to one of them: {}",
            label(ancestor),
            Vec::from_iter(found.iter().map(Self::to_string)).join(", ")
        );
        Ok(found.pop())
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.stat.pid
    }

    /// The name of its main thread.
    pub fn name(&self) -> &str {
        &self.stat.name
    }

    pub(super) fn instance(&self) -> String {
        self.stat.instance()
    }

    /// Has the process record into `sink`, and returns once it does. Of `options`, only those count
    /// that can be chosen at attach time. The caller keeps to `--duration`.
    pub fn attach(&self, options: &Options, sink: Arc<dyn Sink>) -> Result<Attached> {
        Attached::begin(self.sign, Identity::on_standby(&self.stat), options, sink)
            .with_context(|| cannot_attach(&self.stat))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&label(&self.stat))
    }
}

fn running(pid: u32) -> Option<Stat> {
    Stat::of(pid).filter(|stat| stat.exit_status.is_none())
}

fn label(stat: &Stat) -> String {
    format!("{} (pid {})", printable(&stat.name), stat.pid)
}

fn cannot_attach(stat: &Stat) -> String {
    format!("cannot attach to {}", label(stat))
}

/// Whether the process was told to go on standby, or is a `clprof run --standby` that is about to
/// become its program.
fn is_starting_on_standby(pid: u32) -> bool {
    let is_on = |value: String| clprof_options::switch(value.as_ref()) == Ok(true);
    let is_launcher = || match &procfs::command_line(pid)[..] {
        [_, command, rest @ ..] => command == "run" && rest.iter().any(|word| word == "--standby"),
        _ => false,
    };
    is_launcher()
        || procfs::variable(pid, "CLPROF_STANDBY").is_some_and(is_on)
            && procfs::variable(pid, FOLDER_VARIABLE).is_none()
}

fn why_not_on_standby(stat: &Stat) -> String {
    let label = label(stat);
    if procfs::variable(stat.pid, FOLDER_VARIABLE).is_some() {
        return format!(
            "{label} is not on standby, as 'clprof run' is recording it; 'clprof report' reads that \
             trace while it grows"
        );
    }
    format!(
        "{label} is not on standby, and clprof cannot be loaded into a running program. Start it \
         again in one of these ways:\n  \
         clprof run --standby -- PROGRAM\n  \
         CLPROF_STANDBY=1 OPENCL_LAYERS=$(clprof layer path) PROGRAM"
    )
}
