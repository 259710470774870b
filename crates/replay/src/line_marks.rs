//! Gives each source and header of a capture a name that the compiler repeats in its messages and
//! its line tables, and lists their lines under those names.
//!
//! A file's own `#line` directives are honoured as long as they give every line a place of its own.
//! Otherwise a sample could be shown on the wrong line, so they are blanked for an inspection, and
//! lines are counted as they lie in the file.

use clprof_capture::includes::{Directive, directives};
use clprof_capture::{Capture, Form};
use clprof_inspection::{Listing, Sources};
use std::collections::BTreeMap;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Program(usize),
    Header(usize),
}

struct File<'a> {
    place: Place,
    name: String,
    text: &'a [u8],
}

pub struct LineMarks<'a> {
    /// The source that holds the kernel comes first.
    files: Vec<File<'a>>,
    /// Whether programs are marked too. Headers always are, because they are written under numbers.
    marks_programs: bool,
    blanks_directives: bool,
}

impl<'a> LineMarks<'a> {
    /// `home` is the program that holds the kernel, and `replaced` the name and text of a source that
    /// takes its place.
    pub fn new(
        capture: &Capture<'a>,
        home: usize,
        replaced: Option<(&str, &'a [u8])>,
        marks_programs: bool,
    ) -> Self {
        let mut marks = Self { files: Vec::new(), marks_programs, blanks_directives: false };
        let programs = &capture.manifest.programs;
        for index in [home].into_iter().chain((0..programs.len()).filter(|&index| index != home)) {
            match replaced.filter(|_| index == home) {
                Some((name, text)) => marks.add(Place::Program(index), name, text),
                None if programs[index].form == Form::Source => {
                    let name = format!("program-{index}.cl");
                    marks.add(Place::Program(index), &name, capture.programs[index]);
                }
                None => {}
            }
        }
        for (index, header) in capture.manifest.headers.iter().enumerate() {
            marks.add(Place::Header(index), &header.name, capture.headers[index]);
        }
        marks.blanks_directives = marks_programs && marks.as_directed().is_none();
        marks
    }

    fn add(&mut self, place: Place, name: &str, text: &'a [u8]) {
        let plain = name.replace(|c: char| !c.is_alphanumeric() && !"._-/ ".contains(c), "_");
        let numbered = (2..).map(|number| format!("{plain} ({number})"));
        let mut names = [plain.clone()].into_iter().chain(numbered);
        let name = names.find(|name| self.files.iter().all(|file| file.name != *name));
        self.files.push(File { place, name: name.expect("the numbers never end"), text });
    }

    /// A header's text, ready for the compiler.
    pub fn header(&self, index: usize, text: &[u8]) -> Vec<u8> {
        self.mark(Place::Header(index), text).unwrap_or_else(|| text.to_vec())
    }

    /// A program's bytes, ready for the compiler. Only a source is changed.
    pub fn program(&self, index: usize, bytes: Vec<u8>) -> Vec<u8> {
        let marked = self.marks_programs.then(|| self.mark(Place::Program(index), &bytes));
        marked.flatten().unwrap_or(bytes)
    }

    fn mark(&self, place: Place, text: &[u8]) -> Option<Vec<u8>> {
        let name = &self.files.iter().find(|file| file.place == place)?.name;
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let mut body = text.to_vec();
        if self.blanks_directives {
            for directive in directives(text).into_iter().filter(sets_line) {
                body[directive.whole].iter_mut().filter(|c| **c != b'\n').for_each(|c| *c = b' ');
            }
        }
        Some([format!("#line 1 \"{name}\"\n").into_bytes(), body].concat())
    }

    /// The lines of every file, as the compiler counts them.
    pub fn sources(&self) -> Sources {
        let as_it_lies = |file: &File| Listing::new(&file.name, &decode(file.text));
        self.as_directed().unwrap_or_else(|| Sources(self.files.iter().map(as_it_lies).collect()))
    }

    /// The lines under the names and numbers that `#line` directives give them. There are none if
    /// two lines get one place, or if only the preprocessor can tell what a directive does.
    fn as_directed(&self) -> Option<Sources> {
        let mut listings: Vec<Listing> = Vec::new();
        for file in &self.files {
            let text = decode(file.text);
            let jumps = jumps(text.as_bytes())?;
            let (mut name, mut number) = (file.name.clone(), 1);
            for (index, line) in text.lines().enumerate() {
                if let Some(jump) = jumps.get(&index) {
                    (name, number) = (jump.name.clone().unwrap_or(name), jump.line);
                    continue;
                }
                let known = listings.iter().position(|listing| listing.name == name);
                let place = known.unwrap_or_else(|| {
                    listings.push(Listing::new(&name, ""));
                    listings.len() - 1
                });
                let kept = listings[place].lines.entry(number).or_default();
                match (kept.trim().is_empty(), line.trim().is_empty()) {
                    (true, _) => *kept = line.to_owned(),
                    (false, true) => {}
                    (false, false) => return None,
                }
                number = number.checked_add(1)?;
            }
        }
        Some(Sources(listings))
    }
}

/// A file's text for people, without a byte order mark or the terminator that some programs count.
pub fn decode(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text));
    text.trim_end_matches('\0').to_owned()
}

