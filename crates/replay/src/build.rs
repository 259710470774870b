//! Changes to how a captured program is built, and the source and options that result.

use crate::line_marks::LineMarks;
use anyhow::{Context, Result, ensure};
use clprof_capture::includes::{directives, identifier, includes, words};
use clprof_capture::{Capture, Form, GET_SOURCE, Program, Step};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// How a build differs from the captured one. The default differs in nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Build {
    /// A source in place of the one that holds the kernel.
    pub source: Option<Source>,
    /// Captured options to leave out.
    pub dropped_options: Vec<String>,
    /// Options to add. Their `-D` replace any other definition of the same macro.
    pub options: String,
    /// Options to add to each link.
    pub link_options: String,
    /// Whether each file tells the compiler its name, so that lines can be traced back to it.
    pub marks_lines: bool,
    /// What runs the kernel.
    pub via: Via,
}

/// The API that a kernel is launched through.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Via {
    /// OpenCL.
    #[default]
    OpenCl,
    /// CUDA, with the PTX that OpenCL's compiler makes.
    Cuda,
    /// CUDA, with CUPTI loaded from this path or from the usual places.
    Cupti(Option<OsString>),
}

/// A source file of the user's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// Its name, without the folder.
    pub(crate) name: String,
    pub(crate) text: Vec<u8>,
    /// The bytes of its folder's absolute path.
    pub(crate) folder: Vec<u8>,
}

impl Source {
    /// Reads the file.
    pub fn read(path: &Path) -> Result<Self> {
        let text =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        // Compilers take no UTF-16 and not all take a byte order mark, but Latin-1 comments pass.
        let text = clprof_text::decode(&text).map_or(text, String::into_bytes);
        let folder = std::path::absolute(path)?.with_file_name("").into_os_string().into_vec();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, text, folder })
    }
}

/// A macro and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Define {
    /// The macro.
    pub name: String,
    /// What it stands for.
    pub value: String,
}

/// One program, ready for the driver.
pub struct Unit {
    pub program: Program,
    pub bytes: Vec<u8>,
}

impl Build {
    /// Refuses changes that the capture's programs cannot take.
    pub(crate) fn check(&self, capture: &Capture) -> Result<()> {
        let programs = &capture.manifest.programs;
        let changes_options = !self.options.is_empty() || !self.dropped_options.is_empty();
        let compiles = programs.iter().any(|it| matches!(it.form, Form::Source | Form::Il));
        ensure!(
            !changes_options || compiles || self.source.is_some(),
            "the capture holds only a binary, which options and macros cannot change. {GET_SOURCE}"
        );
        for dropped in &self.dropped_options {
            let has_it = |it: &Program| options_of(&it.options).contains(&tidy(dropped));
            ensure!(programs.iter().any(has_it), "the capture's options do not include {dropped}");
        }
        Ok(())
    }

