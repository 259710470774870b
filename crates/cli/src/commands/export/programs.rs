//! Programs as the files that `--dump-programs` writes.

use super::{Exporter, Origin};
use crate::output::Output;
use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use clprof_format::read::{Event, Kind};
use clprof_format::schema::{Argument, ProgramContent, ProgramId};
use clprof_terminal as terminal;
use rustc_hash::FxHashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

pub struct Files<'a> {
    root: &'a Path,
    inputs: &'a [PathBuf],
    /// By process.
    folders: FxHashMap<u64, PathBuf>,
    /// By process and program.
    builds: FxHashMap<(u64, ProgramId), u32>,
    written: u64,
}

impl<'a> Files<'a> {
    pub fn new(root: &'a Path, inputs: &'a [PathBuf]) -> Self {
        Self { root, inputs, folders: <_>::default(), builds: <_>::default(), written: 0 }
    }

    /// The first process with a program has the folder itself. Two others may share a pid.
    fn folder(&mut self, origin: &Origin) -> &Path {
        if !self.folders.contains_key(&origin.index) {
            let own = self.root.join(format!("pid-{}", origin.pid));
            let folder = if self.folders.is_empty() {
                self.root.to_owned()
            } else if self.folders.values().any(|taken| *taken == own) {
                self.root.join(format!("pid-{}-{}", origin.pid, origin.index))
            } else {
                own
            };
            self.folders.insert(origin.index, folder);
        }
        &self.folders[&origin.index]
    }

    fn write(&mut self, origin: &Origin, name: &str, contents: &[u8]) -> anyhow::Result<()> {
        let folder = self.folder(origin);
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let mut file = Output::create(Some(&folder.join(name)), self.inputs)?;
        file.write_all(contents)?;
        self.written += 1;
        file.finish()
    }
}

impl Exporter for Files<'_> {
    const IF_EMPTY: &'static str = "there are no programs; --domains may leave them out";

    fn add(&mut self, event: &Event, origin: &Origin) -> anyhow::Result<bool> {
        let Kind::Program { program, content } = event.kind else { return Ok(false) };
        let bytes = |argument| event.arguments.get(argument).and_then(|value| value.bytes());
        let contents = match bytes(Argument::Base64) {
            Some(text) => BASE64_STANDARD.decode(text).context("a program is damaged")?,
            None => bytes(Argument::String).or(bytes(Argument::Options)).unwrap_or(&[]).to_vec(),
        };
        let builds = self.builds.entry((origin.index, program)).or_default();
        *builds += u32::from(matches!(content, ProgramContent::Options(_)));
        let ending = content.file_suffix(&contents, *builds);
        self.write(origin, &format!("{program}{ending}"), &contents)?;
        if let Some(disassembly) = bytes(Argument::Disassembly) {
            self.write(origin, &format!("{program}.spvasm"), disassembly)?;
        }
        Ok(true)
    }

    fn finish(self) -> anyhow::Result<()> {
        if self.written > 0 {
            let files = clprof_text::counted(self.written, "file");
            terminal::say(format_args!("wrote {files} into {}", self.root.display()));
        }
        Ok(())
    }
}
