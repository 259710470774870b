//! Which launches and transfers share a row.

use crate::{Analysed, pick};
use clprof_analysis::tables::{Group, Sort};
use clprof_analysis::{Analyser, Query};
use clprof_format::read::{Reader, Tail};
use clprof_format::schema::{ObjectName, ObjectType, Process, ProgramInputs, Queue, Variant};
use clprof_scenes::{self as scenes, MS, Trace, US, process};
use serde_json::{Value, json};

fn variant(id: u64, options: &str) -> Variant {
    Variant {
        label: None,
        variant: id,
        kernel_name: "k".into(),
        program: Some(id),
        content: Some(7),
        options: options.into(),
    }
}

fn launch(trace: &mut Trace, ns: u64, with: Value) {
    trace.launch("opencl.kernel", "k", Some(ns), with);
}

#[test]
fn namesakes_are_one_kernel_with_a_variant_each() {
    let mut trace = Trace::new();
    trace
        .fact(&variant(0, "-O2 -DTILE=8"))
        .fact(&variant(1, "-O2 -DTILE=64"))
        .fact(&variant(2, "-O2 -DTILE=8"));
    for (id, ns, items) in
        [(0, 100 * US, 64), (1, 2 * MS, 64), (2, 100 * US, 32), (2, 100 * US, 32)]
    {
        launch(&mut trace, ns, json!({"variant": id, "gidX": items}));
    }
    let kernels = &trace.json()["kernels"];
    assert_eq!(pick(kernels, &["name", "count"]), json!([["k", 4]]));
    let variants =
        json!([["k [-DTILE=64]", "clkp_p1", 1, 2 * MS], ["k [-DTILE=8]", "clkp_p0", 3, 300 * US]]);
    assert_eq!(pick(&kernels[0]["variants"], &["label", "program", "count", "total_ns"]), variants);
    assert_eq!(
        kernels[0]["variants"][1]["usual_shape"],
        json!({"global": [32, 1, 1], "local": null, "count": 2})
    );

    let by_program = trace.report(&Query { group_by: vec![Group::Program], ..Query::default() });
    assert_eq!(
        pick(&json!(by_program.kernels), &["program", "count"]),
        json!([["clkp_p1", 1], ["clkp_p0", 3]])
    );
}

#[test]
fn format_1_tells_variants_by_their_sources() {
    let mut trace = Trace::of(&Process { format: 1, ..process(100) });
    for (program, source) in [("clkp_p0", "a = 1;"), ("clkp_p1", "a = 2;"), ("clkp_p2", "a = 1;")] {
        trace.source(program, source);
        launch(&mut trace, US, json!({"program": program}));
    }
    let variants = &trace.json()["kernels"][0]["variants"];
    assert_eq!(pick(variants, &["label", "count"]), json!([["k [a = 1]", 2], ["k [a = 2]", 1]]));
}

#[test]
fn a_linked_kernel_has_its_programs_name_and_its_inputs_sources() {
    let mut trace = Trace::new();
    trace
        .source("clkp_p0", "kernel void k() {}")
        .fact(&ProgramInputs { program: 1, inputs: vec![0] });
    trace
        .fact(&ObjectName { r#type: ObjectType::Program, id: 1, name: "solver".into() })
        .fact(&variant(1, ""));
    launch(&mut trace, US, json!({"variant": 1}));
    let report = trace.report(&Query { pictures: true, ..Query::default() });
    assert_eq!(report.kernels[0].variants[0].label(), "k [solver]");
    assert_eq!(report.listings.shown[0].kernels, ["k"]);
}

#[test]
fn rows_split_by_queue_range_and_buffer() {
    let mut trace = Trace::new();
    trace.fact(&Queue { name: Some("uploads".into()), ..Queue::default() });
    trace.fact(&ObjectName { r#type: ObjectType::Image, id: 4, name: "frame".into() });
    for (buffer, ranges) in [(4, json!(["all", "load"])), (4, json!(["all"])), (5, json!(["all"]))]
    {
        let with = json!({"bytes": 8, "buffers": [buffer], "range_names": ranges});
        trace.command("clEnqueueWriteBuffer", "opencl.transfer", "write_buffer", Some(US), with);
    }
    let rows = |group, key| {
        let report = trace.report(&Query { group_by: vec![group], ..Query::default() });
        pick(&json!(report.transfers), &[key, "count"])
    };
    assert_eq!(rows(Group::Queue, "queue"), json!([[{"id": 0, "name": "uploads"}, 3]]));
    assert_eq!(rows(Group::Range, "range"), json!([["all", 2], ["load", 1]]));
    let buffers = json!([[[{"id": 4, "name": "frame"}], 2], [[{"id": 5, "name": null}], 1]]);
    assert_eq!(rows(Group::Buffer, "buffers"), buffers);
}

#[test]
fn a_recursive_range_counts_a_command_once_and_ranges_sort_by_device_time() {
    let mut trace = Trace::new();
    launch(&mut trace, MS, json!({"range_names": ["solve", "solve", "solve"]}));
    trace.on_thread("opencl.user", "idle", Some(9 * MS), json!({"range": 4}));
    let ranges = json!(trace.report(&Query { sort: Sort::Device, ..Query::default() }).ranges);
    assert_eq!(
        pick(&ranges, &["name", "commands", "device_ns"]),
        json!([["solve", 1, MS], ["idle", 0, 0]])
    );
}

#[test]
fn a_snapshot_changes_no_later_report() {
    let query = Query { pictures: true, ..Query::default() };
    for trace in [scenes::leaky(), scenes::killed(), scenes::counted(), scenes::ranks()] {
        let (mut analyser, files) = (Analyser::new(&query), ["app.pftrace".into()]);
        let read = Reader::default().read(trace.bytes.as_slice(), |event| {
            analyser.add(event);
            analyser.snapshot(&files, &[Tail::Cut]).unwrap();
        });
        assert_eq!(json!(analyser.snapshot(&files, &[read.unwrap()]).unwrap()), trace.json());
    }
}