    /// The programs to make, in the order of the capture's. Headers are written into `folder` under
    /// numbers, and the directives that name them are pointed there.
    pub(crate) fn units(&self, capture: &Capture, folder: &Path) -> Result<Vec<Unit>> {
        let overridden: Vec<_> = defines(&self.options).into_iter().map(|it| it.name).collect();
        let prepare = |text: &[u8], found: &BTreeMap<String, usize>, own_folder: Option<&Path>| {
            let text = without_definitions(text, &overridden);
            redirect_includes(&text, |name| {
                let own = own_folder.map(|own| own.join(name)).filter(|file| file.is_file());
                own.or_else(|| Some(folder.join(format!("{}.h", found.get(name)?))))
            })
        };
        let home = home_of_kernel(capture);
        let replaced = self.source.as_ref().map(|source| (&*source.name, &*source.text));
        let marks = LineMarks::new(capture, home, replaced, self.marks_lines);
        for (index, (header, text)) in
            capture.manifest.headers.iter().zip(&capture.headers).enumerate()
        {
            // The compiler's messages then name the header as its author knows it.
            let text = marks.header(index, &prepare(text, &header.includes, None));
            std::fs::create_dir_all(folder)?;
            std::fs::write(folder.join(format!("{index}.h")), text)?;
        }
        let programs = capture.manifest.programs.iter().zip(&capture.programs).enumerate();
        let units = programs.map(|(index, (program, &bytes))| {
            let mut program = program.clone();
            let bytes = match self.source.as_ref().filter(|_| index == home) {
                Some(Source { text, folder, .. }) => {
                    if program.form != Form::Source {
                        let options = std::mem::take(&mut program.options);
                        program =
                            Program { step: Step::Build, options, ..Program::new(Form::Source) };
                    }
                    prepare(text, &program.includes, Some(Path::new(OsStr::from_bytes(folder))))
                }
                None if program.form == Form::Source => prepare(bytes, &program.includes, None),
                None => bytes.to_vec(),
            };
            program.options = self.options_for(&program, &overridden);
            Unit { program, bytes: marks.program(index, bytes) }
        });
        Ok(units.collect())
    }

    fn options_for(&self, program: &Program, overridden: &[String]) -> String {
        if self.options.is_empty()
            && self.dropped_options.is_empty()
            && self.link_options.is_empty()
        {
            return program.options.clone();
        }
        let mut options = options_of(&program.options);
        options.retain(|option| {
            let is_overridden = define(option).is_some_and(|it| overridden.contains(&it.name));
            !is_overridden && !self.dropped_options.iter().any(|dropped| tidy(dropped) == *option)
        });
        if matches!(program.form, Form::Source | Form::Il) {
            options.extend(options_of(&self.options));
        } else if program.form == Form::Link {
            options.extend(options_of(&self.link_options));
        }
        options.join(" ")
    }
}

/// The program that `--source` replaces: the source that defines the kernel, or else the last one.
pub fn home_of_kernel(capture: &Capture) -> usize {
    let programs = &capture.manifest.programs;
    let names_kernel = |&index: &usize| {
        programs[index].form == Form::Source
            && mentions(capture.programs[index], &capture.manifest.kernel)
    };
    (0..programs.len()).find(names_kernel).unwrap_or(programs.len() - 1)
}

/// Whether `text` has this identifier in it.
pub fn mentions(text: &[u8], name: &str) -> bool {
    text.split(|c| !c.is_ascii_alphanumeric() && *c != b'_').any(|word| word == name.as_bytes())
}

/// Splits options, keeping `-D` and `-I` together with the word that they take.
fn options_of(text: &str) -> Vec<String> {
    let mut words = words(text).into_iter();
    let next = || match words.next()? {
        flag @ ("-D" | "-I") => Some(format!("{flag} {}", words.next().unwrap_or_default())),
        word if word.starts_with("-D") || word.starts_with("-I") => {
            Some(format!("{} {}", &word[..2], &word[2..]))
        }
        word => Some(word.to_owned()),
    };
    std::iter::from_fn(next).collect()
}

fn tidy(option: &str) -> String {
    options_of(option).join(" ")
}

fn define(option: &str) -> Option<Define> {
    let definition = option.strip_prefix("-D ")?;
    let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
    Some(Define { name: name.to_owned(), value: value.to_owned() })
}

/// The macros that options define.
pub fn defines(options: &str) -> Vec<Define> {
    options_of(options).iter().filter_map(|option| define(option)).collect()
}

/// The value that a macro has in the capture: from the options, or else its first `#define`.
pub fn captured_value(capture: &Capture, name: &str) -> Option<String> {
    let in_options = capture.manifest.programs.iter().flat_map(|it| defines(&it.options));
    let in_text = |text: &&[u8]| {
        let found = definitions(text).find(|(defined, _)| *defined == name.as_bytes())?.1;
        let line = String::from_utf8_lossy(&text[found]).into_owned();
        Some(line.split_once(name)?.1.split_whitespace().next()?.to_owned())
    };
    let from_options = in_options.filter(|it| it.name == name).map(|it| it.value).next_back();
    from_options.or_else(|| capture.programs.iter().chain(&capture.headers).find_map(in_text))
}

