//! Where a command's result goes: standard output, or a file that is replaced only on success.

#![forbid(unsafe_code)]

use anyhow::{Context, bail, ensure};
use clprof_analysis::input::first_process;
use clprof_terminal::Style;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// A buffered file or standard output. A file is written under a temporary name and renamed in
/// [`Output::finish`], so a command that fails leaves the old file as it was.
pub struct Output {
    writer: BufWriter<File>,
    name: String,
    draft: Option<Draft>,
}

/// A temporary file that takes the place of `destination` when the output is finished.
struct Draft {
    temporary: TempPath,
    destination: PathBuf,
}

impl Output {
    /// Opens `path`, or standard output for none or `-`. It refuses to overwrite a trace, or any of
    /// `inputs` under whatever name.
    pub fn create(path: Option<&Path>, inputs: &[PathBuf]) -> anyhow::Result<Self> {
        Self::create_unless(path, inputs, is_trace)
    }

    /// Like [`create`](Self::create), for a trace that is made from the traces `inputs`, and so may
    /// replace an older one.
    ///
    /// It still refuses a trace that looks like a forgotten input. The shell expands `-o
    /// r*.pftrace` so that the first input becomes the output. Such a file is named like the
    /// inputs, but was not made from any of them.
    pub fn create_trace(path: &Path, inputs: &[PathBuf]) -> anyhow::Result<Self> {
        let without_digits = |path: &Path| path.to_string_lossy().replace(char::is_numeric, "");
        let process = |path: &Path| first_process(path).ok();
        Self::create_unless(Some(path), inputs, |path| {
            inputs.iter().any(|input| without_digits(input) == without_digits(path))
                && is_trace(path)
                && !inputs.iter().map(|input| process(input)).any(|input| input == process(path))
        })
    }

    fn create_unless(
        path: Option<&Path>,
        inputs: &[PathBuf],
        is_precious_trace: impl Fn(&Path) -> bool,
    ) -> anyhow::Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
            refuse_input(&stdout.metadata()?, inputs)?;
            return Ok(Self::new(stdout, "standard output".into(), None));
        };
        let existing = path.metadata().ok();
        if let Some(existing) = &existing {
            refuse_input(existing, inputs)?;
        }
        let name = path.display().to_string();
        ensure!(
            !is_precious_trace(path),
            "the output would overwrite the trace {name}; -o takes the name of the output, so give \
             another or remove that file"
        );
        let (file, draft) = open(path, existing).with_context(|| format!("cannot write {name}"))?;
        Ok(Self::new(file, name, draft))
    }

    fn new(file: File, name: String, draft: Option<Draft>) -> Self {
        Self { writer: BufWriter::with_capacity(64 << 10, file), name, draft }
    }

    /// The style for this output, which has colour if it is a terminal that wants it.
    pub fn style(&self) -> Style {
        Style::of(self.writer.get_ref())
    }

    /// Whether what is written to stderr lands in the same place.
    pub fn is_stderr(&self) -> bool {
        let stderr =
            io::stderr().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
        matches!((stderr, self.writer.get_ref().metadata()), (Ok(a), Ok(b)) if same_file(&a, &b))
    }

    /// Writes the rest out and puts the file in its place.
    pub fn finish(mut self) -> anyhow::Result<()> {
        self.flush()?;
        if let Some(Draft { temporary, destination }) = self.draft {
            let moved = temporary.persist(destination).map_err(|failure| failure.error);
            moved.with_context(|| format!("cannot write {}", self.name))?;
        }
        Ok(())
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.named(error))
    }
}

/// Whether `path` is an ordinary file that holds a trace of clprof.
pub fn is_trace(path: &Path) -> bool {
    first_process(path).is_ok_and(|process| process.format > 0)
}

fn open(path: &Path, existing: Option<Metadata>) -> io::Result<(File, Option<Draft>)> {
    // A pipe, a device or a link such as /dev/stdout must be written through, not replaced.
    if path.symlink_metadata().is_ok_and(|entry| !entry.is_file()) {
        return Ok((File::create(path)?, None));
    }
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    let permissions = existing.map_or(Permissions::from_mode(0o666), |file| file.permissions());
    match tempfile::Builder::new().prefix(".clprof-").permissions(permissions).tempfile_in(folder) {
        Ok(temporary) => {
            let (file, temporary) = temporary.into_parts();
            Ok((file, Some(Draft { temporary, destination: path.to_owned() })))
        }
        // The file may be writable even though its folder is not. If it is not, this gives the
        // clearer error.
        Err(_) => Ok((File::create(path)?, None)),
    }
}

fn same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

fn refuse_input(output: &Metadata, inputs: &[PathBuf]) -> anyhow::Result<()> {
    let is_output = |input: Metadata| same_file(&input, output);
    match inputs.iter().find(|input| output.is_file() && input.metadata().is_ok_and(is_output)) {
        Some(input) => bail!("the output would overwrite the input {}", input.display()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn an_input_is_refused_under_any_name() {
        let folder = tempfile::tempdir().unwrap();
        let [input, hard, soft] = ["input", "hard", "soft"].map(|name| folder.path().join(name));
        fs::write(&input, "trace").unwrap();
        fs::hard_link(&input, &hard).unwrap();
        std::os::unix::fs::symlink(&input, &soft).unwrap();
        for output in [&input, &hard, &soft] {
            assert!(Output::create(Some(output), std::slice::from_ref(&input)).is_err());
        }
        assert_eq!(fs::read(&input).unwrap(), b"trace");
    }

    #[test]
    fn a_file_is_replaced_only_when_finished() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "old").unwrap();
        for (finish, wanted) in [(false, "old"), (true, "new")] {
            let mut output = Output::create(Some(&path), &[]).unwrap();
            output.write_all(b"new").unwrap();
            if finish {
                output.finish().unwrap()
            } else {
                drop(output)
            }
            assert_eq!(fs::read_to_string(&path).unwrap(), wanted);
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        }
    }
}
