//! Builds the libraries that are embedded in `clprof`, because `cargo install` copies only
//! executables.
//!
//! Stable Cargo cannot depend on a shared library, so this runs Cargo again, in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rustc-check-cfg=cfg(embedded_layer)");
    embed("FORWARDER", "clprof-forward", "libclprof_forward", "forward", &[]);
    // Other builds use the layer beside the executable, and so do not compile it twice.
    if variable("PROFILE") == "release" {
        // The layer has a feature of the same name for each of this crate's.
        let features = format!("--features={}", variable("CARGO_CFG_FEATURE"));
        embed("LAYER", "cl-profiler-layer", "libcl_profiler_layer", "release", &[&features]);
        println!("cargo::rustc-cfg=embedded_layer");
    }
}

/// Builds a library, and puts its path in the compile-time variable `EMBEDDED_{name}`.
fn embed(name: &str, package: &str, library: &str, profile: &str, flags: &[&str]) {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    // OUT_DIR changes with the features and with the path of the source. Building in a folder
    // beside Cargo's `build` folder lets those builds share their work.
    let builds = out.ancestors().take(4).find(|folder| folder.ends_with("build"));
    let folder = builds.map_or(out.join("nested"), |builds| builds.with_file_name("nested"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .current_dir(&workspace)
        .args(["build", "--package", package, "--profile", profile, "--target", &target])
        .args(flags)
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .stdout(std::io::stderr());
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        let triple = target.to_uppercase().replace(['-', '.'], "_");
        cargo.env(format!("CARGO_TARGET_{triple}_LINKER"), linker);
    }
    assert!(cargo.status().expect("cargo runs").success(), "cannot build {package}");

    let built = folder.join(target).join(profile).join(library);
    fs::copy(built.with_extension("so"), out.join(library)).expect("the library was built");
    println!("cargo::rustc-env=EMBEDDED_{name}={}", out.join(library).display());
    // Cargo lists the sources as a Make rule, with spaces escaped.
    let rule = fs::read_to_string(built.with_extension("d")).expect("cargo lists the sources");
    for source in rule.replace("\\ ", "\0").split_whitespace().skip(1) {
        let source = workspace.join(source.replace('\0', " "));
        if !source.starts_with(&folder) {
            println!("cargo::rerun-if-changed={}", source.display());
        }
    }
    for manifest in ["Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", workspace.join(manifest).display());
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
