//! Checks the declarations of [`api`](super::api) against the headers in NVIDIA's wheels.

use super::api::{self, Declaration};
use super::kernel;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The headers, and the checks that [`assertions`] uses.
const PRELUDE: &str = r#"
#include <cupti_callbacks.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>
#include <cupti_version.h>
#include <cstddef>
#if __has_include(<cupti_range_profiler.h>)
#include <cupti_range_profiler.h>
#endif

#define FIELD(block, field, offset, size) \
    static_assert(offsetof(block, field) == offset && sizeof(block::field) == size, #block "::" #field);
template <typename Block> constexpr bool takes(CUptiResult (*)(Block *)) { return true; }
"#;

/// C++ that compiles only if the header has the block as it is declared here.
fn assertions(declaration: &Declaration, is_oldest: bool) -> String {
    let Declaration { function, block, fields } = declaration;
    let mut code = format!("static_assert(takes<{block}>({function}));\n");
    for api::Field { name, offset, size, since, .. } in *fields {
        let check = format!("FIELD({block}, {name}, {offset}, {size})");
        writeln!(code, "#if CUPTI_API_VERSION >= {since}\n{check}\n#endif").unwrap();
    }
    // CUPTI accepts the sizes of its earlier versions, but no size that it does not know yet.
    let (version, relation) =
        if is_oldest { (api::OLDEST_VERSION, "==") } else { (u32::MAX, "<=") };
    let size = declaration.size(version);
    let suffix = if function.starts_with("cuptiPCSampling") { "Size" } else { "_STRUCT_SIZE" };
    code + &format!("static_assert({size} {relation} {block}{suffix});\n")
}

fn include_folders(line: &str) -> Vec<PathBuf> {
    let home = || Path::new(&env::var_os("HOME").unwrap_or_default()).join(".cache");
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    let packages = fs::read_dir(cache.join("clprof-tests/cupti").join(line).join("nvidia"));
    let packages = packages.expect("'tools/install_dependencies test' installs NVIDIA's wheels");
    packages
        .map(|package| package.unwrap().path().join("include"))
        .filter(|folder| folder.is_dir())
        .collect()
}

fn check(line: &str) {
    let is_oldest = line == "oldest";
    let mut code = PRELUDE.to_owned();
    code.extend(api::DECLARATIONS.iter().map(|declaration| assertions(declaration, is_oldest)));
    // The range profiler came with an update of the oldest version.
    let is_there = |it: &&Declaration| !is_oldest || !it.function.starts_with("cuptiRangeProfiler");
    let of_kernels = kernel::api::DECLARATIONS.iter().filter(is_there);
    code.extend(of_kernels.map(|declaration| assertions(declaration, is_oldest)));
    code += &kernel::api::layout_assertions();
    let constants = [
        ("CUPTI_PROFILER_TYPE_PM_SAMPLING", api::PROFILER_PM_SAMPLING),
        ("CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL", api::TRIGGER_BY_TIME),
        ("CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL", api::DECODED_IMAGE_FULL),
        ("CUPTI_ERROR_OUT_OF_MEMORY", api::OUT_OF_MEMORY),
    ];
    let version = is_oldest.then_some(("CUPTI_API_VERSION", api::OLDEST_VERSION));
    for (name, value) in constants.into_iter().chain(version) {
        writeln!(code, "static_assert({name} == {value});").unwrap();
    }
    let source = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    fs::write(&source, code).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-fsyntax-only"]).arg(source.path());
    for folder in include_folders(line) {
        compiler.arg("-I").arg(folder);
    }
    let output = compiler.output().expect("a C++ compiler is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "it needs NVIDIA's wheels; 'make test' installs them and runs it"]
fn the_blocks_are_those_of_the_oldest_headers() {
    check("oldest");
}

#[test]
#[ignore = "it needs NVIDIA's wheels; 'make test' installs them and runs it"]
fn the_blocks_are_those_of_the_newest_headers() {
    check("newest");
}
