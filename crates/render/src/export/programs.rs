//! Programs as the files that `--dump-programs` writes.

use super::{Exporter, Origin, StoreFile};
use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use clprof_analysis::selection::Selection;
use clprof_format::read::{Event, Kind};
use clprof_format::schema::{Argument, ProgramContent, ProgramId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::PathBuf;

pub struct Files<'a> {
    store: StoreFile<'a>,
    /// The folder of each process that has a program, by its index.
    folders: FxHashMap<u64, PathBuf>,
    /// The pids that a folder is named after.
    pids: FxHashSet<u32>,
    /// How often each program has been built, by process and program.
    builds: FxHashMap<(u64, ProgramId), u32>,
}

impl<'a> Files<'a> {
    pub fn new(store: StoreFile<'a>) -> Self {
        Self { store, folders: <_>::default(), pids: <_>::default(), builds: <_>::default() }
    }

    fn write(&mut self, origin: &Origin, name: &str, contents: &[u8]) -> anyhow::Result<()> {
        let is_first = self.folders.is_empty();
        let folder = self.folders.entry(origin.index).or_insert_with(|| {
            if is_first {
                PathBuf::new()
            } else if self.pids.insert(origin.pid) {
                format!("pid-{}", origin.pid).into()
            } else {
                // Processes of different hosts or runs may have the same pid.
                format!("pid-{}-{}", origin.pid, origin.index).into()
            }
        });
        (self.store)(&folder.join(name), contents)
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
        let suffix = content.file_suffix(&contents, *builds);
        self.write(origin, &format!("{program}{suffix}"), &contents)?;
        if let Some(disassembly) = bytes(Argument::Disassembly) {
            self.write(origin, &format!("{program}.spvasm"), disassembly)?;
        }
        Ok(true)
    }

    fn finish(self) -> anyhow::Result<()> {
        Ok(())
    }

    fn not_cut(selection: &Selection) -> Option<&'static str> {
        (!selection.is_all())
            .then_some("all programs are written, whatever part of the run is chosen")
    }
}
