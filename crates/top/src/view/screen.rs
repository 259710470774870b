//! The view in a terminal: its keys, and when it is shown.

use super::{Inputs, LONGEST_WAIT};
use crate::terminal::{Footer, Relay, Tty, wait_for_input};
use crate::text::{self, Controls, Sort};
use clprof_analysis::live::Snapshot;
use clprof_os::job_control::JobControl;
use clprof_terminal::Style;
use clprof_text::{bytes, printable};
use clprof_writer::sink::Excerpt;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// While the program writes without a pause, the screen is drawn only this often, or when this much waits.
const SHORTEST_FRAME: Duration = Duration::from_millis(25);
const MOST_WAITING_BYTES: usize = 256 << 10;

/// When a snapshot is this late, the title says how old the last one is.
const LONGEST_DELAY: Duration = Duration::from_secs(2);

const ESCAPE: u8 = 0x1b;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Shown,
    /// The job is stopped or in the background. The program's output passes unchanged.
    Hidden,
    /// The user has closed the view. The output passes unchanged, and so does the input.
    Closed,
}

struct Screen<'a> {
    relay: Relay,
    tty: Tty,
    inputs: &'a Inputs,
    footer: Footer,
    style: Style,
    state: State,
    sort: Sort,
    /// Whether keys go to the program.
    is_typing: bool,
    snapshot: Option<Snapshot>,
    /// When it came, and its age as the screen shows it.
    received_at: Instant,
    stale_seconds: Option<u64>,
    /// While the view is paused, the recording as it was then. That is what gets saved.
    paused: Option<Excerpt>,
    /// The lines of the view, unless they must be made again.
    lines: Option<Vec<String>>,
    has_new_output: bool,
    drawn_at: Instant,
    /// Whether the last thing written outside the view was the beginning of a line.
    is_inside_line: bool,
}

pub fn run(relay: Relay, tty: Tty, inputs: &Inputs) -> io::Result<()> {
    let signals = JobControl::catch()?;
    let mut screen = Screen {
        style: Style::of(&relay.output),
        relay,
        tty,
        inputs,
        footer: Footer::default(),
        state: State::Hidden,
        sort: inputs.sort,
        is_typing: false,
        snapshot: None,
        received_at: Instant::now(),
        stale_seconds: None,
        paused: None,
        lines: None,
        has_new_output: false,
        drawn_at: Instant::now(),
        is_inside_line: false,
    };
    while !inputs.is_closing() && (inputs.has_program || screen.state != State::Closed) {
        screen.step(&signals)?;
    }
    screen.pass_on_output()?;
    if inputs.has_program && screen.snapshot.is_none() && !inputs.snapshots.is_empty() {
        screen.say("the program was too short to watch; 'clprof run' sums it up");
    }
    screen.leave(State::Closed)
}

