//! The trace holds every command, truly named and measured.

use crate::checks::*;
use crate::harness::*;
use std::fs;

pub fn tests(suite: &mut Suite) {
    suite.on_each(Driver::ALL, Mode::TRACED, every_kind_of_command_is_a_slice_on_its_queue);
    suite.on(Driver::ALL, arrows_follow_wait_lists);
    suite.on(Driver::ALL, kernels_keep_the_name_they_had_at_enqueue);
    suite.on(Driver::ALL, sources_are_exact_and_a_failed_build_has_its_log);
    suite.on(Driver::ALL, overlapping_kernels_keep_their_durations);
    suite.on(Driver::ALL, calls_are_on_their_threads);
}

fn every_kind_of_command_is_a_slice_on_its_queue((driver, mode): (Driver, Mode)) {
    let outcome = Run::program("commands", driver).like_bare(mode);
    let trace = outcome.trace();
    // Real drivers leave some commands, such as markers, without times.
    let untimed = if driver == Driver::Mock { "''" } else { "'opencl.untimed'" };
    let commands = trace.column(&format!(
        "select printf('%s %s %s %d', iif(c.category = {untimed}, 'opencl.' || c.$type, c.category), c.name, call.name, c.$bytes)
         from slice call join flow on flow.slice_out = call.id join slice c on c.id = flow.slice_in
         where call.category = 'opencl.api' order by call.ts"
    ));
    for (index, line) in outcome.stdout.lines().enumerate() {
        assert_eq!(commands[index], line);
    }
    assert_eq!(commands.as_array().unwrap().len(), outcome.stdout.lines().count());
    assert_eq!(
        trace.rows(
            "select $gidX, $gidY, $gidZ, $lidX, $lidY, $lidZ, $dispatch, $kernel_name, $program
                    from slice where name = 'inc' and dur > 0 order by ts"
        ),
        json!([
            [8, 4, 2, 4, 2, 1, 1, "inc", "clkp_p0"],
            [6, 5, 1, null, null, null, 2, "inc", "clkp_p0"],
            [1, 1, 1, 1, 1, 1, 3, "inc", "clkp_p0"]
        ])
    );
    let device = trace.value(
        "select 'Device 0: ' || $name from slice where category = 'clprof' and name = 'device'",
    );
    let tracks = trace.rows(&format!(
        "select distinct queue.name, device.name from slice join track queue on queue.id = slice.track_id
         join track device on device.id = queue.parent_id where {COMMAND}"
    ));
    assert_eq!(tracks, json!([["Queue 0", device]]));
    assert_causal(&trace);
    if driver == Driver::Mock {
        assert_eq!(device, "Device 0: Mock device 0.0");
        assert_balanced(&outcome);
    }
}

fn arrows_follow_wait_lists(driver: Driver) {
    let trace = Run::program("wait_lists", driver).like_bare(Mode::Layer).trace();
    let arrows = trace.column(
        "select coalesce(parent.name, a.name) || ' > ' || b.name from flow join slice a on a.id = slice_out
         join slice b on b.id = slice_in left join slice parent on parent.id = a.parent_id order by 1",
    );
    let expected = json!([
        "clEnqueueCopyBuffer > copy_buffer",
        "clEnqueueFillBuffer > fill_buffer",
        "clEnqueueNDRangeKernel > inc",
        "clEnqueueReadBuffer > read_buffer",
        "clEnqueueWriteBuffer > write_buffer",
        "fill_buffer > read_buffer",
        "inc > copy_buffer",
        "inc > read_buffer",
        "write_buffer > fill_buffer",
        "write_buffer > inc"
    ]);
    assert_eq!(arrows, expected);
}

fn kernels_keep_the_name_they_had_at_enqueue(driver: Driver) {
    let trace = Run::program("identity", driver).like_bare(Mode::Layer).trace();
    assert_eq!(
        trace.rows(&format!("select $gidX, name, $program from slice where {KERNEL} order by 1")),
        json!([
            [1, "first", "clkp_p1"],
            [2, "second", "clkp_p2"],
            [3, "listed", "clkp_p3"],
            [4, "listed", "clkp_p3"],
            [5, "binary", "clkp_p5"],
            [6, "linked", "clkp_p7"]
        ])
    );
    assert_eq!(
        trace.value("select $options from slice where name = 'clCompileProgram'"),
        "-D COMPILED"
    );
}

fn sources_are_exact_and_a_failed_build_has_its_log(driver: Driver) {
    let outcome =
        Run::program("strings", driver).option("dump-programs", "dumps").like_bare(Mode::Layer);
    let dumps = fs::read_dir(outcome.folder.join("dumps")).unwrap();
    let dumps: Vec<_> = dumps.map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    let trace = outcome.trace();
    for number in 0..6 {
        let expected = fs::read(outcome.folder.join(format!("{number}.expected"))).unwrap();
        assert!(dumps.contains(&expected), "source {number} was not dumped as it was given");
        let source = format!(
            "from slice where name = 'clCreateProgramWithSource-args' and $program = 'clkp_p{}'",
            number + 1
        );
        match str::from_utf8(&expected) {
            Ok(text) if !text.contains('\0') => {
                assert!(
                    trace.value(&format!("select $string {source}")) == text,
                    "source {number} differs"
                );
            }
            _ => {
                let hex: String = expected.iter().map(|byte| format!("{byte:02X}")).collect();
                assert_eq!(
                    trace.value(&format!("select hex(base64_decode($base64)) {source}")),
                    hex
                );
            }
        }
    }
    assert_eq!(
        trace.rows("select $error, $options, $log like '%the_reason%' from slice where name = 'clBuildProgram' order by ts"),
        json!([[null, "", null], ["CL_BUILD_PROGRAM_FAILURE", "-D ANSWER=42", 1]])
    );
}

fn overlapping_kernels_keep_their_durations(driver: Driver) {
    let outcome = Run::program("overlap", driver).like_bare(Mode::Layer);
    let trace = outcome.trace();
    assert_eq!(durations(&trace), json!(outcome.numbers("duration")));
    assert_causal(&trace);
    let tracks = format!(
        "select count(distinct track_id), count(distinct track.name), max(depth) from slice
                          join track on track.id = track_id where {KERNEL}"
    );
    let tracks = trace.rows(&tracks);
    assert_eq!((&tracks[0][1], &tracks[0][2]), (&json!(1), &json!(0)), "one name, no nesting");
    assert!(
        driver != Driver::Mock || tracks[0][0].as_i64() >= Some(6),
        "the mock's kernels do overlap: {tracks}"
    );
}

fn calls_are_on_their_threads(driver: Driver) {
    let trace = Run::program("ownership", driver).args(["3", "10"]).layer().trace();
    let launches = trace.rows(
        "select count(*), tid = pid, process.name like '%ownership%' from slice join thread_track on thread_track.id = track_id
         join thread using (utid) join process using (upid) where slice.name = 'clEnqueueNDRangeKernel' group by utid",
    );
    assert_eq!(launches, json!([[30, 0, 1], [30, 0, 1], [30, 0, 1]]));
}
