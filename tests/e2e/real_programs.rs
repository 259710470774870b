//! What the summary concludes about programs that others wrote, with cold caches and then warm ones.
//!
//! Each program lists the advice that is true of it. The lists are model-labelled, from its source and
//! its own timers. Which of it is given depends on the machine, but no other advice may be.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on(&[Driver::Pocl], opencv);
    suite.on(&[Driver::Pocl], tinygrad);
    suite.on(&[Driver::Pocl], viennacl);
    suite.on(&[Driver::Intel], openmm);
    suite.on(&[Driver::Intel], hashcat);
}

fn python(package: &str, script: &str, driver: Driver) -> Run {
    let packages = need_wheel(&format!("applications/{package}")).with_file_name("");
    let script = repository(&format!("tests/programs/applications/{script}"));
    Run::command("python3").arg(script).env("PYTHONPATH", packages).on(driver)
}

/// Runs a program twice with caches of its own, checks what holds for all, and gives both outcomes.
fn cold_and_warm(mut run: Run, true_advice: &[&str]) -> [Outcome; 2] {
    let caches = scratch();
    for variable in ["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "POCL_CACHE_DIR"] {
        run = run.env(variable, &caches);
    }
    let run = run.timeout(300);
    let outcomes = [run.clprof(), run.clprof()];
    for outcome in &outcomes {
        let (report, text) = (outcome.report(), &outcome.stderr);
        assert_eq!(
            (&report["complete"], &report["warnings"]),
            (&json!(true), &json!([])),
            "{text}"
        );
        for advice in items(&report["advice"]) {
            let rule = advice["rule"].as_str().unwrap();
            assert!(rule == "compilation" || true_advice.contains(&rule), "{advice:#}");
        }
        let summary = text.lines().skip_while(|line| !line.contains(" ran for "));
        assert!((10..=40).contains(&summary.count()), "{text}");
    }
    let compilation = &outcomes[0].report()["compilation"];
    assert!(int(&compilation["total_ns"]) > 100_000_000, "{compilation}");
    outcomes
}

fn launches(report: &Value) -> i64 {
    items(&report["kernels"]).iter().map(|row| int(&row["count"])).sum()
}

fn opencv(driver: Driver) {
    let run =
        python("cv2", "opencv_frames.py", driver).arg("10").env("OPENCV_OPENCL_DEVICE", ":CPU:");
    for outcome in cold_and_warm(run, &[]) {
        let report = outcome.report();
        assert_eq!(count_of(&report["kernels"], "RGB2Gray"), 10);
        let inputs =
            items(&report["buffers"]).iter().filter(|buffer| buffer["kernels"][0] == "RGB2Gray");
        let uploaded: i64 = inputs.map(|buffer| int(&buffer["to_device_bytes"])).sum();
        assert!(uploaded >= 10 * 960 * 540 * 3, "{:#}", report["buffers"]);
    }
}

fn tinygrad(driver: Driver) {
    let run = python("tinygrad", "tinygrad_training.py", driver).arg("40").env("DEV", "CL");
    // Some of its kernels have only four work-groups.
    for outcome in cold_and_warm(run, &["too-few-work-items"]) {
        let report = outcome.report();
        let uploads = count_of(&report["transfers"], "write_buffer");
        assert_eq!([launches(&report) + uploads], *outcome.numbers("launches_and_uploads"));
        // It builds each source only to get a binary, which it then loads and launches.
        assert!(!outcome.stderr.contains("no kernel was launched"), "{}", outcome.stderr);
    }
}

fn viennacl(driver: Driver) {
    if !std::path::Path::new("/usr/include/viennacl").exists() {
        missing("ViennaCL");
    }
    let source = "tests/programs/applications/viennacl_solver.cpp";
    let program = compile(source, "viennacl_solver", &["-O0", "-g0", "-lOpenCL"]);
    // Each iteration reads its inner products back, between two launches.
    for outcome in
        cold_and_warm(Run::command(program).on(driver), &["read-back-in-loop", "launch-bound"])
    {
        let iterations: i64 = outcome.numbers("iterations").iter().sum();
        assert_eq!(count_of(&outcome.report()["kernels"], "cg_csr_prod"), iterations);
    }
}

fn openmm(driver: Driver) {
    let mut run = python("openmm", "openmm_argon.py", driver).arg("100");
    // OpenMM would load the system's C++ library first, and a driver from conda-forge needs a newer one.
    let newer = driver.vendors().join("../../../lib/libstdc++.so.6");
    if newer.exists() {
        run = run.env("LD_PRELOAD", newer);
    }
    for outcome in cold_and_warm(run, &[]) {
        // It computes the forces of each step, and a few more while it sets up and for the energy.
        let launches = count_of(&outcome.report()["kernels"], "computeNonbonded");
        assert!((101..110).contains(&launches), "{launches}");
    }
}

fn hashcat(driver: Driver) {
    // The hash is MD5 of "zzzzz9".
    let attack = "-m 0 -a 3 -O --force --quiet --potfile-disable cfc81bb9960cb1d2a447f99ee9234ed4 ?l?l?l?l?l?d";
    let run = Run::command(need_tool("hashcat")).args(attack.split(' ')).on(driver);
    // Around each launch, it writes the parameters and reads the number of hits.
    for outcome in cold_and_warm(run, &["small-blocking-transfers", "read-back-in-loop"]) {
        assert!(outcome.stdout.contains(":zzzzz9"), "{}", outcome.stdout);
        // It compiles each program and then links it, so the first of each pair has no launch.
        assert!(!outcome.stderr.contains("no kernel was launched"), "{}", outcome.stderr);
    }
}
