//! Runs and their templates give the events that the general reader gives, also in a damaged file.

use super::*;
use std::fmt::Write;
use std::path::Path;

/// All of an event, without the tables of strings that its lists refer to.
fn describe(event: &Event) -> String {
    let Event { process, start_ns, duration_ns, name, device_track, .. } = event;
    let names: Vec<_> = event.arguments.iter().map(|argument| argument.name).collect();
    let mut text = format!("{:?}", (process, start_ns, duration_ns, name, device_track, names));
    match &event.kind {
        Kind::Call(it) => {
            let lists = [it.events, it.user_events].map(|ids| Vec::from_iter(ids.iter()));
            let rest = (it.command, it.unfinished, it.program, it.stack, it.queue, lists);
            write!(text, "{:?}", (it.function, it.thread, it.error, rest))
        }
        Kind::Command(it) => {
            use crate::schema::codec::Cell;
            it.cells(|cell| match cell {
                Cell::Numbers(ids) | Cell::Events(ids) => {
                    write!(text, "{:?}", Vec::from_iter(ids.iter())).unwrap()
                }
                other => write!(text, "{other:?}").unwrap(),
            });
            write!(text, "{:?}", (it.id, it.device, it.queue, it.r#type, it.state, it.reason))
        }
        Kind::Fact(_) => Ok(()),
        other => write!(text, "{other:?}"),
    }
    .unwrap();
    text
}

fn packet_by_packet(trace: &[u8], mut visit: impl FnMut(&Event)) -> Option<Tail> {
    let Stream { mut packets, mut file } = Stream::new(trace).ok()?;
    while let Some(packet) = packets.next_packet().ok()? {
        match file.packet(packet, &mut visit) {
            Ok(()) => {}
            Err(Stop::Newer(_)) => return None,
            Err(_) => packets.reject(),
        }
    }
    (!file.scope.processes.is_empty()).then(|| packets.tail())
}

#[test]
fn runs_change_no_event_and_no_offset_of_damage() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/traces");
    for name in ["1/call-args", "1/sample", "2/plain", "2/clkp", "2/compress", "2/stacks"] {
        let whole = std::fs::read(stored.join(format!("format-{name}.pftrace"))).unwrap();
        for place in (0..whole.len()).step_by(151).map(Some).chain([None]) {
            let mut trace = whole.clone();
            place.inspect(|&place| trace[place] ^= 1 << (place % 8));
            let (mut general, mut fast) = (Vec::new(), Vec::new());
            let tail = packet_by_packet(&trace, |event| general.push(describe(event)));
            let read = Reader::default().read(&trace[..], |event| fast.push(describe(event)));
            assert_eq!((read.ok(), fast), (tail, general), "{name}, {place:?}");
        }
    }
}
