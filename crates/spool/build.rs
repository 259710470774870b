//! Hashes every source that decides the layout of records and rings. A layer and a launcher may work
//! together only if their hashes are the same.

use std::hash::Hasher;
use std::path::Path;

/// Records hold the indices of functions and the structs of facts, so those count too.
const FOLDERS: [&str; 3] = ["src", "../api/src", "../format/src/schema"];

fn main() {
    let mut hasher = rustc_hash::FxHasher::default();
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
        hash(Path::new(folder), &mut hasher);
    }
    println!("cargo::rustc-env=LAYOUT_HASH={:016x}", hasher.finish());
}

fn hash(folder: &Path, hasher: &mut impl Hasher) {
    let entries = folder.read_dir().expect("the sources can be listed");
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash(&path, hasher);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            hasher.write(&std::fs::read(path).expect("the sources can be read"));
        }
    }
}
