//! The files that an inspected kernel is built from.

use crate::Build;
use crate::build::home_of_kernel;
use crate::line_marks::{LineMarks, decode};
use clprof_capture::Capture;
use clprof_capture::includes::includes;
use clprof_inspection::{Listing, Sources};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub fn list(capture: &Capture, build: &Build) -> Sources {
    let replaced = build.source.as_ref().map(|source| (&*source.name, &*source.text));
    let mut sources = LineMarks::new(capture, home_of_kernel(capture), replaced, true).sources();
    if let Some(source) = &build.source {
        let folder = Path::new(OsStr::from_bytes(&source.folder));
        add_own_headers(&mut sources, &source.text, folder, Path::new(""), &mut BTreeSet::new());
    }
    sources
}

/// Lists the headers that lie beside a `--source`. They take the place of captured ones of the same
/// name. `text` is that of a file in the folder `within`, which is relative to `root`.
fn add_own_headers(
    sources: &mut Sources,
    text: &[u8],
    root: &Path,
    within: &Path,
    seen: &mut BTreeSet<PathBuf>,
) {
    for name in includes(text).into_iter().filter_map(|include| Some(within.join(include.name?))) {
        let file = root.join(&name).canonicalize().ok();
        let file = file.filter(|file| file.is_file() && seen.insert(file.clone()));
        let Some(text) = file.and_then(|file| std::fs::read(file).ok()) else { continue };
        let listing = Listing::new(&name.to_string_lossy(), &decode(&text));
        sources.0.retain(|known| known.name != listing.name);
        sources.0.push(listing);
        add_own_headers(sources, &text, root, name.parent().unwrap_or(within), seen);
    }
}