/// What a `#line` directive says of the line after it.
struct Jump {
    line: u32,
    name: Option<String>,
}

/// Whether it is `#line 5 "a.cl"`, or the `# 5 "a.cl"` that a preprocessor leaves.
fn sets_line(directive: &Directive) -> bool {
    directive.keyword == b"line" || directive.keyword.first().is_some_and(u8::is_ascii_digit)
}

/// The `#line` directives by the index of their line, if all of them are plain and unconditional.
fn jumps(text: &[u8]) -> Option<BTreeMap<usize, Jump>> {
    let (mut jumps, mut depth) = (BTreeMap::new(), 0);
    let (mut index, mut counted) = (0, 0);
    for directive in directives(text) {
        match directive.keyword {
            b"if" | b"ifdef" | b"ifndef" => depth += 1,
            b"endif" => depth -= 1,
            _ if sets_line(&directive) => {
                let whole = str::from_utf8(&text[directive.whole.clone()]).ok()?;
                if depth != 0 || whole.contains(['\n', '\\']) {
                    return None;
                }
                let operands = whole[1..].trim_start().trim_start_matches("line").trim();
                let (line, rest) = operands.split_once([' ', '\t']).unwrap_or((operands, ""));
                let name = match rest.trim_start() {
                    "" => None,
                    quoted => Some(quoted.strip_prefix('"')?.split_once('"')?.0.to_owned()),
                };
                let start = directive.whole.start;
                index += text[counted..start].iter().filter(|&&c| c == b'\n').count();
                counted = start;
                jumps.insert(index, Jump { line: line.parse().ok()?, name });
            }
            _ => {}
        }
    }
    Some(jumps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use clprof_capture::{Header, Manifest, Program};

    /// What the compiler is given, and each listed line as `file:line text`.
    fn marked(source: &'static str) -> (String, Vec<String>) {
        let header = Header { name: "a.h".into(), includes: [].into() };
        let capture = Capture {
            manifest: Manifest {
                programs: vec![Program::new(Form::Source)],
                headers: vec![header.clone(), header],
                ..Manifest::default()
            },
            programs: vec![source.as_bytes()],
            headers: vec![b"one", b"two"],
            memories: Vec::new(),
        };
        let marks = LineMarks::new(&capture, 0, None, true);
        let mut lines = Vec::new();
        for Listing { name, lines: listed } in marks.sources().0 {
            lines.extend(listed.iter().map(|(number, text)| format!("{name}:{number} {text}")));
        }
        assert_eq!(lines.split_off(lines.len() - 2), ["a.h:1 one", "a.h (2):1 two"]);
        (String::from_utf8(marks.program(0, source.into())).unwrap(), lines)
    }

    #[test]
    fn a_source_s_own_directives_name_its_lines() {
        let source = "a\r\n#line 7 \"k.cl\"\r\nb\n# 20\nc";
        let (compiled, lines) = marked(source);
        assert_eq!(compiled, format!("#line 1 \"program-0.cl\"\n{source}"));
        assert_eq!(lines, ["program-0.cl:1 a", "k.cl:7 b", "k.cl:20 c"]);
    }

    #[test]
    fn directives_that_could_mislead_are_blanked() {
        for source in ["a\n#line 1\nb", "#if X\n#line 9\nb\n#endif", "a\n#line N\nb"] {
            let (compiled, lines) = marked(source);
            assert_eq!(compiled.matches("#line").count(), 1, "{source}");
            assert_eq!(lines[2], "program-0.cl:3 b");
        }
    }
}
