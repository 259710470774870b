//! End-to-end tests; see docs/testing.md. Each module lists its tests in a function `tests`.

mod checks;
mod harness;

mod advice;
mod annotations;
mod applications;
mod attach;
mod clocks;
mod diff;
mod doctor;
mod endings;
mod export;
mod extensions;
mod install;
mod loaders;
mod merge;
mod mock;
mod open;
mod output;
mod processes;
mod recipes;
mod report;
mod scale;
mod system;
mod timeline;
mod transparency;

fn main() -> std::process::ExitCode {
    harness::main(&[
        // One line for each module.
        advice::tests,
        annotations::tests,
        applications::tests,
        attach::tests,
        clocks::tests,
        diff::tests,
        doctor::tests,
        endings::tests,
        export::tests,
        extensions::tests,
        install::tests,
        loaders::tests,
        merge::tests,
        mock::tests,
        open::tests,
        output::tests,
        processes::tests,
        recipes::tests,
        report::tests,
        scale::tests,
        system::tests,
        timeline::tests,
        transparency::tests,
    ])
}
