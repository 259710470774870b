//! The mock driver and the shared header do what other tests rely on.

use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::REAL, real_drivers_run_the_kernels);
    suite.test(records_references_and_commands);
    suite.test(fails_the_call_it_is_told_to);
}

fn real_drivers_run_the_kernels(driver: Driver) {
    assert_eq!(Run::program("launches", driver).arg("7").bare().stdout, "result 7\n");
}

fn records_references_and_commands() {
    let record = Run::program("launches", Driver::Mock).arg("7").bare().mock();
    assert_eq!((&record["commands"], &record["created"]["kernel"]), (&json!(8), &json!(1)));
    assert!(record["alive"].as_object().unwrap().values().all(|count| count == 0), "{record}");
}

fn fails_the_call_it_is_told_to() {
    let run = Run::program("launches", Driver::Mock)
        .arg("7")
        .env("MOCK_FAIL", "clEnqueueNDRangeKernel:3");
    let outcome = run.attempt(Mode::Bare);
    assert_eq!((outcome.status.code(), &outcome.mock()["commands"]), (Some(1), &json!(2)));
}
