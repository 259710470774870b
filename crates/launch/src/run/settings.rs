//! The options of a run: reading them, checking them and handing them to the layer.

use anyhow::{Context, Result, ensure};
use clprof_analysis::suppressions::Suppressions;
use clprof_options::{OPTIONS, Options, Settings, Spec};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

/// Reads the file `config`, the environment and `flags`, and fails on any bad value.
pub fn load_settings(
    config: Option<&Path>,
    flags: impl IntoIterator<Item = (&'static Spec, OsString)>,
) -> Result<Settings> {
    let settings = Settings::load(config, std::env::vars_os(), flags);
    settings.unknown.iter().for_each(clprof_terminal::warn);
    ensure!(settings.errors.is_empty(), "{}", settings.errors.join("\nclprof: "));
    Ok(settings)
}

/// Checks, before the program starts, the options that would otherwise fail only after it has run.
pub(crate) fn check(options: &Options) -> Result<()> {
    Suppressions::load(options.suppressions.as_deref())?;
    if let Some(folder) = &options.dump_programs {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot dump programs to {}", folder.display()))?;
    }
    if let Some(groups) = &options.counters {
        clprof_counters::check(groups, options.cupti.as_deref()).map_err(anyhow::Error::msg)?;
    }
    Ok(())
}

/// Removes every variable that sets an option from the environment of `command`.
pub fn remove_option_variables(command: &mut Command) {
    let others = [
        "CLPROF_CONFIG",
        "CLPROF_ENABLED",
        "CLKP_TRACE_DEST",
        "CLKP_TRACE_MAX_SIZE",
        "CLKP_KERNEL_DIR",
    ];
    for variable in OPTIONS.iter().map(Spec::variable).chain(others.map(String::from)) {
        command.env_remove(variable);
    }
}

/// Passes the final options to the layer as environment variables, replacing the inherited ones.
pub(super) fn pass_on(settings: &Settings, command: &mut Command) -> Result<()> {
    remove_option_variables(command);
    // A process that cannot reach this run, such as one on another host, writes a trace of its own.
    // That one gets the default name, so that it does not replace the trace of the run.
    for (spec, value) in settings.given().filter(|(spec, _)| spec.name() != "output") {
        let is_path = spec.is_path() && !value.is_empty();
        command.env(
            spec.variable(),
            if is_path { std::path::absolute(value)?.into() } else { value.to_owned() },
        );
    }
    Ok(())
}
