//! The symbols of a whole process tree. Its processes mostly share their binaries, so each place is
//! looked up once. That happens on a thread of its own, because reading debug information can take
//! seconds, in which a writer must go on emptying its rings.

use clprof_analysis::symbols::Symbols;
use clprof_format::schema::Frame;
use crossbeam_channel::Sender;
use parking_lot::{Condvar, Mutex};
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

#[derive(Default)]
pub struct TreeSymbols {
    answers: Arc<Answers>,
    /// The way to the thread, once a place has been asked for; none if it could not be started.
    requests: OnceLock<Option<Sender<Frame>>>,
}

#[derive(Default)]
struct Answers {
    /// The frames of each place that has been asked for, once they are known.
    frames: Mutex<HashMap<Place, Option<Vec<Frame>>>>,
    arrived: Condvar,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    module: String,
    build_id: Option<String>,
    offset: u64,
}

impl Place {
    fn of(frame: &Frame) -> Self {
        Self {
            module: frame.module.clone(),
            build_id: frame.build_id.clone(),
            offset: frame.offset,
        }
    }
}

impl TreeSymbols {
    fn start(&self) -> Option<Sender<Frame>> {
        let ((requests, places), answers) =
            (crossbeam_channel::unbounded::<Frame>(), self.answers.clone());
        let answer = move || {
            let mut symbols = Symbols::default();
            for place in places {
                // Writers wait for every answer, so even a damaged binary must get one.
                let resolve = AssertUnwindSafe(|| symbols.resolve(std::slice::from_ref(&place)));
                let frames = catch_unwind(resolve).unwrap_or_else(|_| vec![place.clone()]);
                answers.frames.lock().insert(Place::of(&place), Some(frames));
                answers.arrived.notify_all();
            }
        };
        std::thread::Builder::new().name("symbols".into()).spawn(answer).ok().map(|_| requests)
    }
}

impl clprof_writer::Symbols for TreeSymbols {
    fn frames_at(&self, frame: &Frame, timeout: Duration) -> Option<Vec<Frame>> {
        // Without a thread the trace gets no symbols, and a report looks for them itself.
        let Some(requests) = self.requests.get_or_init(|| self.start()) else {
            return Some(vec![frame.clone()]);
        };
        let (place, mut known) = (Place::of(frame), self.answers.frames.lock());
        known
            .entry(place.clone())
            .or_insert_with(|| requests.send(frame.clone()).err().map(|unsent| vec![unsent.0]));
        if !timeout.is_zero() {
            self.answers.arrived.wait_while_for(
                &mut known,
                |known| known[&place].is_none(),
                timeout,
            );
        }
        known[&place].clone()
    }
}
