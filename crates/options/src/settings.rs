//! Reads the options from their sources. Flags override environment variables, which override the
//! file.

use super::{Backend, OPTIONS, Options, Spec, file};
use clprof_text::{printable, suggestion};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// The `CLPROF_` variables that are not options. A name ending in `_` stands for all that begin so.
pub const OTHER_VARIABLES: &[&str] = &[
    CONFIG,
    "CLPROF_SPOOL",
    "CLPROF_LAYER",
    "CLPROF_FORWARD",
    "CLPROF_CACHE_DIR",
    "CLPROF_CLOCK",
    "CLPROF_ENABLED",
    "CLPROF_TEST_",
];

const CONFIG: &str = "CLPROF_CONFIG";

/// Options, with the text that set them and whatever was wrong with it.
#[derive(Debug, Default)]
pub struct Settings {
    /// The values. An option with a bad value keeps the one it had.
    pub options: Options,
    /// Bad values and files, each with its origin.
    pub errors: Vec<String>,
    /// Messages about `CLPROF_` variables that clprof does not know, which may be typing mistakes.
    pub unknown: Vec<String>,
}

impl Settings {
    /// Reads the file `config` or else the one in `CLPROF_CONFIG`, then `variables`, then `flags`.
    pub fn load(
        config: Option<&Path>,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        flags: impl IntoIterator<Item = (&'static Spec, OsString)>,
    ) -> Self {
        let variables: BTreeMap<String, OsString> = variables
            .into_iter()
            .filter(|(_, value)| !value.as_bytes().trim_ascii().is_empty())
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .collect();
        let mut settings = Self::default();
        if let Some(path) = config.or(variables.get(CONFIG).map(Path::new)) {
            settings.read_file(path);
        }
        settings.read_clkp_variables(&variables);
        settings.read_variables(&variables);
        for (spec, value) in flags {
            settings.set(spec, &value, &format!("--{}", spec.name()));
        }
        settings.check_combinations();
        settings
    }

    /// The options that were set, with their text.
    pub fn given(&self) -> impl Iterator<Item = (&'static Spec, &OsStr)> {
        self.options.given()
    }

    fn set(&mut self, spec: &'static Spec, value: &OsStr, origin: &str) {
        let in_home = spec.is_path().then(|| expand_home(value)).flatten();
        if let Err(why) = self.options.set(spec, in_home.as_deref().unwrap_or(value)) {
            let message = format!("bad value '{}' for {origin}: {why}", value.display());
            self.errors.push(printable(&message));
        }
    }

    fn read_file(&mut self, path: &Path) {
        for entry in file::read(path).unwrap_or_else(|error| vec![Err(error)]) {
            match entry {
                Ok(file::Entry { spec, key, value }) => {
                    self.set(spec, value.as_ref(), &format!("{key} in {}", path.display()));
                }
                Err(why) => self.errors.push(printable(&format!("{}: {why}", path.display()))),
            }
        }
    }

    /// Reads the variables of opencl-kernel-profiler, so that scripts written for it keep working.
    fn read_clkp_variables(&mut self, variables: &BTreeMap<String, OsString>) {
        let mut read = |variable: &str, option: &str, convert: fn(&[u8]) -> Vec<u8>| {
            if let (Some(value), Some(spec)) = (variables.get(variable), Spec::named(option)) {
                self.set(spec, &OsString::from_vec(convert(value.as_bytes())), variable);
            }
        };
        read("CLKP_TRACE_DEST", "output", |path| {
            path.split(|&byte| byte == b'%').collect::<Vec<_>>().join(&b"%%"[..])
        });
        read("CLKP_TRACE_MAX_SIZE", "max-size", |size| {
            let is_bare = size.trim_ascii().last().is_some_and(u8::is_ascii_digit);
            [size, if is_bare { b"K" } else { b"" }].concat()
        });
        read("CLKP_KERNEL_DIR", "dump-programs", <[u8]>::to_vec);
    }

    fn read_variables(&mut self, variables: &BTreeMap<String, OsString>) {
        let known: Vec<_> = OPTIONS.iter().map(Spec::variable).collect();
        for (name, value) in variables.iter().filter(|entry| entry.0.starts_with("CLPROF_")) {
            let covers =
                |other: &&str| name == other || other.ends_with('_') && name.starts_with(other);
            if let Some(index) = known.iter().position(|variable| variable == name) {
                self.set(&OPTIONS[index], value, name);
            } else if !OTHER_VARIABLES.iter().any(covers) {
                let hint = suggestion(name, known.iter().map(String::as_str).chain([CONFIG]));
                self.unknown.push(printable(&format!("unknown variable {name}{hint}")));
            }
        }
    }

    fn check_combinations(&mut self) {
        let options = &mut self.options;
        if options.backend == Backend::System && (options.summary_only || options.fail_on_leak) {
            options.unset("summary-only");
            options.unset("fail-on-leak");
            self.errors.push("--summary-only and --fail-on-leak need --backend file".into());
        }
        if options.standby {
            self.errors.extend(options.remove_conflicts_with_standby());
        }
        if options.period.is_some_and(|period| options.duration.is_none_or(|on| on > period)) {
            options.unset("period");
            self.errors.push(
                "--period (CLPROF_PERIOD) needs a --duration (CLPROF_DURATION) no longer than it"
                    .into(),
            );
        }
    }
}

/// The path that `~` or `~/...` stands for. No shell expands those in a file, or after `--flag=`.
fn expand_home(path: &OsStr) -> Option<OsString> {
    let rest = Path::new(path).strip_prefix("~").ok()?;
    Some(std::env::home_dir()?.join(rest).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Domain, Names};
    use std::time::Duration;

    fn load(file: &str, variables: &[(&str, &str)], flags: &[(&str, &str)]) -> Settings {
        let config = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(config.path(), file).unwrap();
        Settings::load(
            Some(config.path()),
            variables.iter().map(|&(name, value)| (name.into(), value.into())),
            flags.iter().map(|&(name, value)| (Spec::named(name).unwrap(), value.into())),
        )
    }

    #[test]
    fn flag_beats_variable_beats_file() {
        let settings = load(
            "\u{feff}delay = '1s'\r\nduration = '1s'\r\nmax_size = 65536\r\ndomains = ['API', 'sync']\r\n",
            &[("CLPROF_DELAY", "2s"), ("CLPROF_DURATION", "2s"), ("CLPROF_MAX_SIZE", "")],
            &[("delay", "3s"), ("names", "CLKP")],
        );
        assert_eq!(settings.errors, [""; 0]);
        let options = settings.options;
        assert_eq!(options.delay, Some(Duration::from_secs(3)));
        assert_eq!(options.duration, Some(Duration::from_secs(2)));
        assert_eq!((options.max_size, options.names), (Some(65536), Names::Clkp));
        assert_eq!(options.domains, [Domain::Api, Domain::Sync]);
    }

    #[test]
    fn mistakes_name_their_origin_and_leave_the_default() {
        let settings =
            load("kernals = 'a'", &[("CLPROF_LEAKS", "maybe"), ("CLPROF_LEKS", "1")], &[]);
        assert!(settings.errors[0].ends_with("did you mean kernels?"), "{:?}", settings.errors);
        assert!(settings.errors[1].starts_with("bad value 'maybe' for CLPROF_LEAKS"));
        assert_eq!(settings.unknown, ["unknown variable CLPROF_LEKS; did you mean CLPROF_LEAKS?"]);
        assert!(!settings.options.leaks);
    }

    #[test]
    fn a_path_may_begin_with_a_tilde() {
        let options = load("dump-programs = '~/x'\nsuppressions = '~x'", &[], &[]).options;
        assert_eq!(options.dump_programs, Some(std::env::home_dir().unwrap().join("x")));
        assert_eq!(options.suppressions, Some("~x".into()));
    }

    #[test]
    fn a_file_may_be_utf16() {
        let config = tempfile::NamedTempFile::new().unwrap();
        let units = "\u{feff}leaks = true\r\n".encode_utf16();
        std::fs::write(config.path(), units.flat_map(u16::to_le_bytes).collect::<Vec<_>>())
            .unwrap();
        assert!(Settings::load(Some(config.path()), [], []).options.leaks);
    }

    #[test]
    fn clkp_variables_are_taken_literally() {
        let variables = [("CLKP_TRACE_DEST", "100%p.trace"), ("CLKP_TRACE_MAX_SIZE", "1024")];
        let options = load("", &variables, &[]).options;
        assert_eq!(options.output.expand(&Default::default()), Path::new("100%p.trace"));
        assert_eq!(options.max_size, Some(1 << 20));
    }
}
