//! What people read.

use clprof_analysis::{Query, Report, analyse_stream};
use clprof_render::{self as render, Detail};
use clprof_scenes::{self as scenes, Trace};
use clprof_terminal::{Style, WIDTH};
use expect_test::expect_file;

fn report_of(trace: &Trace) -> Report {
    let query = Query { pictures: true, ..Query::default() };
    analyse_stream(trace.bytes.as_slice(), "app.pftrace", &query).unwrap()
}

fn text(report: &Report) -> String {
    let mut out = Vec::new();
    render::text::write(report, Detail::default(), &mut out, Style::default()).unwrap();
    String::from_utf8(out).unwrap()
}

fn html(trace: &Trace) -> String {
    let (report, mut out) = (report_of(trace), Vec::new());
    render::html::write(&report, render::html::ROWS, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn each_kind_of_run_reads_as_its_snapshot() {
    let names = ["healthy", "leaky", "killed", "sampled", "counted", "ranks"];
    for (name, trace) in names.iter().zip(scenes::all()) {
        // The time split, the advice and the headline have tests of their own.
        let (timeline, advice, headline) = Default::default();
        let text = text(&Report { timeline, advice, headline, ..report_of(&trace) });
        expect_file![format!("snapshots/{name}.txt")].assert_eq(&text);
        assert!(text.lines().all(|line| line.chars().count() <= WIDTH), "{name} is too wide");
    }
}

#[test]
fn a_summary_fits_in_40_lines_and_says_how_to_see_the_rest() {
    let mut trace = scenes::healthy();
    for number in 0..30 {
        trace
            .kernel(&format!("kernel{number}"), 64, 1000)
            .call(&format!("call{number}"), 1000)
            .write_buffer(64, 1000);
    }
    let mut out = Vec::new();
    render::text::summary(&report_of(&trace), &mut out, Style::default()).unwrap();
    let text = String::from_utf8(out).unwrap();
    assert!(text.lines().count() <= 40 && text.contains("clprof report --all"), "{text}");
}

#[test]
fn a_leak_through_a_library_shows_the_programs_line_once() {
    use clprof_format::schema::{Frame, Leak, ObjectType::Buffer, Stack};
    let frame = |function: &str, file: &str, line| Frame {
        module: "/nowhere/app".into(),
        function: Some(function.into()),
        file: Some(file.into()),
        line: Some(line),
        ..Frame::default()
    };
    let mut trace = Trace::new();
    for stack in [1, 2] {
        let inner = (0..5).map(|_| frame("gpu::vector(int)", "/usr/include/gpu.hpp", 9));
        let innermost = frame("gpu::allocate()", "/usr/include/gpu.hpp", stack as u32);
        let frames = [innermost].into_iter().chain(inner).chain([frame("main", "app.cpp", 7)]);
        trace.fact(&Stack { stack, frames: frames.collect() });
        let stack = Some(stack);
        trace.fact(&Leak { r#type: Buffer, count: 1, bytes: 512, stack, ..Leak::default() });
    }
    let report = report_of(trace.exit());
    let (text, wrapper) = (text(&report), "      gpu::vector  /usr/include/gpu.hpp:9\n".repeat(3));
    let entry = format!("  2 buffers (1.00 KiB)\n{wrapper}      main  app.cpp:7\n");
    assert!(text.contains(&entry), "{text}");
    assert_eq!(report.objects.leaks.len(), 2);
}

#[test]
fn the_owners_of_the_peak_add_up_to_it() {
    use clprof_format::schema::{Census, Owner};
    let peak_owners = vec![Owner { count: 2, bytes: 3072, ..Owner::default() }];
    let mut trace = Trace::new();
    trace.fact(&Census { peak_bytes: 4096, peak_owners, ..Census::default() });
    let text = text(&report_of(trace.exit()));
    assert!(text.contains("  3.00 KiB in 2 ") && text.contains("  and 1.00 KiB more\n"), "{text}");
}

#[test]
fn names_from_the_program_stay_text() {
    let trace = scenes::named("=\"><img src=x>\x1b[2J\r\u{202e}");
    let mut csv = Vec::new();
    render::csv::write(&report_of(&trace), &mut csv).unwrap();
    let (csv, html) = (String::from_utf8(csv).unwrap(), html(&trace));
    for output in [&text(&report_of(&trace)), &csv, &html] {
        assert!(output.contains("img src=x") && !output.contains(['\x1b', '\r', '\u{202e}']));
    }
    assert!(!html.contains("<img") && !html.contains("=\"><"));
    assert!(csv.contains("kernel,\"'=") && csv.contains("range,\"'="), "{csv}");
}

#[test]
fn an_estimate_is_marked_in_every_format() {
    let (trace, mut csv) = (scenes::sampled(), Vec::new());
    render::csv::write(&report_of(&trace), &mut csv).unwrap();
    let mut rows = csv::Reader::from_reader(csv.as_slice());
    let rows: Vec<std::collections::HashMap<String, String>> =
        rows.deserialize().map(Result::unwrap).collect();
    assert_eq!(
        [&rows[0]["name"], &rows[0]["estimated"], &rows[1]["estimated"]],
        ["step", "true", "false"]
    );
    assert!(rows[0]["margin_ns"].parse::<u64>().unwrap() > 0);
    assert!(html(&trace).contains("~23.0 ms ±3%"));
}

#[test]
fn the_page_stays_small_however_much_there_is() {
    use clprof_format::schema::{Alloc, Free, ObjectType::Svm};
    let mut trace = Trace::new();
    for id in 0..6000 {
        let source = serde_json::json!({"program": "clkp_p0", "string": format!("{id}{}", "\"".repeat(2000))});
        trace.on_thread("opencl.program", "clCreateProgramWithSource-args", None, source);
        trace.fact(&Alloc {
            r#type: Svm,
            id,
            bytes: id,
            address: Some(id << 20),
            ..Alloc::default()
        });
        trace.kernel(&format!("kernel{id}"), id, id * id).fact(&Free { r#type: Svm, id });
    }
    let html = html(trace.exit());
    assert!(
        html.len() < 5_000_000 && html.contains("the largest 1,000 of 6,000"),
        "{}",
        html.len()
    );
}
