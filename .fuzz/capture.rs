//! Any bytes are refused as a capture or read with no panic, and what is read can be written again.

#![no_main]

use clprof_capture::{Capture, includes};
use std::io::Cursor;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // Checksums would turn away nearly every mutation before it reached the rest of the reader.
    let Ok(capture) = Capture::parse_without_checksums(file) else { return };
    for text in capture.programs.iter().chain(&capture.headers) {
        assert!(includes::includes(text).into_iter().all(|it| text.get(it.spelling).is_some()));
    }
    let mut again = Cursor::new(Vec::new());
    capture.write(&mut again).unwrap();
    assert_eq!(Capture::parse(again.get_ref()), Ok(capture));
});
