//! A program that was built with a sanitizer gets the verdict that it gets bare.

use crate::checks::*;
use crate::harness::*;

const SANITIZERS: &[&str] = &["address", "thread"];

pub fn tests(suite: &mut Suite) {
    suite.cases(SANITIZERS, a_sound_program_passes);
    suite.cases(SANITIZERS, the_programs_own_fault_is_still_found);
}

/// ThreadSanitizer cannot start under the address randomisation of some kernels.
fn sanitized(program: &str, sanitizer: &str) -> Run {
    let (source, flag) = (format!("tests/programs/{program}.c"), format!("-fsanitize={sanitizer}"));
    let path = compile(&source, &format!("{program}-{sanitizer}"), &[&flag, "-lOpenCL", "-lm"]);
    Run::command(need_tool("setarch")).arg("-R").arg(path).on(Driver::Mock)
}

fn need_sanitizer(sanitizer: &str) {
    if !sanitized("launches", sanitizer).arg("1").attempt(Mode::Bare).status.success() {
        skip(format!("-fsanitize={sanitizer} does not work on this machine"));
    }
}

fn a_sound_program_passes(sanitizer: &str) {
    need_sanitizer(sanitizer);
    let programs: [(&str, &[&str]); 3] =
        [("launches", &["7"]), ("ownership", &["8", "300"]), ("annotated", &[])];
    for (program, arguments) in programs {
        let plain = sanitized(program, sanitizer).args(arguments);
        for run in [plain.clone(), plain.switch("leaks").switch("call-args").switch("host-samples")]
        {
            for &mode in Mode::TRACED {
                let outcome = run.like_bare(mode).success();
                assert_eq!(outcome.report()["complete"], true, "{program}");
            }
        }
    }
}

fn the_programs_own_fault_is_still_found(sanitizer: &str) {
    need_sanitizer(sanitizer);
    let run = sanitized("faulty", sanitizer);
    let verdict = |outcome: &Outcome| {
        let lines = outcome.stderr.lines().filter(|line| line.starts_with("SUMMARY"));
        (outcome.status.code(), lines.count(), outcome.stderr.contains("race_and_leak"))
    };
    let bare = verdict(&run.attempt(Mode::Bare));
    assert!(matches!(bare, (Some(1..), 1, true)), "{bare:?}");
    for &mode in Mode::TRACED {
        let outcome = run.attempt(mode);
        assert_eq!(verdict(&outcome), bare, "{}", outcome.stderr);
        assert!(!outcome.stderr.contains("libcl_profiler_layer"), "{}", outcome.stderr);
        assert_eq!(outcome.trace().count(KERNEL), 3);
    }
}
