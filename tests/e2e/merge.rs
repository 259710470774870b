//! `clprof merge`

use crate::harness::*;
use std::fs;
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.test(every_kind_of_input_keeps_its_own_names_and_flows);
    suite.test(another_host_is_lined_up_by_its_wall_clock);
    suite.test(many_traces_need_few_files_and_little_memory);
    suite.test(a_bad_input_leaves_everything_as_it_was);
}

fn launches(count: &str) -> Run {
    Run::program("launches", Driver::Mock).arg(count)
}

/// The merged trace, and the warnings.
fn merge(flags: &[&str], inputs: &[&PathBuf]) -> (PathBuf, String) {
    let command = Run::clprof_command(["merge", "-o", "all.pftrace"]).args(flags).args(inputs);
    let outcome = command.bare();
    (outcome.trace_path(), outcome.stderr)
}

fn changed(trace: &Path, change: impl FnOnce(&mut Vec<u8>)) -> PathBuf {
    let (mut bytes, copy) = (fs::read(trace).unwrap(), scratch().join("changed.pftrace"));
    change(&mut bytes);
    fs::write(&copy, bytes).unwrap();
    copy
}

/// For each process, how many launches a flow leads to from a call on one of its own threads.
const LINKED_LAUNCHES: &str = "select count(*) n from flow
    join slice call on call.id = slice_out join slice kernel on kernel.id = slice_in
    join thread_track on thread_track.id = call.track_id join thread using (utid)
    where call.name = 'clEnqueueNDRangeKernel' and kernel.name = 'inc' group by upid order by n";

fn every_kind_of_input_keeps_its_own_names_and_flows() {
    let plain = Run::program("exportable", Driver::Mock).layer().trace_path();
    let compressed = launches("5").switch("compress").clprof().trace_path();
    let gzipped = launches("7").layer().trace_path();
    Run::command(need_tool("gzip")).arg(&gzipped).bare();
    let gzipped = gzipped.with_extension("pftrace.gz");
    let cut = changed(&launches("900").layer().trace_path(), |bytes| {
        bytes.truncate(bytes.len() - 20_001)
    });

    let (first, warnings) = merge(&["--compress"], &[&cut, &plain, &compressed, &plain]);
    assert!(warnings.contains("changed.pftrace is cut short"), "{warnings}");
    let merged = Trace::open(merge(&[], &[&gzipped, &first, &plain]).0);
    let whole = Trace::open(&cut).count("name = 'inc' and dur >= 0");
    assert!(whole > 7);
    assert_eq!(merged.column(LINKED_LAUNCHES), json!([2, 2, 2, 5, 7, whole]));
    assert_eq!(merged.count("dur < 0"), 0);
    let waits = "select count(*) from flow join slice on slice.id = slice_out where name = 'inc'";
    assert_eq!(merged.int(waits), 3);

    let report = merged.report();
    assert_eq!(row_named(&report["kernels"], "inc")["count"], 18 + whole);
    assert_eq!(
        (report["processes"].as_array().unwrap().len(), &report["complete"]),
        (6, &json!(false))
    );
}

/// The same run on a host that booted some days later or earlier, and by exactly how much. Its times
/// stay, so on the wall clock it ran that much later.
fn on_another_host(trace: &Path, steps: i8) -> (PathBuf, i64) {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let after = |bytes: &[u8], text: &[u8]| {
        bytes.windows(text.len()).position(|window| window == text).unwrap() + text.len()
    };
    let mut later_ns = 0;
    let moved = changed(trace, |bytes| {
        let end = after(bytes, boot_id.trim().as_bytes());
        bytes[end - 1] = b'x'.wrapping_add_signed(steps);
        // After the name come the value's key and its digits, each of seven bits.
        let digit = after(bytes, b"realtime_offset_ns") + 1 + 7;
        let new = bytes[digit].saturating_add_signed(steps).max(0x80);
        later_ns = (i64::from(new) - i64::from(bytes[digit])) << 49;
        bytes[digit] = new;
    });
    (moved, later_ns)
}

fn another_host_is_lined_up_by_its_wall_clock() {
    let here = launches("3").layer().trace_path();
    let [(earlier, earlier_ns), (later, later_ns)] = [-1, 1].map(|by| on_another_host(&here, by));
    // Merged in two steps, a process that has moved must not move by its old offset again.
    let first = merge(&[], &[&later, &here]).0;
    let merged = Trace::open(merge(&[], &[&first, &earlier, &later]).0);
    let mut wanted = [0, -earlier_ns, later_ns - earlier_ns, later_ns - earlier_ns];
    wanted.sort_unstable();
    for slices in ["name = 'clGetPlatformIDs'", "name = 'read_buffer'", "name = 'process'"] {
        let sql = format!("select ts - min(ts) over () from slice where {slices} order by ts");
        assert_eq!(merged.column(&sql), json!(wanted), "{slices}");
    }
    assert_eq!(merged.column(LINKED_LAUNCHES), json!([3, 3, 3, 3]));
}

fn many_traces_need_few_files_and_little_memory() {
    let trace = launches("20").layer().trace_path();
    let limited = Run::command("sh").args(["-c", "ulimit -n 16; exec \"$@\"", "sh"]);
    let command = limited.arg(clprof_path()).args(["merge", "-o", "all.pftrace"]);
    let outcome = command.args(vec![trace; 256]).bare();
    assert!(outcome.peak_kib < 32 << 10, "{} KiB", outcome.peak_kib);
    assert_eq!(outcome.trace().column(LINKED_LAUNCHES), json!(vec![20; 256]));
}

fn a_bad_input_leaves_everything_as_it_was() {
    let trace = launches("1").layer().trace_path();
    let (junk, output) =
        (changed(&trace, |bytes| *bytes = b"junk".into()), changed(&trace, |_| ()));
    for (inputs, cause) in [([&trace, &junk], "not a trace"), ([&trace, &output], "overwrite")] {
        let command = Run::clprof_command(["merge", "-o"]).arg(&output).args(inputs);
        let outcome = command.attempt(Mode::Bare);
        assert!(outcome.status.code() == Some(2) && outcome.stderr.contains(cause), "{outcome:?}");
        assert!(fs::read(&output).unwrap() == fs::read(&trace).unwrap());
    }
}
