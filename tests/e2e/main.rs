//! End-to-end tests; see docs/testing.md. Each module lists its tests in a function `tests`.

mod harness;

mod mock;

fn main() -> std::process::ExitCode {
    harness::main(&[
        // One line for each module.
        mock::tests,
    ])
}
