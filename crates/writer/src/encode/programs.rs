//! Writes programs to the trace: their sources, IL, binaries and build options.

use super::Output;
use super::calls::Thread;
use super::spirv::disassemble;
use crate::packets::{On, Packets, Text};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clprof_format::schema::{Argument, Category, program_name};
use clprof_options::{Domain, Options};
use clprof_spool::record::ProgramContent;
use clprof_text::bytes as size;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The largest program that is written. Together with its base64 and its disassembly, a larger one
/// could exceed Perfetto's limit of 256 MiB for a packet.
const LARGEST: usize = 24 << 20;

pub struct Program {
    pub id: u64,
    pub content: ProgramContent,
    pub bytes: Vec<u8>,
    pub dump: Option<Vec<u8>>,
}

impl Program {
    /// Writes the program to the trace, and its disassembly beside its dump. The error says what
    /// could not be written.
    pub fn add(
        &self,
        out: &mut Output,
        thread: &Thread,
        ns: u64,
        options: &Options,
    ) -> Result<(), String> {
        let name = program_name(self.id);
        let is_spirv = matches!(self.content, ProgramContent::Il)
            && clprof_spool::record::is_spirv(&self.bytes);
        let disassembly = is_spirv.then(|| disassemble(&self.bytes)).transpose();
        let text = disassembly.as_ref().ok().and_then(Option::as_deref);
        let mut result = Ok(());
        if let (Some(dump), Some(text)) = (&self.dump, text) {
            let path = Path::new(OsStr::from_bytes(dump)).with_extension("spvasm");
            result = std::fs::write(&path, text)
                .map_err(|e| format!("cannot write {}: {e}", path.display()));
        }
        if out.is_detailed() && options.records(Domain::Programs) {
            if self.bytes.len() > LARGEST {
                let size = size(self.bytes.len() as u64);
                return Err(format!(
                    "{name} ({size}) is too large for the trace; --dump-programs writes it"
                ));
            }
            let key = super::program_key(self.id);
            out.define(key, |packets| self.write(packets, thread, ns, &name, text));
        }
        result.and(disassembly.map(drop).map_err(|why| format!("cannot disassemble {name}: {why}")))
    }

    fn write(
        &self,
        packets: &mut Packets,
        thread: &Thread,
        ns: u64,
        name: &str,
        disassembly: Option<&str>,
    ) {
        let text = match self.content {
            ProgramContent::Source => Some(Argument::String),
            ProgramContent::Options(_) => Some(Argument::Options),
            ProgramContent::Il | ProgramContent::Binary(_) => None,
        };
        let (on, title) = (On::Lasting(&thread.lane.track), self.content.event_name());
        let mut event = packets.instant(on, ns, Category::Program, title.as_str().into());
        event.text(Argument::Program, name);
        if let Some(key) = text {
            event.text(key, Text::Inline(&self.bytes));
        }
        if text.is_none() || self.bytes.contains(&0) || str::from_utf8(&self.bytes).is_err() {
            event.text(Argument::Base64, STANDARD.encode(&self.bytes).as_str());
        }
        if let ProgramContent::Binary(index) = self.content {
            event.number(Argument::Index, index.into());
        }
        if let Some(disassembly) = disassembly {
            event.text(Argument::Disassembly, disassembly);
        }
    }
}
