//! Calls, as rows and as a log to read.

use super::sink::Sink;
use super::{Exporter, Origin, named_values};
use crate::output::Output;
use clprof_format::read::{Event, Kind};
use clprof_format::schema::Argument;
use clprof_text::printable;
use std::io::Write;

const NO_CALLS: &str = "there are no calls; --summary-only, --domains and --calls leave them out";

pub const COLUMNS: [&str; 11] = [
    "command_id",
    "name",
    "start_ns",
    "duration_ns",
    "error",
    "unfinished",
    "arguments",
    "result",
    "tid",
    "pid",
    "process",
];

pub struct Rows(pub Sink);

impl Exporter for Rows {
    const IF_EMPTY: &str = NO_CALLS;

    fn add(&mut self, event: &Event, origin: &Origin) -> anyhow::Result<bool> {
        let Kind::Call(call) = event.kind else { return Ok(false) };
        self.0.row([
            call.command.map(|id| origin.unique(id)).into(),
            event.name.into(),
            event.start_ns.into(),
            event.duration_ns.into(),
            call.error.into(),
            call.unfinished.into(),
            arguments(event).into(),
            event.arguments.get(Argument::Result).map(|result| result.text()).into(),
            call.thread.into(),
            origin.pid.into(),
            origin.index.into(),
        ])?;
        Ok(true)
    }

    fn finish(self) -> anyhow::Result<()> {
        self.0.finish()
    }
}

/// `[PID/TID] SECONDS name(arguments) = result <duration>`
pub struct Log(pub Output);

impl Exporter for Log {
    const IF_EMPTY: &str = NO_CALLS;

    fn add(&mut self, event: &Event, origin: &Origin) -> anyhow::Result<bool> {
        let Kind::Call(call) = event.kind else { return Ok(false) };
        let result = event.arguments.get(Argument::Result).map(|result| result.text());
        let outcome = match (result.as_deref(), call.error) {
            _ if call.unfinished => "? (unfinished)".to_owned(),
            (Some(result), Some(error)) if result != error => format!("{result} {error}"),
            (result, error) => result.or(error).unwrap_or("ok").to_owned(),
        };
        // Without --call-args, the arguments are not known to be none.
        let arguments = arguments(event).or(result.is_none().then(|| "...".to_owned()));
        let text = format!("{}({}) = {outcome}", event.name, arguments.unwrap_or_default());
        writeln!(
            self.0,
            "[{}/{}] {:.6} {} <{}>",
            origin.pid,
            call.thread,
            event.start_ns.saturating_sub(origin.start_ns) as f64 / 1e9,
            printable(&text),
            clprof_text::duration(event.duration_ns)
        )?;
        Ok(true)
    }

    fn finish(self) -> anyhow::Result<()> {
        self.0.finish()
    }
}

fn arguments(call: &Event) -> Option<String> {
    let all = named_values(call, "arg_")?;
    // A kernel's argument says more than the address that it was read from, which comes last.
    let value = call.arguments.iter().find(|argument| argument.name == "value");
    Some(match value.zip(all.rsplit_once("arg_value=")) {
        Some((value, (others, _))) => format!("{others}arg_value=[{}]", value.value.text()),
        None => all,
    })
}
