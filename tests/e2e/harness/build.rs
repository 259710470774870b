//! Finds or builds what the tests run: the products, the mock driver and C programs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, time::SystemTime};

/// A path from the root of the repository.
pub fn repository(path: &str) -> PathBuf {
    let package = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&package).parent().unwrap().join(path)
}

/// Cargo's folder for the profile of this executable, such as `target/debug`.
fn profile_folder() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().into()
}

/// A folder for the tests' files that is kept from one run to the next.
pub(super) fn folder(name: &str) -> PathBuf {
    profile_folder().join("e2e").join(name)
}

/// The layer.
pub fn layer_path() -> PathBuf {
    profile_folder().join("libcl_profiler_layer.so")
}

/// The `clprof` command.
pub fn clprof_path() -> PathBuf {
    profile_folder().join("clprof")
}

#[track_caller]
fn run_or_fail(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&output.stderr));
}

/// Builds the layer and `clprof`, which cargo does not do for another package's tests.
pub(super) fn products() {
    let folder = profile_folder();
    let profile = folder.file_name().unwrap().to_str().unwrap().replace("debug", "dev");
    // This is the selection of `cargo test --workspace`, so the two share their features and work.
    cargo_build(&["--profile", &profile, "--workspace", "--lib", "--bins", "--tests"]);
}

/// The layer with the system backend as its default. Its first build takes minutes, so that is left
/// to `make test`, and this only brings it up to date.
pub fn system_layer_path() -> PathBuf {
    let path = profile_folder().with_file_name("system").join("libcl_profiler_layer.so");
    if !path.exists() {
        super::missing("the layer with the system backend");
    }
    cargo_build(&[
        "--profile",
        "system",
        "--package",
        "cl-profiler-layer",
        "--features",
        "system-default",
    ]);
    path
}

/// Runs `cargo build`. If the tests were started without cargo, it does nothing, and they use the
/// products as they are.
fn cargo_build(arguments: &[&str]) {
    let Some(cargo) = env::var_os("CARGO") else { return };
    let mut command = Command::new(cargo);
    command.current_dir(repository("")).args(["build", "--quiet"]).args(arguments);
    command.arg("--target-dir").arg(profile_folder().parent().unwrap());
    // Cargo sets these for the tests, and build scripts that watch them would run again.
    for (name, _) in env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    run_or_fail(&mut command);
}

/// Keeps other threads and processes from building `output` at the same time.
fn lock(output: &Path) -> File {
    fs::create_dir_all(output.parent().unwrap()).unwrap();
    let file = File::create(format!("{}.lock", output.display())).unwrap();
    file.lock().unwrap();
    file
}

/// The folder with the mock driver and its `.icd` file.
pub(super) fn mock() -> PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    let build = || {
        let out = folder("mock-icd");
        let _lock = lock(&out);
        run_or_fail(
            Command::new("make")
                .arg("-C")
                .arg(repository("tests/mock-icd"))
                .arg(format!("OUT={}", out.display())),
        );
        out
    };
    BUILT.get_or_init(build).clone()
}

/// Whether `output` is newer than every file in its compiler's list of dependencies.
fn is_fresh(output: &Path, dependencies: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let (Some(built), Ok(rule)) = (modified(output), fs::read_to_string(dependencies)) else {
        return false;
    };
    let mut sources = rule.split_whitespace().skip(1).filter(|word| *word != "\\");
    sources.all(|source| {
        modified(Path::new(source)).is_some_and(|changed: SystemTime| changed <= built)
    })
}

/// Compiles a C or C++ file of the repository into `name`, unless that is up to date. `flags`
/// come last, so they can name libraries; each set of flags needs a name of its own.
pub fn compile(source: &str, name: &str, flags: &[&str]) -> PathBuf {
    let output = folder("programs").join(name);
    let dependencies = PathBuf::from(format!("{}.d", output.display()));
    let _lock = lock(&output);
    if !is_fresh(&output, &dependencies) {
        let mut command = Command::new(if source.ends_with(".c") { "cc" } else { "c++" });
        command
            .args(["-O1", "-g", "-Wall", "-Werror", "-pthread", "-MMD", "-MF"])
            .arg(&dependencies);
        command.arg("-I").arg(repository("include")).arg("-I").arg(repository("tests/programs"));
        run_or_fail(command.arg(repository(source)).arg("-o").arg(&output).args(flags));
    }
    output
}

/// The executable of `tests/programs/NAME.c`.
pub fn program_path(name: &str) -> PathBuf {
    compile(
        &format!("tests/programs/{name}.c"),
        name,
        &["-Wl,--as-needed", "-lOpenCL", "-ldl", "-lm"],
    )
}

/// The shared library of `tests/programs/NAME.c`.
pub fn library(name: &str) -> PathBuf {
    compile(
        &format!("tests/programs/{name}.c"),
        &format!("{name}.so"),
        &["-shared", "-fPIC", "-ldl"],
    )
}
