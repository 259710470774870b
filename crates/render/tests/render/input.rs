//! Files that are compressed, cut, damaged, foreign or too large.

use clprof_analysis::{Query, analyse_stream};
use clprof_format::read::{Error, Field, Fields, MAX_PACKET, Packets, Reader, Tail, Wire};
use clprof_format::schema::{FORMAT, Process};
use clprof_format::wire::Message;
use clprof_render::{self as render, Detail};
use clprof_scenes::{self as scenes, Trace, process};
use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use std::io::{self, Read};

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

fn all_of(mut source: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    all_of(GzEncoder::new(bytes, Compression::fast()))
}

fn compressed(packets: impl Read) -> Vec<u8> {
    let mut file = Vec::new();
    file.nested(1, |packet| {
        packet.bytes(50, &all_of(ZlibEncoder::new(packets, Compression::new(2))))
    });
    file
}

fn report(bytes: &[u8]) -> Value {
    json!(analyse_stream(bytes, "app.pftrace", &Query::default()).unwrap())
}

fn events(bytes: &[u8]) -> Result<(Vec<String>, Tail), Error> {
    let mut events = Vec::new();
    let visit = |event: &clprof_format::read::Event| {
        events.push(format!("{} {:?}", event.name, event.kind))
    };
    Reader::default().read(bytes, visit).map(|tail| (events, tail))
}

#[test]
fn compression_changes_nothing() {
    let plain = scenes::healthy().bytes;
    let (head, tail) = plain.split_at(1000);
    let packed = compressed(plain.as_slice());
    for file in [gzipped(&plain), [gzipped(head), gzipped(tail)].concat(), gzipped(&packed), packed]
    {
        assert_eq!(report(&file), report(&plain));
    }
}

#[test]
fn damage_is_located_and_what_precedes_it_is_reported() {
    let whole = scenes::healthy().bytes;
    for junk in [&[0; 100][..], b"\x0a\x02\x5a\x7f", b"\x0a\x05\x92\x03\x02no"] {
        let file = [&whole, junk].concat();
        assert_eq!(events(&file).unwrap().1, Tail::Damaged(whole.len() as u64));
        let report = report(&file);
        assert_eq!(
            (&report["complete"], &report["kernels"][0]["count"]),
            (&json!(false), &json!(40))
        );
    }
}

#[test]
fn files_of_other_kinds_are_refused() {
    assert!(matches!(events(b""), Err(Error::Empty)));
    for file in [
        &b"{\"traceEvents\": []}"[..],
        b"\n\nnotes\n",
        b"\x0a\x02\x40\x01",
        &gzipped(b"text"),
        b"\x1f\x8b",
    ] {
        assert!(matches!(events(file), Err(Error::NotOurs)), "{file:?}");
    }
    let newer = Trace::of(&Process { format: FORMAT + 1, ..process(1) });
    assert!(matches!(events(&newer.bytes), Err(Error::Newer(3))));
}

#[test]
fn events_of_other_producers_and_later_versions_are_passed_over() {
    let mut trace = scenes::rank(0);
    let before = events(&trace.bytes).unwrap();
    trace.on_thread("gfx", "draw", Some(5), json!({"bytes": -1}));
    trace
        .on_thread("clprof", "new_fact", None, json!({"list": [[1.5]]}))
        .fact(&Process { rank: Some(0), ..process(100) });
    assert_eq!(events(&trace.bytes).unwrap(), before);
}

#[test]
fn limits_are_enforced() {
    let mut huge = vec![0x0a];
    huge.varint(MAX_PACKET as u64 + 1);
    assert!(matches!(events(&huge), Err(Error::PacketTooLarge)));
    let endless = compressed(io::repeat(0).take(MAX_PACKET as u64 + 100));
    assert!(matches!(events(&endless), Err(Error::PacketTooLarge)));
    let nested = compressed(compressed(Trace::new().bytes.as_slice()).as_slice());
    assert!(matches!(events(&nested), Err(Error::NestedCompression)));

    let mut padding = Vec::new();
    padding.nested(1, |packet| packet.bytes(999, &[0; 1 << 20]));
    let bomb = gzipped(&compressed(padding.as_slice()).repeat(10_000));
    let mut packets = Packets::new(bomb.as_slice()).unwrap();
    let error = (0..1000).find_map(|_| packets.next_packet().err());
    assert!(matches!(error, Some(Error::ExpandsTooMuch)));
}

