//! Writing and reading, of good files and of every kind of bad one.

use crate::*;
use proptest::test_runner::{Config, RngSeed};
use std::io::{Cursor, Write};

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() }
}

fn sample() -> Capture<'static> {
    let buffer = |memory, offset| Argument {
        name: None,
        read_only: false,
        r#type: Some("float*".into()),
        value: Value::Buffer { memory, offset, bytes: 4 },
    };
    let memory =
        |changed| Memory { allocation: Allocation::Buffer { flags: 1 }, bytes: 8, changed };
    let includes = [("../../a.h".to_owned(), 0)].into();
    Capture {
        manifest: Manifest {
            kernel: "../k".into(),
            dispatch: 7,
            shape: Shape { global: vec![2], ..Shape::default() },
            programs: vec![Program { step: Step::Build, includes, ..Program::new(Form::Source) }],
            headers: vec![Header { name: "../../a.h".into(), includes: [].into() }],
            memories: vec![memory(true), memory(false)],
            arguments: vec![buffer(0, 0), buffer(0, 4), buffer(1, 0)],
            ..Manifest::default()
        },
        programs: vec![b"kernel \xff"],
        headers: vec![b"header"],
        memories: vec![
            Contents { before: b"beforeXX", after: b"afterXXX" },
            Contents { before: b"the same", after: b"the same" },
        ],
    }
}

fn bytes_of(capture: &Capture) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    capture.write(&mut file).unwrap();
    file.into_inner()
}

fn zip_of(name: &str, contents: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(contents).unwrap();
    zip.finish().unwrap().into_inner()
}

fn error_after(change: impl FnOnce(&mut Manifest)) -> String {
    let mut capture = sample();
    change(&mut capture.manifest);
    Capture::parse(&bytes_of(&capture)).unwrap_err().to_string()
}

#[test]
fn what_is_written_is_read() {
    assert_eq!(Capture::parse(&bytes_of(&sample())), Ok(sample()));
}

/// The text holds every key and keyword of version 1, and must never change.
#[test]
fn the_names_of_version_1_are_kept() {
    let text = include_str!("../../../tests/captures/format-1-names.json");
    let manifest: Manifest = serde_json::from_str(text).unwrap();
    assert_eq!(validate::check(&manifest), Ok(()));
    let stored: serde_json::Value = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_value(&manifest).unwrap(), stored);
}

#[test]
fn a_file_cut_anywhere_says_so() {
    let file = bytes_of(&sample());
    for length in 4..file.len() {
        assert_eq!(Capture::parse(&file[..length]), Err(Error::Cut), "at {length}");
    }
}

#[test]
fn other_files_are_foreign() {
    let others = [
        Vec::new(),
        b"kernel void k() {}".to_vec(),
        zip_of("array.npy", b""),
        zip_of("manifest.json", br#"{"name": "an add-on"}"#),
        zip_of("manifest.json", br#"{"format": "another", "version": 1}"#),
    ];
    others.iter().for_each(|file| assert_eq!(Capture::parse(file), Err(Error::Foreign)));
}

#[test]
fn a_newer_file_is_told_whatever_else_it_holds() {
    let file =
        zip_of("manifest.json", br#"{"kernel": 1, "format": "clprof-capture", "version": 2}"#);
    assert_eq!(Capture::parse(&file), Err(Error::Newer(2)));
}

#[test]
fn a_huge_manifest_is_not_parsed() {
    let file = zip_of("manifest.json", &vec![b' '; 17 << 20]);
    assert_eq!(Capture::parse_without_checksums(&file), Err(Error::Oversized(17 << 20)));
}

#[test]
fn a_changed_byte_fails_its_checksum() {
    let mut file = bytes_of(&sample());
    let at = file.windows(8).position(|part| part == b"afterXXX").unwrap();
    file[at] ^= 1;
    let error = Capture::parse(&file).unwrap_err().to_string();
    assert!(error.ends_with("memory-0-after.npy does not match its checksum"), "{error}");
}

#[test]
fn contradictions_are_named() {
    let outside = Value::Buffer { memory: 0, offset: u64::MAX, bytes: 4 };
    let errors = [
        error_after(|it| it.memories[0].bytes = 1 << 50),
        error_after(|it| it.arguments[1].value = outside),
        error_after(|it| it.arguments[1].value = Value::Pointer { memory: 0, offset: 0 }),
        error_after(|it| it.arguments[1].value = Value::Pointer { memory: 2, offset: 0 }),
        error_after(|it| it.programs[0].inputs = vec![0]),
        error_after(|it| it.headers.clear()),
        error_after(|it| it.shape.local = Some(vec![1, 1])),
        error_after(|it| it.shape.global = vec![1 << 40; 2]),
    ];
    let reasons = errors.each_ref().map(|error| error.split_once(": ").unwrap().1);
    let expected = [
        "the manifest gives memory-0-before.npy 1125899906842624 bytes, but it holds 8",
        "argument 1 lies outside its memory",
        "argument 1 uses memory of the wrong kind",
        "argument 1 uses memory that is missing",
        "program 0 links one that is not before it",
        "a header is missing",
        "the sizes of the launch differ in their dimensions",
        "a work size is zero or oversized",
    ];
    assert_eq!(reasons, expected);
}

#[test]
fn a_saved_file_is_private_stays_in_its_folder_and_replaces_none() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let ways = [Capture::save, Capture::save_by_renaming, Capture::save];
    let paths = ways.map(|save| save(&sample(), folder.path()).unwrap());
    let names = ["___k-7.clcap", "___k-7-2.clcap", "___k-7-3.clcap"];
    assert_eq!(paths, names.map(|name| folder.path().join(name)));
    for path in paths {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(std::fs::read(path).unwrap(), bytes_of(&sample()));
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

proptest::proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn changed_bytes_cause_no_panic(changes: Vec<(proptest::sample::Index, u8)>) {
        let mut file = bytes_of(&sample());
        changes.iter().take(3).for_each(|(place, byte)| *place.get_mut(&mut file) = *byte);
        if let Ok(capture) = Capture::parse_without_checksums(&file) {
            assert_eq!(capture.memories.len(), capture.manifest.memories.len());
        }
    }
}