impl Screen<'_> {
    /// Draws what is due, waits for something to happen, and handles it.
    fn step(&mut self, signals: &JobControl) -> io::Result<()> {
        let is_in_foreground = self.tty.is_in_foreground();
        match self.state {
            State::Hidden if is_in_foreground => self.enter()?,
            State::Shown if !is_in_foreground => self.leave(State::Hidden)?,
            _ => {}
        }
        self.receive();
        if self.state == State::Shown {
            self.draw_if_due()?;
        }
        let wants_keys = is_in_foreground && (self.state == State::Shown || self.relay.has_input());
        let keys = self.tty.keys().filter(|_| wants_keys);
        let timeout = if self.has_new_output { SHORTEST_FRAME } else { LONGEST_WAIT };
        let [has_signal, has_keys, _] =
            wait_for_input([Some(signals.as_fd()), keys, self.relay.source()], timeout);
        self.pass_on_output()?;
        if has_signal {
            self.follow_signals(signals)
        } else if has_keys && let Some(keys) = self.tty.read_keys() {
            self.follow_keys(&keys)
        } else {
            Ok(())
        }
    }

    /// Takes the latest snapshot, unless the view is paused.
    fn receive(&mut self) {
        if let Some(latest) = self.inputs.snapshots.try_iter().last() {
            self.received_at = Instant::now();
            if self.paused.is_none() {
                (self.snapshot, self.lines) = (Some(latest), None);
            }
        }
        let age = self.received_at.elapsed();
        let stale_seconds = (age > self.inputs.interval + LONGEST_DELAY).then_some(age.as_secs());
        if std::mem::replace(&mut self.stale_seconds, stale_seconds) != stale_seconds {
            self.lines = None;
        }
    }

    fn enter(&mut self) -> io::Result<()> {
        self.tty.take_keys();
        (self.state, self.lines) = (State::Shown, None);
        self.end_line()
    }

    /// Removes the view, and gives the terminal back as it was found.
    fn leave(&mut self, next: State) -> io::Result<()> {
        if std::mem::replace(&mut self.state, next) != State::Shown {
            return Ok(());
        }
        self.tty.restore();
        self.has_new_output = false;
        self.is_inside_line = !self.footer.program.open_line(1).is_empty();
        // Once a shell has the terminal back, the cursor is no longer at the view.
        let rest = match self.tty.is_in_foreground() {
            true => self.footer.remove()?,
            false => self.footer.program.take_lines().into(),
        };
        self.relay.write(&rest)
    }

    fn end_line(&mut self) -> io::Result<()> {
        self.relay.write(if std::mem::take(&mut self.is_inside_line) { b"\r\n" } else { b"" })
    }

    fn pass_on_output(&mut self) -> io::Result<()> {
        let output = self.relay.read();
        let Some(&last) = output.last() else { return Ok(()) };
        if self.state == State::Shown {
            self.footer.program.add(&output);
            self.has_new_output = true;
            return Ok(());
        }
        self.is_inside_line = last != b'\n';
        self.relay.write(&output)
    }

    fn draw_if_due(&mut self) -> io::Result<()> {
        let is_output_due = self.has_new_output && self.drawn_at.elapsed() >= SHORTEST_FRAME
            || self.footer.program.waiting_bytes() > MOST_WAITING_BYTES;
        if self.lines.is_some() && !is_output_due {
            return Ok(());
        }
        let size = self.tty.size();
        let (columns, rows) = (usize::from(size.ws_col), usize::from(size.ws_row));
        let controls = Controls {
            sort: self.sort,
            is_paused: self.paused.is_some(),
            stale_seconds: self.stale_seconds,
            is_typing: self.is_typing,
            can_type: self.relay.has_input(),
        };
        // A quarter of the screen is left to the program's output, and one row to the cursor.
        let height =
            rows.saturating_sub(if self.inputs.has_program { (rows / 4).max(1) } else { 1 });
        let style = self.style.with_width(columns);
        let lines = self
            .lines
            .get_or_insert_with(|| text::screen(self.snapshot.as_ref(), controls, style, height));
        (self.has_new_output, self.drawn_at) = (false, Instant::now());
        self.relay.write(&self.footer.draw(lines, columns)?)
    }

    fn follow_signals(&mut self, signals: &JobControl) -> io::Result<()> {
        let requests = signals.take();
        if requests.stop {
            self.leave(if self.state == State::Closed { State::Closed } else { State::Hidden })?;
            self.end_line()?;
            signals.stop();
        } else if requests.continued && self.state == State::Shown && self.tty.is_in_foreground() {
            // SIGSTOP gave no chance to leave, and the shell has set its own modes since.
            self.tty.take_keys();
        }
        self.relay.resize(self.tty.size());
        self.lines = None;
        Ok(())
    }

    fn follow_keys(&mut self, keys: &[u8]) -> io::Result<()> {
        if self.state != State::Shown {
            self.relay.type_keys(keys);
            return Ok(());
        }
        self.lines = None;
        for (index, &key) in keys.iter().enumerate() {
            match key {
                b'\t' if self.relay.has_input() => self.is_typing = !self.is_typing,
                _ if self.is_typing => self.relay.type_keys(&[key]),
                // An arrow or a function key is a sequence whose letters are no commands.
                ESCAPE => break,
                b'q' => return self.close(&keys[index + 1..]),
                b'p' | b' ' if self.paused.is_some() => self.paused = None,
                b'p' | b' ' => self.paused = Some(self.inputs.saver.excerpt()),
                b's' => self.save(),
                _ => self.sort = Sort::of_key(key).unwrap_or(self.sort),
            }
        }
        Ok(())
    }

    fn close(&mut self, later_keys: &[u8]) -> io::Result<()> {
        if self.inputs.has_program {
            self.say("the view is closed and the program runs on; Ctrl-C stops it");
        }
        self.paused = None;
        self.relay.stop_echo();
        if !later_keys.is_empty() {
            self.relay.type_keys(later_keys);
        }
        self.leave(State::Closed)
    }

    fn save(&mut self) {
        let saver = &self.inputs.saver;
        let saved = match &self.paused {
            Some(excerpt) => saver.save(excerpt),
            None => saver.save(&saver.excerpt()),
        };
        self.say(&match saved {
            Ok(path) => {
                let size = bytes(path.metadata().map_or(0, |file| file.len()));
                format!("saved {} ({size})", path.display())
            }
            Err(error) => format!("no trace was saved: {error:#}"),
        });
    }

    /// Puts a message among the program's lines, where it stays after the view has gone.
    fn say(&mut self, message: &str) {
        self.footer.program.insert_line(&format!("clprof: {}", printable(message)));
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        let _ = self.leave(State::Closed);
    }
}
