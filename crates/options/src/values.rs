//! Parsers of option values. They are lenient about case, spaces and spelling of units.

use super::Domain;
use clprof_api::Function;
use clprof_text::suggestion;
use regex_lite::Regex;
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;
use wildmatch::WildMatch;

type Parsed<T> = Result<T, String>;

/// The smallest `--max-size`, which leaves room for a process's header and a useful number of
/// events.
const SMALLEST_MAX_SIZE: u64 = 16 << 10;

pub(crate) fn text<T>(parse: impl Fn(&str) -> Parsed<T>) -> impl Fn(&OsStr) -> Parsed<T> {
    move |value| parse(value.to_str().ok_or("it is not UTF-8")?.trim())
}

pub(crate) fn optional<T>(parse: fn(&str) -> Parsed<T>) -> impl Fn(&OsStr) -> Parsed<Option<T>> {
    text(move |value| if value.is_empty() { Ok(None) } else { parse(value).map(Some) })
}

pub(crate) fn keyword<T: Copy>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl Fn(&OsStr) -> Parsed<T> {
    text(move |word| {
        let names = || all.iter().map(|&choice| name(choice));
        let found = all.iter().find(|&&choice| name(choice).eq_ignore_ascii_case(word));
        found.copied().ok_or_else(|| {
            let choices = names().collect::<Vec<_>>().join(", ");
            format!("'{word}' is not one of {choices}{}", suggestion(word, names()))
        })
    })
}

/// A switch, in any of the ways that people write one.
pub fn switch(value: &OsStr) -> Parsed<bool> {
    match value.to_string_lossy().trim().to_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Ok(true),
        "" | "0" | "false" | "off" | "no" => Ok(false),
        _ => Err("expected 1, true or on, or 0, false or off".into()),
    }
}

/// A number of kernels, or a switch that stands for the usual number.
pub(crate) fn kernels_to_inspect(value: &str) -> Parsed<Option<usize>> {
    const USUAL: usize = 3;
    let count =
        value.parse().or_else(|_| switch(value.as_ref()).map(|on| if on { USUAL } else { 0 }));
    let count = count.map_err(|_| "expected a number of kernels, or on or off")?;
    Ok(Some(count).filter(|&count| count > 0))
}

pub(crate) fn path(value: &OsStr) -> Parsed<Option<PathBuf>> {
    Ok((!value.is_empty()).then(|| value.into()))
}

fn words(list: &str) -> Parsed<Vec<&str>> {
    let apart = |c: char| c == ',' || c.is_whitespace();
    let words: Vec<_> = list.split(apart).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { Err("the list is empty".into()) } else { Ok(words) }
}

pub(crate) fn groups(list: &str) -> Parsed<Vec<Vec<String>>> {
    let group = |names| Ok(words(names)?.into_iter().map(str::to_owned).collect());
    list.trim_end_matches(';').split(';').map(group).collect()
}

pub(crate) fn domains(list: &str) -> Parsed<Vec<Domain>> {
    let words = words(list)?;
    let is_all = |word: &&str| word.eq_ignore_ascii_case("all");
    let domain = keyword(Domain::ALL, Domain::name);
    let named = words.iter().filter(|word| !is_all(word)).map(|word| domain(word.as_ref()));
    let named = named.collect::<Parsed<_>>()?;
    Ok(if words.iter().any(is_all) { Domain::ALL.to_vec() } else { named })
}

pub(crate) fn functions(list: &str) -> Parsed<Vec<Function>> {
    let mut functions = Vec::new();
    for word in words(list)? {
        let (glob, before) = (WildMatch::new_case_insensitive(word), functions.len());
        functions.extend(Function::all().filter(|function| glob.matches(function.name())));
        if functions.len() == before {
            let hint = suggestion(word, Function::all().map(Function::name));
            return Err(format!("no OpenCL function matches '{word}'{hint}"));
        }
    }
    Ok(functions)
}

pub(crate) fn regex(pattern: &str) -> Parsed<Regex> {
    Regex::new(pattern).map_err(|error| format!("it is not a regular expression: {error}"))
}

/// A duration such as `250ms`, `1.5 s` or `1h 30m`.
pub fn duration(value: &str) -> Parsed<Duration> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);
    match humantime::parse_duration(&value.to_lowercase().replace(['µ', 'μ'], "u")) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("it is longer than a hundred years".into()),
        Err(_) => Err("expected a duration with a unit, such as 250ms, 2s or 5min".into()),
    }
}

