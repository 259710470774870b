//! The recording options as flags, made from their table.

use clap::{Arg, ArgMatches, Command, ValueHint, value_parser};
use clprof_options::{OPTIONS, Spec};
use std::ffi::OsString;

/// The flags that were given, as they were typed.
pub struct Flags<const AT_ATTACH: bool = false>(pub Vec<(&'static Spec, OsString)>);

/// The same flags, with a help that lists only those that can be chosen at attach time. The others are
/// still parsed, so that their error can say where they belong.
pub type AttachFlags = Flags<true>;

fn flag(spec: &'static Spec) -> Arg {
    let default = if spec.default.is_empty() {
        String::new()
    } else {
        format!(" [default: {}]", spec.default)
    };
    let flag = Arg::new(spec.name())
        .long(spec.name())
        .short(match spec.name().as_str() {
            "output" => Some('o'),
            "quiet" => Some('q'),
            _ => None,
        })
        .help(format!("{}{default}", spec.help()))
        .help_heading(spec.section)
        .value_parser(value_parser!(OsString))
        .overrides_with(spec.name());
    match spec.value {
        // `--leaks=off` turns off what a variable or the file has turned on.
        value @ ("" | "[=N]") => flag
            .value_name(if value.is_empty() { "off" } else { "N" })
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("on"),
        value => flag.value_name(value).value_hint(if spec.is_path() {
            ValueHint::AnyPath
        } else {
            ValueHint::Other
        }),
    }
}

impl<const AT_ATTACH: bool> clap::Args for Flags<AT_ATTACH> {
    fn augment_args(command: Command) -> Command {
        let is_hidden = |spec: &Spec| AT_ATTACH && !spec.is_chosen_at_attach();
        command.args(OPTIONS.iter().map(|spec| flag(spec).hide(is_hidden(spec))))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const AT_ATTACH: bool> clap::FromArgMatches for Flags<AT_ATTACH> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |spec: &'static Spec| Some((spec, matches.get_one::<OsString>(&spec.name())?.clone()));
        Ok(Self(OPTIONS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
