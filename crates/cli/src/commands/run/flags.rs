//! The recording options as flags, made from their table.

use clap::{Arg, ArgMatches, Command, ValueHint, value_parser};
use clprof_options::{OPTIONS, Spec};
use std::ffi::OsString;

/// The flags that were given, as they were typed.
pub struct Flags(pub Vec<(&'static Spec, OsString)>);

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
        "" => {
            flag.value_name("off").num_args(0..=1).require_equals(true).default_missing_value("on")
        }
        value => flag.value_name(value).value_hint(if spec.is_path() {
            ValueHint::AnyPath
        } else {
            ValueHint::Other
        }),
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |spec: &'static Spec| Some((spec, matches.get_one::<OsString>(&spec.name())?.clone()));
        Ok(Self(OPTIONS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
