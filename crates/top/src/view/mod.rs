//! The thread that shows the snapshots, and passes on the program's output.

mod piped;
mod screen;

use crate::save::Saver;
use crate::terminal::{Relay, Tty};
use crate::text::Sort;
use clprof_analysis::live::Snapshot;
use crossbeam_channel::{Receiver, Sender, TryRecvError};
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{panic, thread};

const THREAD: &str = "view";

/// The longest wait for keys or output, after which the view looks for a snapshot and for its end.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// What the view gets from the rest of `clprof top`.
pub struct Inputs {
    pub snapshots: Receiver<Snapshot>,
    /// The view ends once the sender is gone.
    pub closing: Receiver<Infallible>,
    pub saver: Arc<Saver>,
    pub sort: Sort,
    pub interval: Duration,
    /// Whether `clprof` has started the program, whose output must then be passed on to its end.
    pub has_program: bool,
}

impl Inputs {
    fn is_closing(&self) -> bool {
        matches!(self.closing.try_recv(), Err(TryRecvError::Disconnected))
    }
}

/// Starts the view: on the screen if there is a `tty`, and else as plain lines. `is_viewing` is dropped
/// once the terminal is as it was found.
pub fn spawn(
    relay: Relay,
    tty: Option<Tty>,
    inputs: Inputs,
    is_viewing: Sender<Infallible>,
) -> io::Result<()> {
    // Only this thread reads standard error, so printing its own panic there could block it for good.
    static PANIC: OnceLock<String> = OnceLock::new();
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |failure| match thread::current().name() {
        Some(THREAD) => drop(PANIC.set(failure.to_string())),
        _ => print(failure),
    }));
    let show = move || match tty {
        Some(tty) => screen::run(relay, tty, &inputs),
        None => piped::run(relay, &inputs),
    };
    let view = move || {
        let why = match panic::catch_unwind(panic::AssertUnwindSafe(show)) {
            Ok(Err(error)) if error.kind() != ErrorKind::BrokenPipe => Some(error.to_string()),
            Ok(_) => None,
            Err(_) => PANIC.get().cloned(),
        };
        why.inspect(|why| clprof_terminal::say(format_args!("the view has stopped: {why}")));
        drop(is_viewing);
    };
    thread::Builder::new().name(THREAD.into()).spawn(view).map(drop)
}
