//! Options are taken as people type them, and a mistake is named.

use crate::checks::*;
use crate::harness::*;
use std::fs;
use std::path::PathBuf;

pub fn tests(suite: &mut Suite) {
    suite.test(run_refuses_a_bad_value_before_it_starts);
    suite.test(the_layer_names_bad_variables_and_goes_on);
    suite.cases(Mode::TRACED, a_flag_beats_a_variable_beats_the_file);
    suite.test(a_bad_file_is_named_with_its_mistake);
    suite.cases(Mode::TRACED, an_unknown_variable_gets_one_suggestion);
}

const BAD: &[(&str, &str, &str)] = &[
    ("domains", "api kernals", "did you mean kernels?"),
    ("calls", "clFinsh", "did you mean clFinish?"),
    ("kernels", "gemm(", "not a regular expression"),
    ("dispatches", "0-3", "counted from 1"),
    ("delay", "5", "with a unit"),
    ("duration", "0s", "above zero"),
    ("toggle-signal", "KILL", "expected USR1"),
    ("sample", "0", "expected auto"),
    ("max-size", "64", "at least 16K"),
    ("names", "clpk", "did you mean clkp?"),
    ("output", "%x.pftrace", "a % must begin"),
    ("period", "1s", "needs a --duration"),
];

#[track_caller]
fn assert_refused(run: &Run, parts: &[&str]) {
    let outcome = run.attempt(Mode::Clprof);
    assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(2), ""), "{}", outcome.stderr);
    assert!(
        parts.iter().all(|part| outcome.stderr.contains(part)),
        "{parts:?}: {}",
        outcome.stderr
    );
    assert_eq!(fs::read_dir(&outcome.folder).unwrap().count(), 0);
}

fn run_refuses_a_bad_value_before_it_starts() {
    let run = script(Driver::Mock, "read");
    for &(option, value, why) in BAD {
        assert_refused(&run.clone().option(option, value), &[&format!("--{option}"), why]);
    }
    assert_refused(&run.clone().env("CLPROF_LEAKS", "maybe"), &["CLPROF_LEAKS", "'maybe'"]);
    assert_refused(
        &run.clone().env("CLKP_TRACE_MAX_SIZE", "big"),
        &["'big' for CLKP_TRACE_MAX_SIZE"],
    );
    assert_refused(&run.option("dump-programs", "/dev/null/x"), &["/dev/null/x"]);
}

fn the_layer_names_bad_variables_and_goes_on() {
    let run = script(Driver::Mock, "inc:3");
    let outcome = BAD.iter().fold(run, |run, bad| run.option(bad.0, bad.1)).like_bare(Mode::Layer);
    for (option, _, why) in BAD {
        let variable = format!("CLPROF_{}", option.replace('-', "_").to_uppercase());
        let names_it = |line: &&&str| line.contains(&variable) && line.contains(why);
        assert_eq!(outcome.messages().iter().filter(names_it).count(), 1, "{}", outcome.stderr);
    }
    assert_whole(&outcome.report(), 3);
}

fn config(contents: impl AsRef<[u8]>) -> PathBuf {
    let path = scratch().join("clprof.toml");
    fs::write(&path, contents).unwrap();
    path
}

fn a_flag_beats_a_variable_beats_the_file(mode: Mode) {
    let file = config(
        "\u{feff}# From Windows\r\nKernels = ['^a$', '^b$']\r\ndispatches = [1]\r\nexclude_calls = 'cl*'\r\n\
         domains = ['API', 'kernels']\r\ncompress = 'On'\r\noutput = 'file.pftrace'\r\n",
    );
    let run = script(Driver::Mock, "a:3 b:3 c:3 read")
        .option("config", file)
        .env("CLPROF_DISPATCHES", " 2 - 3 ")
        .env("CLPROF_KERNELS", "")
        .env("CLPROF_OUTPUT", "variable.pftrace");
    let (run, name) = match mode {
        Mode::Clprof => (run.option("output", "flag.pftrace"), "flag.pftrace"),
        _ => (run, "variable.pftrace"),
    };
    let outcome = run.attempt(mode).success();
    assert_eq!(outcome.trace_path(), outcome.folder.join(name));
    let report = outcome.report();
    assert_eq!(counts_by_name(&report["kernels"]), json!({ "a": 2, "b": 2 }));
    assert_eq!(json!([report["calls"], report["transfers"]]), json!([[], []]));
}

fn a_bad_file_is_named_with_its_mistake() {
    let mistakes = [
        ("max-sise = '1M'", "did you mean max-size?"),
        ("leaks = true\nkernels = gemm", "line 2"),
        ("delay = 2", "with a unit"),
        ("[output]\ncompress = true", "[output]"),
        ("output = true", "in quotes"),
        ("output = ['a', 'b']", "in quotes"),
        ("max-size = '1M'\nmax_size = '2M'", "twice"),
    ];
    let run = |file| script(Driver::Mock, "read").option("config", file);
    for (contents, why) in mistakes {
        assert_refused(&run(config(contents)), &["clprof.toml", why]);
    }
    assert_refused(&run("absent.toml".into()), &["absent.toml", "No such file"]);
}

fn an_unknown_variable_gets_one_suggestion(mode: Mode) {
    let outcome = script(Driver::Mock, "a:1").env("CLPROF_KERNEL", "b").attempt(mode).success();
    let hint = "unknown variable CLPROF_KERNEL; did you mean CLPROF_KERNELS?";
    assert_eq!(outcome.stderr.matches(hint).count(), 1, "{}", outcome.stderr);
    assert_eq!(count_of(&outcome.report()["kernels"], "a"), 1);
}