#[test]
fn arguments_nested_without_end_do_not_overflow_the_stack() {
    const DEPTH: usize = 100_000;
    let mut lengths = vec![0];
    let header = |length: usize| {
        let mut header = vec![11 << 3 | 2];
        header.varint(length as u64);
        header
    };
    (0..DEPTH).for_each(|level| lengths.push(lengths[level] + header(lengths[level]).len()));
    let deep: Vec<_> = lengths[..DEPTH].iter().rev().flat_map(|&length| header(length)).collect();
    let mut trace = Trace::new();
    trace.bytes.nested(1, |packet| {
        packet.nested(11, |event| {
            event.number(9, 3);
            event.bytes(22, b"clprof");
            event.bytes(23, b"end");
            event.bytes(4, &deep);
        });
    });
    assert_eq!(events(&trace.bytes).unwrap().1, Tail::Whole);
}

/// Replaces timestamps and the numbers in arguments. `path` leads from `message` to those.
fn with_numbers(message: &[u8], path: &[u32], new: &mut dyn FnMut() -> Option<u64>) -> Vec<u8> {
    let mut out = Vec::new();
    // A process with a wild format version would only be refused.
    let is_process = message.windows(9).any(|bytes| bytes == b"\x07process\x22") && path == [4];
    for Field { number, value } in Fields::new(message).map(Result::unwrap) {
        let descend = path.first().map_or(matches!(number, 11 | 12), |&next| next == number);
        match value {
            Wire::Bytes(inner) if descend && !is_process => {
                out.bytes(number, &with_numbers(inner, path.get(1..).unwrap_or(&[]), new));
            }
            Wire::Varint(old) if path.is_empty() && number == 4 => {
                out.number(3, new().unwrap_or(old))
            }
            Wire::Varint(old) if number == 8 => out.number(8, new().unwrap_or(old)),
            Wire::Varint(old) => out.number(number, old),
            Wire::Fixed64(bits) => out.fixed(number, bits),
            Wire::Bytes(bytes) => out.bytes(number, bytes),
            Wire::Fixed32(_) => unreachable!(),
        }
    }
    out
}

/// The file is refused, or reported in every format with no panic and no control character.
fn assert_safe(file: &[u8]) {
    let Ok(report) =
        analyse_stream(file, "app.pftrace", &Query { pictures: true, ..Query::default() })
    else {
        return;
    };
    let mut out = Vec::new();
    render::text::write(&report, Detail::default(), &mut out, Default::default()).unwrap();
    render::html::write(&report, 5, &mut out).unwrap();
    render::csv::write(&report, &mut out).unwrap();
    assert!(
        !String::from_utf8(out).unwrap().contains(|c: char| c.is_control() && !"\n\t".contains(c))
    );
}

fn samples() -> impl Strategy<Value = Vec<u8>> {
    let scenes =
        [scenes::healthy(), scenes::leaky(), scenes::killed(), scenes::counted(), scenes::ranks()];
    prop::sample::select(scenes.map(|trace| trace.bytes).to_vec())
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_cut_file_gives_the_first_events(whole in samples(), at: Index, gzip: bool) {
        let file = if gzip { gzipped(&whole) } else { whole.clone() };
        match events(&file[..at.index(file.len())]) {
            Ok((first, tail)) => {
                prop_assert!(events(&whole).unwrap().0.starts_with(&first));
                prop_assert!(tail == Tail::Cut || (tail == Tail::Whole && !gzip));
            }
            Err(error) => prop_assert!(matches!(error, Error::Empty | Error::NotOurs)),
        }
    }

    #[test]
    fn a_mangled_file_is_refused_or_reported_safely(
        mut file in samples(),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..6),
    ) {
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut file) = *byte);
        assert_safe(&file);
    }

    #[test]
    fn extreme_numbers_overflow_nothing(file in samples(), picks in prop::collection::vec(0..12usize, 1..40)) {
        let mut picks = picks.iter().cycle();
        let extreme = &mut || [u64::MAX, u64::MAX / 2, 0].get(*picks.next()?).copied();
        assert_safe(&with_numbers(&file, &[1, 11, 4], extreme));
    }
}
