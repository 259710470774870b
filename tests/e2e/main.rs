//! End-to-end tests; see docs/testing.md. Each module lists its tests in a function `tests`.

mod checks;
mod harness;

mod applications;
mod clocks;
mod endings;
mod extensions;
mod loaders;
mod mock;
mod output;
mod processes;
mod recipes;
mod scale;
mod timeline;
mod transparency;

fn main() -> std::process::ExitCode {
    harness::main(&[
        // One line for each module.
        applications::tests,
        clocks::tests,
        endings::tests,
        extensions::tests,
        loaders::tests,
        mock::tests,
        output::tests,
        processes::tests,
        recipes::tests,
        scale::tests,
        timeline::tests,
        transparency::tests,
    ])
}
