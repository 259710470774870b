//! The `clprof` command.

/// The dynamic linker runs it before Rust's runtime starts.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_START: extern "C" fn() = clprof_os::child::note_start;

fn main() -> std::process::ExitCode {
    clprof::main()
}
