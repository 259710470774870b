//! Calls, as rows and as a log to read.

use super::sink::Sink;
use super::{Exporter, Origin, named_values};
use clprof_analysis::selection::Selection;
use clprof_format::read::{Event, Kind};
use clprof_format::schema::Argument;
use clprof_text::printable;
use std::io::Write;

const NO_CALLS: &str = "there are no calls; --summary-only, --domains and --calls leave them out";

/// The parameter by which `clSetKernelArg` and its relatives take an argument's value.
const VALUE_PARAMETER: &str = "arg_value";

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

pub struct Rows<'a>(pub Sink<'a>);

impl Exporter for Rows<'_> {
    const IF_EMPTY: &'static str = NO_CALLS;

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

    fn not_cut(selection: &Selection) -> Option<&'static str> {
        not_cut(selection)
    }
}

/// Writes each call as a line: `[PID/TID] SECONDS name(arguments) = result <duration>`.
pub struct Log<'a>(pub &'a mut dyn Write);

impl Exporter for Log<'_> {
    const IF_EMPTY: &'static str = NO_CALLS;

    fn add(&mut self, event: &Event, origin: &Origin) -> anyhow::Result<bool> {
        let Kind::Call(call) = event.kind else { return Ok(false) };
        let result = event.arguments.get(Argument::Result).map(|result| result.text());
        let outcome = match (result.as_deref(), call.error) {
            _ if call.unfinished => "? (unfinished)".to_owned(),
            (Some(result), Some(error)) if result != error => format!("{result} {error}"),
            (result, error) => result.or(error).unwrap_or("ok").to_owned(),
        };
        // A call that was recorded without --call-args gets dots, as its arguments are not known.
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
        Ok(())
    }

    fn not_cut(selection: &Selection) -> Option<&'static str> {
        not_cut(selection)
    }
}

fn not_cut(selection: &Selection) -> Option<&'static str> {
    selection
        .picks_commands()
        .then_some("calls are chosen only by time and range, not by kernel or device")
}

fn arguments(call: &Event) -> Option<String> {
    // The value of a kernel's argument is shown in place of the address that it was read from.
    let pointed_at = call.arguments.get(Argument::KernelArgument);
    named_values(call.arguments.parameters().map(|(name, value)| match pointed_at {
        Some(argument) if name == VALUE_PARAMETER => {
            (name, format!("[{}]", argument.text()).into())
        }
        _ => (name, value.text()),
    }))
}
