//! Any bytes are refused or reported in every format, with no panic and no escape code.

#![no_main]

use clprof_analysis::tables::Group;
use clprof_analysis::{Query, analyse_stream};
use clprof_render::{self as render, Detail};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let query = Query { group_by: vec![Group::Shape], pictures: true, ..Query::default() };
    let Ok(report) = analyse_stream(file, "trace", &query) else { return };
    let mut out = serde_json::to_vec(&report).unwrap();
    let detail = Detail { all: true, ..Detail::default() };
    render::text::write(&report, detail, &mut out, Default::default()).unwrap();
    render::html::write(&report, render::html::ROWS, &mut out).unwrap();
    render::csv::write(&report, &mut out).unwrap();
    assert!(!out.contains(&0x1b));
});
