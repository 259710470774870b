//! The `clprof` command.

fn main() -> std::process::ExitCode {
    clprof::main()
}
