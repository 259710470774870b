//! The user's source files, and which of them a compiler means by a name.

use crate::Location;
use std::collections::BTreeMap;

/// What NVIDIA's compiler calls a source that does not name itself.
const UNNAMED: &str = "<kernel>";

/// The lines of one file by their numbers. `#line` directives can leave gaps between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Listing {
    /// The file's name, as it is shown.
    pub name: String,
    /// Each line's text, without its end.
    pub lines: BTreeMap<u32, String>,
}

impl Listing {
    /// A file whose lines are counted from 1.
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), lines: (1..).zip(text.lines().map(String::from)).collect() }
    }
}

/// The files of a kernel, the one that holds it first. No two have the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sources(pub Vec<Listing>);

impl Sources {
    /// The user's line that a compiler means. There is none in the driver's own files, such as
    /// those of its builtins. A kernel that came without source keeps the compiler's names.
    pub fn resolve(&self, location: &Location) -> Option<Location> {
        let line = Some(location.line).filter(|&line| line > 0)?;
        if self.0.is_empty() {
            return Some(location.clone());
        }
        let listing = self.named(&location.file).filter(|it| it.lines.contains_key(&line))?;
        Some(Location { file: listing.name.clone(), line })
    }

    /// The file that a compiler means. Compilers put their working folder before a relative name.
    pub fn named(&self, file: &str) -> Option<&Listing> {
        let means = |name: &str| {
            let folder = file.strip_suffix(name.trim_start_matches("./"));
            folder.is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
        };
        let candidates = self.0.iter().filter(|listing| means(&listing.name));
        let longest = candidates.max_by_key(|listing| (listing.name == file, listing.name.len()));
        longest.or_else(|| self.0.first().filter(|_| means(UNNAMED)))
    }

    /// The text of a line that [`resolve`](Self::resolve) gave.
    pub fn text(&self, location: &Location) -> Option<&str> {
        let listing = self.0.iter().find(|listing| listing.name == location.file)?;
        listing.lines.get(&location.line).map(String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_s_name_finds_the_user_s_file() {
        let names = ["main.cl", "a.h", "./inc/a.h"];
        let sources = Sources(names.map(|name| Listing::new(name, "x\ny")).into());
        let file = |file: &str, line| {
            sources.resolve(&Location { file: file.into(), line }).map(|found| found.file)
        };
        assert_eq!(file("<kernel>", 1).unwrap(), "main.cl");
        assert_eq!(file("/home/me/a.h", 2).unwrap(), "a.h");
        assert_eq!(file("/home/me/inc/a.h", 2).unwrap(), "./inc/a.h");
        assert_eq!([file("/driver/data.h", 1), file("a.h", 0), file("a.h", 3)], [None, None, None]);
    }
}
