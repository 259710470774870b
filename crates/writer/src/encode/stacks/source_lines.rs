//! The text of the lines that stacks pass through.

use clprof_format::schema::Frame;
use clprof_os::clock;
use rustc_hash::FxHashMap;
use std::fs;
use std::time::{Duration, SystemTime};

/// A larger file is generated code, and a longer line is cut.
const LARGEST_FILE: u64 = 2 << 20;
const LONGEST_LINE: usize = 200;
/// Past this many files, all are forgotten.
const MOST_FILES: usize = 16;

pub struct SourceLines {
    /// When the process began to record.
    began: SystemTime,
    /// By path; none for a file that cannot be read.
    files: FxHashMap<String, Option<SourceFile>>,
}

struct SourceFile {
    modified: SystemTime,
    text: String,
}

impl SourceLines {
    pub fn new(began_ns: u64) -> Self {
        let since = Duration::from_nanos(clock::now_ns().saturating_sub(began_ns));
        Self { began: SystemTime::now() - since, files: FxHashMap::default() }
    }

    /// The text of a frame's line. A file that has changed since its program was built, or since its
    /// script began to record, may have other lines by now, and gives none.
    pub fn of(&mut self, frame: &Frame) -> Option<String> {
        let (path, line) = (frame.file.as_ref().filter(|path| path.starts_with('/'))?, frame.line?);
        if self.files.len() >= MOST_FILES && !self.files.contains_key(path) {
            self.files.clear();
        }
        let file =
            self.files.entry(path.clone()).or_insert_with(|| SourceFile::read(path)).as_ref()?;
        let compiled = match frame.is_python() {
            true => self.began,
            false => fs::metadata(&frame.module).ok()?.modified().ok()?,
        };
        let text = file
            .text
            .lines()
            .nth(line.checked_sub(1)? as usize)
            .filter(|_| file.modified <= compiled)?;
        Some(text.trim_end().chars().take(LONGEST_LINE).collect())
    }
}

impl SourceFile {
    fn read(path: &str) -> Option<Self> {
        // Opening a pipe would block.
        let metadata =
            fs::metadata(path).ok().filter(|it| it.is_file() && it.len() <= LARGEST_FILE)?;
        let bytes = fs::read(path).ok()?;
        let text = clprof_text::decode(&bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
        Some(Self { modified: metadata.modified().ok()?, text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clprof_format::stack::PYTHON_MODULE;

    #[test]
    fn a_file_gives_its_line_however_it_was_saved_unless_it_has_changed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().to_str().map(str::to_owned);
        let frame =
            Frame { module: PYTHON_MODULE.into(), file: path, line: Some(2), ..Frame::default() };
        let text = |bytes: &[u8], modified| {
            fs::write(file.path(), bytes).unwrap();
            file.as_file().set_modified(modified).unwrap();
            SourceLines::new(clock::now_ns()).of(&frame)
        };
        for bytes in
            [&b"a\n b\n"[..], b"\xef\xbb\xbfa\r\n b\r\n", b"\xff\xfea\0\n\0 \0b\0", b"\xe9\n b"]
        {
            assert_eq!(text(bytes, SystemTime::UNIX_EPOCH).as_deref(), Some(" b"));
        }
        assert_eq!(text(b"a\nb\n", SystemTime::now() + Duration::from_secs(60)), None);
    }
}