/// The name and the place of each `#define`.
fn definitions(text: &[u8]) -> impl Iterator<Item = (&[u8], std::ops::Range<usize>)> {
    let all = directives(text).into_iter().filter(|directive| directive.keyword == b"define");
    all.map(|directive| (identifier(&text[directive.operand..]), directive.whole))
}

/// Blanks the `#define` of these macros, which would otherwise beat the options. Lines keep their
/// numbers.
fn without_definitions(text: &[u8], names: &[String]) -> Vec<u8> {
    let mut blanked = text.to_vec();
    if !names.is_empty() {
        for (_, place) in
            definitions(text).filter(|it| names.iter().any(|name| name.as_bytes() == it.0))
        {
            blanked[place].iter_mut().filter(|c| **c != b'\n').for_each(|c| *c = b' ');
        }
    }
    blanked
}

fn redirect_includes(text: &[u8], file_of: impl Fn(&str) -> Option<std::path::PathBuf>) -> Vec<u8> {
    let (mut redirected, mut copied) = (Vec::with_capacity(text.len()), 0);
    for include in includes(text) {
        if let Some(file) = include.name.and_then(&file_of) {
            let before = &text[copied..include.spelling.start];
            redirected.extend([before, b"\"", file.as_os_str().as_bytes(), b"\""].concat());
            copied = include.spelling.end;
        }
    }
    redirected.extend(&text[copied..]);
    redirected
}

#[cfg(test)]
mod tests {
    use super::*;
    use clprof_capture::{Header, Manifest};

    fn capture() -> Capture<'static> {
        let program = Program {
            step: Step::Build,
            options: "-DA=1 -D AB=2 -cl-opt-disable".into(),
            includes: [("../\"x.h".to_owned(), 0)].into(),
            ..Program::new(Form::Source)
        };
        let headers = vec![Header { name: "../\"x.h".into(), includes: [].into() }];
        Capture {
            manifest: Manifest {
                kernel: "k".into(),
                programs: vec![program],
                headers,
                ..Manifest::default()
            },
            programs: vec![b"#include <../\"x.h>\n#define T 8 // tile\n#define TT 9\nk"],
            headers: vec![b"#define T \\\n 4\n"],
            memories: Vec::new(),
        }
    }

    #[test]
    fn a_new_definition_replaces_every_old_one() {
        let folder = tempfile::tempdir().unwrap();
        let dropped_options = vec!["-cl-opt-disable".into()];
        let build = Build { options: "-D A=3 -DT=16".into(), dropped_options, ..Build::default() };
        let unit = build.units(&capture(), folder.path()).unwrap().remove(0);
        assert_eq!(unit.program.options, "-D AB=2 -D A=3 -D T=16");
        let header = folder.path().join("0.h");
        let source = format!("#include \"{}\"\n{:19}\n#define TT 9\nk", header.display(), "");
        assert_eq!(String::from_utf8(unit.bytes).unwrap(), source);
        assert_eq!(std::fs::read_to_string(header).unwrap().trim_end(), "#line 1 \"../_x.h\"");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn captured_values_come_from_options_or_source() {
        let values = ["AB", "T", "U"].map(|name| captured_value(&capture(), name));
        assert_eq!(values, [Some("2".into()), Some("8".into()), None]);
    }

    #[test]
    fn an_option_that_is_not_there_cannot_be_dropped() {
        let dropping =
            |option: &str| Build { dropped_options: vec![option.into()], ..Build::default() };
        assert!(dropping("-DAB=2").check(&capture()).is_ok());
        assert!(dropping("-w").check(&capture()).is_err());
    }
}
