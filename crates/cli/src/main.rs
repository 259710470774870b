//! The `clprof` command.

/// The dynamic linker runs it before Rust's runtime starts.
#[used]
#[unsafe(link_section = ".init_array")]
static SAVE_INHERITED: extern "C" fn() = clprof_os::child::save_inherited;

fn main() -> std::process::ExitCode {
    clprof::main()
}