pub(crate) fn interval(value: &str) -> Parsed<Duration> {
    Some(duration(value)?).filter(|time| !time.is_zero()).ok_or("it must be above zero".into())
}

/// A size such as `4096`, `64M` or `1.5 GiB`. Every unit is a power of 1024.
pub fn size(value: &str) -> Parsed<u64> {
    let value = value.to_lowercase();
    let (number, unit) = value.split_at(value.find(char::is_alphabetic).unwrap_or(value.len()));
    let prefix = unit.strip_suffix("ib").or(unit.strip_suffix(['b', 'i'])).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => {
            Ok((number * 1024f64.powi(power as i32)) as u64)
        }
        _ => Err("expected a size such as 500K, 64M or 2GiB".into()),
    }
}

pub(crate) fn max_size(value: &str) -> Parsed<u64> {
    let bytes = Some(size(value)?).filter(|&bytes| bytes >= SMALLEST_MAX_SIZE);
    bytes.ok_or_else(|| format!("it must be at least {}K", SMALLEST_MAX_SIZE >> 10))
}

pub(crate) fn signal(value: &str) -> Parsed<i32> {
    const NAMED: [(&str, i32); 7] = [
        ("HUP", libc::SIGHUP),
        ("QUIT", libc::SIGQUIT),
        ("USR1", libc::SIGUSR1),
        ("USR2", libc::SIGUSR2),
        ("URG", libc::SIGURG),
        ("PROF", libc::SIGPROF),
        ("WINCH", libc::SIGWINCH),
    ];
    let value = value.to_uppercase();
    let name = value.trim_start_matches("SIG");
    let real_time = libc::SIGRTMIN()..=libc::SIGRTMAX();
    let number = match name.strip_prefix("RTMIN") {
        Some("") => Some(*real_time.start()),
        Some(offset) => offset.parse::<u8>().ok().map(|n| real_time.start() + i32::from(n)),
        None => NAMED.iter().find(|known| known.0 == name).map(|k| k.1).or(name.parse().ok()),
    };
    let usable = |n: &i32| real_time.contains(n) || NAMED.iter().any(|known| known.1 == *n);
    number
        .filter(usable)
        .ok_or("expected USR1, USR2, HUP, QUIT, URG, PROF, WINCH or RTMIN+N".into())
}

/// Which launches are timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    /// Time as many launches as is possible at a cost of about 1%.
    Auto,
    /// Time each launch with a chance of one in this many.
    OneIn(u32),
}

impl Sample {
    pub(crate) fn parse(value: &str) -> Parsed<Self> {
        match value.parse() {
            Ok(n @ 1..) => Ok(Self::OneIn(n)),
            _ if value.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            _ => Err("expected auto, or a whole number from 1".into()),
        }
    }
}

/// A set of dispatch numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatches(Vec<RangeInclusive<u64>>);

impl Dispatches {
    pub(crate) fn parse(list: &str) -> Parsed<Self> {
        let bare = list.replace(['[', ']'], " ");
        let joined = bare.split('-').map(str::trim).collect::<Vec<_>>().join("-");
        let range = |word: &str| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            let last = if last.is_empty() { Ok(u64::MAX) } else { last.parse() };
            match (first.parse(), last) {
                (Ok(0), _) => Err("dispatches are counted from 1".to_owned()),
                (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
                _ => Err(format!("'{word}' is not a number or a rising range, as in 4,7-9,20-")),
            }
        };
        words(&joined)?.into_iter().map(range).collect::<Parsed<_>>().map(Self)
    }

    /// Whether this dispatch is in the set.
    pub fn contains(&self, dispatch: u64) -> bool {
        self.0.iter().any(|range| range.contains(&dispatch))
    }
}

/// The trace's path, with its `%` fields.
#[derive(Clone, Debug)]
pub struct OutputPattern(OsString);

/// What fills the fields of an [`OutputPattern`].
#[derive(Debug, Default)]
pub struct OutputName<'a> {
    /// `%n`
    pub program: &'a str,
    /// `%p`
    pub pid: u32,
    /// `%h`
    pub host: &'a str,
    /// `%r`, which is 0 outside MPI.
    pub rank: Option<u32>,
}

