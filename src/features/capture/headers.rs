//! Follows a source's `#include` directives as a compiler would, and reads the files.

use clprof_capture::Header;
use clprof_capture::includes::{includes, words};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The headers of one source. Indices count within `headers`.
#[derive(Default)]
pub struct Included {
    /// The header that each of the source's own directives names.
    pub includes: BTreeMap<String, usize>,
    pub headers: Vec<Header>,
    pub texts: Vec<Arc<[u8]>>,
}

/// Where a header came from.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    /// It was given to `clCompileProgram` under this name.
    Embedded(String),
    /// The canonical path of a file.
    File(PathBuf),
}

/// Finds all that a source includes, under any condition. A name that leads nowhere is left as it
/// is: its directive is then inactive, or the build fails, or the header is the compiler's own. It
/// gives nothing if only a preprocessor could tell which files are meant.
pub fn find(
    source: &[u8],
    options: &str,
    embedded: &HashMap<String, Arc<[u8]>>,
) -> Option<Included> {
    let mut search = Search {
        folders: folders(options)?,
        embedded,
        known: HashMap::new(),
        beside: Vec::new(),
        found: Included::default(),
    };
    search.found.includes = search.follow(source, Some(Path::new(".")))?;
    // The list grows while it is walked, until no header names a new one.
    let mut next = 0;
    while let Some(text) = search.found.texts.get(next).cloned() {
        let beside = search.beside[next].clone();
        search.found.headers[next].includes = search.follow(&text, beside.as_deref())?;
        next += 1;
    }
    Some(search.found)
}

/// The folders of the `-I` options and then the working one, unless an option includes a file.
fn folders(options: &str) -> Option<Vec<PathBuf>> {
    let (mut folders, mut words) = (Vec::new(), words(options).into_iter());
    while let Some(word) = words.next() {
        match word.strip_prefix("-I") {
            Some("") => folders.extend(words.next()),
            Some(folder) => folders.push(folder),
            None if ["-include", "-imacros", "-isystem", "-iquote"]
                .iter()
                .any(|it| word.starts_with(it)) =>
            {
                return None;
            }
            None => {}
        }
    }
    Some(folders.into_iter().chain(["."]).map(|folder| folder.trim_matches('"').into()).collect())
}

struct Search<'a> {
    folders: Vec<PathBuf>,
    embedded: &'a HashMap<String, Arc<[u8]>>,
    known: HashMap<Place, usize>,
    /// For each header that is a file, the folder in which it was found.
    beside: Vec<Option<PathBuf>>,
    found: Included,
}

impl Search<'_> {
    fn follow(&mut self, text: &[u8], beside: Option<&Path>) -> Option<BTreeMap<String, usize>> {
        let mut found = BTreeMap::new();
        for include in includes(text) {
            let name = include.name?;
            if let Some(index) = self.header(name, beside.filter(|_| include.is_quoted)) {
                found.insert(name.to_owned(), index);
            }
        }
        Some(found)
    }

    fn header(&mut self, name: &str, beside: Option<&Path>) -> Option<usize> {
        let embedded = self.embedded.get(name);
        let folders = beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        let file = folders
            .map(|folder| folder.join(name))
            .find(|path| embedded.is_none() && path.is_file());
        let place = match &file {
            Some(file) => Place::File(file.canonicalize().ok()?),
            None => Place::Embedded(name.to_owned()),
        };
        if let Some(&index) = self.known.get(&place) {
            return Some(index);
        }
        let text = match &file {
            Some(file) => std::fs::read(file).ok()?.into(),
            None => embedded?.clone(),
        };
        let index = self.found.headers.len();
        self.known.insert(place, index);
        self.beside.push(file.and_then(|file| Some(file.parent()?.to_owned())));
        self.found.headers.push(Header { name: name.to_owned(), includes: BTreeMap::new() });
        self.found.texts.push(text);
        Some(index)
    }
}
