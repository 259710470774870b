//! Finds and loads CUPTI. It looks at the path that the user gave, or else on the dynamic linker's
//! search path, in CUDA toolkits, and in pip's packages.

use super::api::Api;
use crate::Problem;
use clprof_text::printable;
use libloading::Library;
use std::env::{split_paths, var_os};
use std::error::Error;
use std::path::{Path, PathBuf};

/// The first major version of CUPTI that has the PM sampler.
const OLDEST: i32 = 12;
const FIX: &str = "run 'pip install nvidia-cuda-cupti' (for a CUDA 12 driver, \
    nvidia-cuda-cupti-cu12) or install the CUDA toolkit, and name it with --cupti if it is not found";

/// Loads a library and never closes it, because NVIDIA's libraries leave threads and exit handlers.
pub fn load_permanently(path: &Path) -> Result<&'static Library, String> {
    // SAFETY: loading runs the library's constructors. It is one of NVIDIA's libraries, or the one
    // that the user named as CUPTI, and those are made to be loaded at run time.
    match unsafe { Library::new(path) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(error) => Err(printable(&error.source().unwrap_or(&error).to_string())),
    }
}

/// Loads the newest CUPTI that works with a driver of this major version.
pub fn load(given: Option<&Path>, driver: i32) -> Result<Api, Problem> {
    let mut problem = None;
    for path in candidates(given, driver) {
        let is_bare = path.parent() == Some("".as_ref());
        if !is_bare && !path.is_file() {
            continue;
        }
        match load_permanently(&path).map(Api::new) {
            Ok(Ok(api)) => {
                // CUPTI opens these libraries by name, and its folder may not be on the search
                // path, so they are loaded here by their full path.
                for helper in ["libnvperf_host.so", "libnvperf_target.so"] {
                    let _ = load_permanently(&path.with_file_name(helper));
                }
                return Ok(api);
            }
            Ok(Err(name)) => {
                problem =
                    Some(format!("{} is older than CUPTI 12.6: it lacks {name}", path.display()))
            }
            Err(error) if !is_bare => problem = Some(error),
            Err(_) => {}
        }
    }
    let missing = || match given {
        Some(path) => format!("there is no libcupti at {}", path.display()),
        None => "NVIDIA's CUPTI library was not found".into(),
    };
    Err(format!("{}; {FIX}", printable(&problem.unwrap_or_else(missing))))
}

fn candidates(given: Option<&Path>, driver: i32) -> Vec<PathBuf> {
    let folders = match given {
        Some(file) if !file.is_dir() => return vec![Path::new(".").join(file)],
        Some(folder) => [vec![folder.into()], in_toolkit(folder), in_packages(folder)].concat(),
        // An empty folder gives a bare file name, which the dynamic linker searches for.
        None => [vec![PathBuf::new()], toolkits(), pip()].concat(),
    };
    let versions = (OLDEST..=driver.max(OLDEST)).rev().map(|major| format!("libcupti.so.{major}"));
    let names = versions.chain(["libcupti.so".into()]);
    names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name))).collect()
}

/// One of NVIDIA's programs, on `PATH` or beside the libraries of a toolkit or of pip's packages.
pub fn nvidia_tool(name: &str) -> Option<PathBuf> {
    let beside = [toolkits(), pip()].concat().into_iter().map(|lib| lib.with_file_name("bin"));
    let folders = folders_in("PATH").into_iter().chain(beside);
    folders.map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn in_toolkit(root: &Path) -> Vec<PathBuf> {
    ["extras/CUPTI/lib64", "lib64", "lib"].map(|folder| root.join(folder)).into()
}

fn in_packages(packages: &Path) -> Vec<PathBuf> {
    entries(&packages.join("nvidia"), "cu").map(|package| package.join("lib")).collect()
}

fn entries(folder: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let chosen = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<_> = chosen.map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter()
}

/// The absolute folders in an environment variable. Relative ones are skipped, because they would
/// load code from the program's working directory.
fn folders_in(variable: &str) -> Vec<PathBuf> {
    split_paths(&var_os(variable).unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

fn toolkits() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().flat_map(folders_in);
    let usual = entries("/usr/local".as_ref(), "cuda").chain(["/opt/cuda".into()]);
    named.chain(usual).flat_map(|root| in_toolkit(&root)).collect()
}

fn pip() -> Vec<PathBuf> {
    let programs = std::env::current_exe().ok().and_then(|path| Some(path.parent()?.to_owned()));
    let beside = programs.into_iter().chain(folders_in("PATH"));
    let prefixes = (folders_in("VIRTUAL_ENV").into_iter())
        .chain(beside.filter_map(|bin| Some(bin.parent()?.to_owned())))
        .chain(folders_in("HOME").into_iter().map(|home| home.join(".local")));
    let pythons = prefixes.flat_map(|prefix| entries(&prefix.join("lib"), "python3"));
    let sites =
        pythons.flat_map(|lib| ["site-packages", "dist-packages"].map(|site| lib.join(site)));
    folders_in("PYTHONPATH").into_iter().chain(sites).flat_map(|site| in_packages(&site)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_of_packages_gives_the_newest_version_that_the_driver_runs() {
        let site = tempfile::tempdir().unwrap();
        let files = ["cu13/lib/libcupti.so.13", "cuda_cupti/lib/libcupti.so.12"]
            .map(|file| site.path().join("nvidia").join(file));
        for file in &files {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "not a library").unwrap();
        }
        let first = |driver| candidates(Some(site.path()), driver).into_iter().find(|p| p.exists());
        assert_eq!([first(13), first(12)], files.clone().map(Some));
        let problem = load(Some(&files[0]), 13).err().unwrap();
        assert!(problem.contains("libcupti.so.13: ") && problem.ends_with(FIX), "{problem}");
    }

    #[test]
    fn a_missing_library_gets_the_cause_and_the_fix() {
        let problem = load(Some("/no/cupti".as_ref()), 13).err().unwrap();
        assert!(problem.starts_with("there is no libcupti at /no/cupti; run 'pip install"));
    }
}
