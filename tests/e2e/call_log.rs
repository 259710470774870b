//! `--call-args` shows what each call was given, and what it gave.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on_each(&[Driver::Mock, Driver::Pocl], Mode::TRACED, arguments_are_shown_by_name);
    suite.on(&[Driver::Mock, Driver::Pocl], every_command_has_its_arguments);
}

/// The calls as text, without their times and with each address as `@`.
fn log(outcome: &Outcome) -> Vec<String> {
    let export = Run::clprof_command(["export", "--what", "calls", "--format", "text"]);
    let call = |line: &str| {
        let call = line.splitn(3, ' ').nth(2).unwrap().rsplit_once(" <").unwrap().0;
        let mut pieces = call.split("0x");
        let first = pieces.next().unwrap().to_owned();
        pieces.fold(first, |text, piece| {
            text + "@" + piece.trim_start_matches(|c: char| c.is_ascii_hexdigit())
        })
    };
    export.arg(outcome.trace_path()).bare().stdout.lines().map(call).collect()
}

fn arguments_are_shown_by_name((driver, mode): (Driver, Mode)) {
    let outcome = Run::program("call_arguments", driver).switch("call-args").like_bare(mode);
    let log = log(&outcome);
    let expected = [
        "clCreateBuffer(context=context 0, flags=CL_MEM_READ_ONLY|CL_MEM_ALLOC_HOST_PTR, size=4096, \
         host_ptr=NULL, errcode_ret=[CL_SUCCESS]) = buffer 1",
        "clEnqueueNDRangeKernel(command_queue=queue 0, kernel=kernel 1, work_dim=2, \
         global_work_offset=NULL, global_work_size=[8, 4], local_work_size=[2, 2], \
         num_events_in_wait_list=0, event_wait_list=NULL, event=[event 1]) = CL_SUCCESS",
        "clEnqueueNDRangeKernel(command_queue=queue 0, kernel=kernel 1, work_dim=1, \
         global_work_offset=NULL, global_work_size=[256], local_work_size=NULL, \
         num_events_in_wait_list=1, event_wait_list=[event 1], event=NULL) = CL_SUCCESS",
        r#"clCreateKernel(program=program 1, kernel_name="ab\"sent\n", errcode_ret=NULL) = NULL CL_INVALID_KERNEL_NAME"#,
        "clSetKernelArg(kernel=kernel 1, arg_index=0, arg_size=8, arg_value=[buffer 1]) = CL_SUCCESS",
        "clReleaseMemObject(memobj=buffer 1) = CL_SUCCESS",
    ];
    for line in expected {
        assert!(log.iter().any(|found| found == line), "{line}\nin {log:#?}");
    }
    for part in [
        "(device=root device 0, param_name=CL_DEVICE_TYPE,",
        "(platform=platform 0, device_type=CL_DEVICE_TYPE_ALL,",
        "devices=[root device 0]",
        "blocking_read=CL_TRUE",
    ] {
        assert!(log.iter().any(|found| found.contains(part)), "{part}\nin {log:#?}");
    }
    let trace = outcome.trace();
    assert_eq!(trace.count("category = 'opencl.api' and $result is null"), 0);
    let launches =
        format!("select $arg0, $arg1, $arg2, $arg3, $arg4 from slice where {KERNEL} order by ts");
    let with =
        |memory| json!([memory, "-7", "1069547520 or 1.5f", "local, 128 bytes", "bytes 01 fe"]);
    assert_eq!(trace.rows(&launches), json!([with("buffer 0"), with("buffer 1")]));
}

fn every_command_has_its_arguments(driver: Driver) {
    let outcome = Run::program("commands", driver).switch("call-args").like_bare(Mode::Layer);
    let (bare, full): (Vec<_>, Vec<_>) =
        log(&outcome).into_iter().partition(|call| call.contains("(...)"));
    assert_eq!(bare, [""; 0]);
    assert!(
        full.iter().any(|call| call.contains("Rect(") && call.contains("region=[")),
        "{full:#?}"
    );
}
