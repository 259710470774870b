//! Starts and ends the parts of one `clprof top`.

use crate::Preferences;
use crate::feed::Feed;
use crate::save::Saver;
use crate::terminal::{Redirection, Relay, Tty};
use crate::view::{self, Inputs};
use anyhow::{Context, Result};
use clprof_launch::run::Watcher;
use clprof_options::Options;
use clprof_writer::sink::{MemorySink, Sink};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use std::convert::Infallible;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// How many snapshots may wait for a view whose output is blocked. Further ones are dropped.
const MOST_WAITING: usize = 8;

/// How long the end waits for a view whose output is blocked, while signals cannot end `clprof`.
const LONGEST_CLOSING: Duration = Duration::from_secs(2);

/// What is being watched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// A program that `clprof` starts, and whose output and input pass through the view.
    Program,
    /// A process that was running already.
    Process,
}

pub struct Session {
    preferences: Preferences,
    subject: Subject,
    feed: Arc<Feed>,
    sink: Arc<MemorySink>,
    saver: Arc<Saver>,
    threads: Option<Threads>,
}

/// A channel of this type carries nothing. Its receiver learns only that the sender is gone.
type Lifeline = Infallible;

struct Threads {
    feed: Option<JoinHandle<()>>,
    redirection: Option<Redirection>,
    /// Dropping this tells the view to end.
    keep_viewing: Option<Sender<Lifeline>>,
    view_ended: Receiver<Lifeline>,
}

impl Session {
    /// Fails if a trace could not be saved where `--output` says. `--max-size` must be set.
    pub fn new(options: &Options, preferences: Preferences, subject: Subject) -> Result<Self> {
        let max_size = options.max_size.context("--max-size is not set")?;
        let feed = Arc::new(Feed::default());
        let for_sink = feed.clone();
        let watcher = Box::new(move |chunk: &_, keep| for_sink.push(chunk, keep));
        let sink = Arc::new(MemorySink::new(max_size, options, watcher));
        let saver = Arc::new(Saver::new(sink.clone(), options)?);
        Ok(Self { preferences, subject, feed, sink, saver, threads: None })
    }

    /// Waits for the view's last output, and saves the trace that `--output` asks for.
    pub fn close(mut self) -> Result<()> {
        self.finish();
        if let Some(threads) = self.threads.take() {
            let _ = threads.view_ended.recv();
        }
        self.saver.save_at_end()
    }
}

impl Threads {
    fn wait_for_view(&self, timeout: Duration) -> bool {
        matches!(self.view_ended.recv_timeout(timeout), Err(RecvTimeoutError::Disconnected))
    }
}

impl Watcher for Session {
    fn start(&mut self) -> Result<Arc<dyn Sink>> {
        const NO_THREAD: &str = "cannot start a thread; see 'ulimit -u' and 'ulimit -v'";
        let Self { preferences, subject, .. } = *self;
        let tty = Tty::open();
        let (relay, redirection) = Relay::open(tty.is_some() && subject == Subject::Program)
            .context("cannot pass on the program's output")?;
        let (sender, snapshots) = crossbeam_channel::bounded(MOST_WAITING);
        let (keep_viewing, closing) = crossbeam_channel::bounded(0);
        let (is_viewing, view_ended) = crossbeam_channel::bounded(0);
        let inputs = Inputs {
            snapshots,
            closing,
            saver: self.saver.clone(),
            sort: preferences.sort,
            interval: preferences.interval,
            has_program: subject == Subject::Program,
        };
        view::spawn(relay, tty, inputs, is_viewing).context(NO_THREAD)?;
        let (redirection, keep_viewing) = (Some(redirection), Some(keep_viewing));
        let threads =
            self.threads.insert(Threads { feed: None, redirection, keep_viewing, view_ended });
        let feed = self.feed.clone();
        let analyse = move || feed.analyse(preferences, &sender);
        let builder = thread::Builder::new().name("feed".into());
        threads.feed = Some(builder.spawn(analyse).context(NO_THREAD)?);
        Ok(self.sink.clone())
    }

    fn has_ended(&self) -> bool {
        self.threads.as_ref().is_none_or(|threads| threads.wait_for_view(Duration::ZERO))
    }

    fn finish(&mut self) {
        self.feed.close();
        let Some(threads) = self.threads.as_mut().filter(|it| it.keep_viewing.is_some()) else {
            return;
        };
        // A panic of the feed has been printed, and the view has gone on without it.
        let _ = threads.feed.take().map(JoinHandle::join);
        (threads.redirection, threads.keep_viewing) = (None, None);
        threads.wait_for_view(LONGEST_CLOSING);
    }
}

impl Drop for Session {
    /// After an error or a panic too, the terminal is left as it was found.
    fn drop(&mut self) {
        self.finish();
    }
}
