//! Inspections as text and as a page, from made-up samples.

use clprof_inspection::*;
use clprof_render::inspection::{html, text};
use clprof_terminal::{Style, WIDTH};
use expect_test::expect_file;

const SOURCE: &str =
    "kernel void gather(global float *out, global const float *in, global const int *index) {
    local float tile[256];
    int i = get_global_id(0), own = get_local_id(0);
    // Neighbours read far apart.
    float value = in[index[i]];
    tile[own] = value * 2.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[255 - own];
}";

fn at(line: u32) -> Location {
    Location { file: "<kernel>".into(), line }
}

/// A scattered load, its first use, a barrier and the load after that. `text` ends every name.
fn gather(source: &str, text: &str) -> Inspection {
    let instruction = |line, assembly: &str, stalls: &[(Stall, u64)], cause: Option<usize>| {
        let wait = |cause| Wait { cause, stall: stalls[0].0, samples: stalls[0].1 as f64 };
        Instruction {
            function: format!("gather{text}"),
            address: u64::from(line) * 16,
            text: Some(format!("{assembly}{text}")),
            frames: vec![at(line)],
            samples: stalls.iter().map(|stall| stall.1).sum(),
            stalls: stalls.iter().copied().collect(),
            waits: cause.map(wait).into_iter().collect(),
            ..Instruction::default()
        }
    };
    let instructions = vec![
        instruction(5, "LDG.E R2, [R2.64]", &[(Stall::Selected, 2)], None),
        instruction(
            6,
            "FADD R5, R2, R2",
            &[(Stall::LongScoreboard, 730), (Stall::Selected, 3)],
            Some(0),
        ),
        instruction(7, "BAR.SYNC 0x0", &[], None),
        instruction(8, "LDS R7, [R0]", &[(Stall::Barrier, 240), (Stall::MioThrottle, 5)], Some(2)),
        Instruction { frames: Vec::new(), ..instruction(9, "EXIT", &[(Stall::Drain, 20)], None) },
    ];
    let counters = [
        ("dram_read_bytes", 4e9),
        ("sectors_per_request", 18.0),
        ("instructions", 1.2e7),
        ("memory_utilisation", 0.71),
        (&format!("sm__warps_launched.sum{text}"), 4096.0),
    ];
    let hardware = Hardware {
        counters: counters.map(|(name, value)| (name.to_owned(), value)).into(),
        occupancy: Some(Occupancy {
            achieved: Some(0.45),
            possible: 0.5,
            limited_by: Some(Resource::Registers),
            registers: 64,
            local_bytes: 1024,
            spill_bytes: 0,
        }),
        limited_by: Some(Limit::Memory),
        limit_reason: Some(format!("It moves 71% of the peak.{text}")),
        roofline: Some(Roofline {
            is_double: false,
            flops: 6.7e7,
            bytes: 4.3e9,
            duration_ns: 1.84e6,
            peak_flops_per_second: 6e13,
            peak_bytes_per_second: 3.3e12,
        }),
        findings: vec![Finding {
            kind: FindingKind::ScatteredAccess,
            location: Some(at(5)),
            message: format!("It reads 8 times the sectors that it needs.{text}"),
            fix: format!("Let neighbours read neighbouring addresses.{text}"),
        }],
    };
    let mut inspection = Inspection {
        kernel: format!("gather{text}"),
        dispatch: 1,
        device: format!("Test GPU{text}"),
        global: vec![1 << 26],
        local: Some(vec![256]),
        duration_ns: Some(1_840_000),
        notes: vec![format!("A note.{text}")],
        ..Inspection::default()
    };
    let sources = Sources(vec![Listing::new(&format!("gather.cl{text}"), source)]);
    inspection.add(Some(&Profile { instructions, dropped: 7, ptx: None }), Some(hardware), sources);
    inspection
}

fn as_text(inspection: &Inspection, all: bool) -> String {
    let mut out = Vec::new();
    text::write(inspection, all, &mut out, Style::default()).unwrap();
    String::from_utf8(out).unwrap()
}

fn as_page(inspection: &Inspection) -> String {
    let mut out = Vec::new();
    html::write(inspection, false, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn an_inspection_reads_as_its_snapshot() {
    let text = as_text(&gather(SOURCE, ""), false);
    expect_file!["snapshots/inspection.txt"].assert_eq(&text);
    assert!(text.lines().all(|line| line.chars().count() <= WIDTH));
}

#[test]
fn a_long_source_is_cut_to_its_hot_regions() {
    let inspection = gather(&format!("{SOURCE}\n{}", "// Cold.\n".repeat(100)), "");
    let cold_lines = |all| as_text(&inspection, all).matches("// Cold.").count();
    assert_eq!([cold_lines(false), cold_lines(true)], [1, 100]);
}

#[test]
fn the_page_opens_on_the_hottest_line_with_its_assembly_and_a_roofline() {
    let page = as_page(&gather(SOURCE, ""));
    let (_, chosen) = page.split_once("id=\"line-0\" checked>").unwrap();
    assert!(chosen.starts_with("<span class=\"share\">73.2%"), "{chosen}");
    let (_, panel) = page.split_once("id=\"panel-0\"").unwrap();
    assert!(panel.lines().next().unwrap().contains("LDG.E R2"), "{panel}");
    assert!(page.contains("class=\"roof\"") && page.contains("36.4 GFLOP/s"), "{page}");
}

#[test]
fn text_from_a_capture_stays_text() {
    const HOSTILE: &str = "\"><script>\x1b[2J";
    let inspection = gather(&SOURCE.replace(';', HOSTILE), HOSTILE);
    let (text, page) = (as_text(&inspection, false), as_page(&inspection));
    assert!(!text.contains('\x1b') && text.contains("<script>\\u{1b}"), "{text}");
    assert!(!page.contains('\x1b') && !page.contains("<script"), "{page}");
}

#[test]
fn a_roofline_needs_operations_but_no_traffic() {
    let page = |change: fn(&mut Roofline)| {
        let mut inspection = gather(SOURCE, "");
        inspection.hardware.roofline.iter_mut().for_each(change);
        as_page(&inspection)
    };
    let (cached, integer) = (page(|it| it.bytes = 0.0), page(|it| it.flops = 0.0));
    assert!(cached.contains("class=\"roof\"") && !cached.contains("NaN"), "{cached}");
    assert!(!integer.contains("class=\"roof\""));
}