impl OutputPattern {
    pub(crate) fn parse(value: &OsStr) -> Parsed<Self> {
        let pattern = Self(value.to_owned());
        pattern.fill(&OutputName::default()).map(|_| pattern)
    }

    /// The path for this process.
    pub fn expand(&self, name: &OutputName) -> PathBuf {
        self.fill(name).unwrap_or_else(|_| self.0.clone().into())
    }

    fn fill(&self, name: &OutputName) -> Parsed<PathBuf> {
        let (mut path, mut rest) = (Vec::new(), self.0.as_bytes());
        while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
            path.extend(&rest[..percent]);
            let (field, length) = match &rest[percent + 1..] {
                [b'n', ..] => (name.program.to_owned(), 1),
                [b'p', ..] => (name.pid.to_string(), 1),
                [b'h', ..] => (name.host.to_owned(), 1),
                [b'r', ..] => (name.rank.unwrap_or(0).to_string(), 1),
                [b'%', ..] => ("%".to_owned(), 1),
                [b'q', b'{', tail @ ..] => {
                    let end =
                        tail.iter().position(|&byte| byte == b'}').ok_or("%q{ lacks its }")?;
                    let value = std::env::var_os(OsStr::from_bytes(&tail[..end]));
                    (value.unwrap_or_default().to_string_lossy().into_owned(), end + 3)
                }
                _ => return Err("a % must begin %n, %p, %h, %r, %q{VAR} or %%".into()),
            };
            // The program controls a field's text, so the text must not be able to change the
            // folder.
            let field = if field == ".." { "__".to_owned() } else { field };
            path.extend(field.replace(|c: char| c == '/' || c.is_control(), "_").bytes());
            rest = &rest[percent + 1 + length..];
        }
        path.extend(rest);
        Ok(OsString::from_vec(path).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_durations_are_read_as_typed() {
        for typed in ["64M", "64MiB", "64 mb", "65536k", "67108864", "0.0625G"] {
            assert_eq!(size(typed), Ok(64 << 20), "{typed}");
        }
        for typed in ["1500ms", "1.5s", "1.5 S", "1s 500ms", "1500000µs"] {
            assert_eq!(duration(typed), Ok(Duration::from_millis(1500)), "{typed}");
        }
        assert!(["", "-1M", "M", "1x", "nan", "1,5M"].iter().all(|typed| size(typed).is_err()));
        assert!(["5", "-1s", "soon"].iter().all(|typed| duration(typed).is_err()));
    }

    #[test]
    fn dispatch_lists_allow_brackets_and_spaces() {
        let wanted = Ok(Dispatches(vec![4..=4, 7..=9, 20..=u64::MAX]));
        assert_eq!(Dispatches::parse("4,7-9,20-"), wanted);
        assert_eq!(Dispatches::parse("[4, [7 - 9], 20-]"), wanted);
        assert!(["0", "9-7", "x", "[]", "-3"].iter().all(|list| Dispatches::parse(list).is_err()));
    }

    #[test]
    fn functions_match_globs_in_any_case() {
        let found = functions("clfinish, clEnqueueFill*").unwrap();
        let names: Vec<_> = found.into_iter().map(Function::name).collect();
        assert_eq!(names, ["clFinish", "clEnqueueFillBuffer", "clEnqueueFillImage"]);
        assert!(functions("clFinsh").unwrap_err().ends_with("did you mean clFinish?"));
    }

    #[test]
    fn signals_that_cannot_be_shared_are_refused() {
        assert_eq!(["usr2", "SIGUSR2", "12"].map(signal), [Ok(12), Ok(12), Ok(12)]);
        assert!(["KILL", "11", "0", "RTMIN+99"].iter().all(|name| signal(name).is_err()));
    }

    #[test]
    fn a_field_cannot_leave_the_folder() {
        let pattern = OutputPattern::parse("out/%n-%p-%r-100%%".as_ref()).unwrap();
        let name = OutputName { program: "../a\nb", pid: 7, host: "", rank: Some(3) };
        assert_eq!(pattern.expand(&name), PathBuf::from("out/.._a_b-7-3-100%"));
        assert!(OutputPattern::parse("%x".as_ref()).is_err());
    }
}
