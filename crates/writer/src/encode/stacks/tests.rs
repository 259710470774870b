use super::Symbols;
use crate::Writer;
use crate::sink::FileSink;
use clprof_api::Function;
use clprof_format::read::{AnyFact, Kind, Reader};
use clprof_format::schema::{End, FORMAT, Frame, Process};
use clprof_options::Options;
use clprof_os::clock::{Ticks, now_ns};
use clprof_spool::record::{Call, Note, Record};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Symbols that come at the third wait, and note when each wait was over.
#[derive(Default)]
struct Slow(Mutex<Vec<u64>>);

impl Symbols for Slow {
    fn frames_at(&self, place: &Frame, timeout: Duration) -> Option<Vec<Frame>> {
        let mut waits = self.0.lock().unwrap();
        if !timeout.is_zero() {
            std::thread::sleep(timeout);
            waits.push(now_ns());
        }
        (waits.len() >= 3).then(|| vec![Frame { function: Some("step".into()), ..place.clone() }])
    }
}

#[test]
fn the_wait_for_symbols_gives_a_label_and_is_no_part_of_the_run() {
    let (producer, consumer) = clprof_spool::private(Ticks::Nanoseconds).unwrap();
    let ring = producer.ring().unwrap();
    let place = Frame { module: "/app".into(), offset: 0x10, ..Frame::default() };
    let stack = Note::Stack { stack: 7, locations: vec![1], new_locations: vec![(1, place)] };
    for note in [Note::Thread { tid: 1, name: "main".into() }, stack] {
        ring.push(Note::KIND, now_ns(), &note.to_words(), &[]);
    }
    let function = Function::of_row("clFinish").index() as u16;
    let call = Call { start: now_ns(), function, stack: 7, status: 0 };
    ring.push(Call::KIND, now_ns(), call.words(), &[]);

    let (file, symbols) = (tempfile::NamedTempFile::new().unwrap(), Arc::new(Slow::default()));
    let sink = Arc::new(FileSink::open(file.path(), &Options::default(), &[]).unwrap());
    let process = Process { format: FORMAT, ..Process::default() };
    let writer = Writer::new(consumer, sink, Options::default(), process);
    writer.run(Some(symbols.clone()), |_| true, |_| End::default(), |_| ());

    let (mut label, mut end_ns) = (None, None);
    let read = Reader::default().read(file.reopen().unwrap(), |event| match event.kind {
        Kind::Call(_) => {
            let site = event.arguments.get(clprof_format::schema::Argument::Site);
            label = site.map(|site| site.text().into_owned());
        }
        Kind::Fact(AnyFact::End(_)) => end_ns = Some(event.start_ns),
        _ => {}
    });
    read.unwrap();
    assert_eq!(label.as_deref(), Some("step at app+0x10 (stack 7)"));
    assert!(end_ns.unwrap() < symbols.0.lock().unwrap()[0]);
}
