//! Puts a kernel's program in the form of a capture.
//!
//! Two things must be noted long before the launch. Headers are read when a program is built, as they
//! may be temporary files. And a binary that the program asks the driver for is tied to its source,
//! since libraries such as tinygrad run only programs that they have made from such binaries.

use super::Refusal;
use super::headers::{self, Included};
use crate::driver::{Handle, kind, raw};
use crate::state::observer::Launch;
use crate::state::program::{Bytes, Content, Program};
use crate::state::{Call, CallArguments, Session, lock};
use clprof_api::Function;
use clprof_api::xxhash_rust::xxh3::xxh3_128;
use clprof_capture::{Constant, Form, Header, Step};
use clprof_format::schema::ObjectType;
use clprof_os::thread::Uncancellable;
use opencl_sys::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ptr::with_exposed_provenance_mut;
use std::sync::{Arc, Mutex, Weak};

const BUILD: Function = Function::of_row("clBuildProgram");
const COMPILE: Function = Function::of_row("clCompileProgram");
const PROGRAM_INFO: Function = Function::of_row("clGetProgramInfo");
/// Past this many binaries, all are forgotten. A library uses a binary soon after it gets it.
const MOST_BINARIES: usize = 1024;

#[derive(Default)]
pub struct Recipes {
    /// The headers of each program that has some, for as long as anything refers to the program.
    included: Mutex<Vec<(Weak<Program>, Arc<Included>)>>,
    /// The program that each binary came from, by the binary's hash.
    binaries: Mutex<FxHashMap<u128, Arc<Program>>>,
}

/// A capture's programs and headers.
#[derive(Default)]
pub struct Files {
    pub programs: Vec<clprof_capture::Program>,
    pub headers: Vec<Header>,
    pub contents: FileContents,
}

#[derive(Default)]
pub struct FileContents {
    pub programs: Vec<Arc<[u8]>>,
    pub headers: Vec<Arc<[u8]>>,
}

impl Recipes {
    pub fn observes(function: Function) -> bool {
        [BUILD, COMPILE, PROGRAM_INFO].contains(&function)
    }

    /// Takes note of a call that has returned.
    pub fn observe(&self, call: &Call, arguments: CallArguments) {
        let word = |name| arguments.get(name).unwrap_or(0) as usize;
        let object = call
            .session
            .objects
            .get(word("program"), ObjectType::Program)
            .filter(|_| call.succeeded());
        let Some(program) = object.and_then(|object| call.session.programs.get(object.key().id()))
        else {
            return;
        };
        if call.function != PROGRAM_INFO {
            let _uncancellable = Uncancellable::begin();
            if let Some(included) =
                read_headers(&program).filter(|included| !included.headers.is_empty())
            {
                let mut all = lock(&self.included);
                all.retain(|(program, _)| program.strong_count() > 0);
                all.push((Arc::downgrade(&program), Arc::new(included)));
            }
        } else if word("param_name") == CL_PROGRAM_BINARIES as usize
            && !matches!(program.content, Content::Binaries(_))
        {
            // SAFETY: the program is alive. The driver has just written a binary of each size to
            // each place in the list that is not null.
            let hashes: Vec<_> = unsafe {
                let handle =
                    Handle::<kind::Program>::new(with_exposed_provenance_mut(word("program")));
                let sizes: Vec<usize> =
                    handle.info().list(CL_PROGRAM_BINARY_SIZES).unwrap_or_default();
                let places = raw::items::<*const u8>(
                    with_exposed_provenance_mut(word("param_value")),
                    sizes.len() as u32,
                );
                places.zip(sizes).map(|(place, size)| xxh3_128(raw::list(place, size))).collect()
            };
            let mut binaries = lock(&self.binaries);
            if binaries.len() >= MOST_BINARIES {
                binaries.clear();
            }
            binaries.extend(hashes.into_iter().map(|hash| (hash, program.clone())));
        }
    }

    /// The files of a launch's program. Where its build cannot be repeated, that is its binary.
    pub fn files(
        &self,
        session: &Session,
        launch: Launch,
        device: Handle<kind::Device>,
    ) -> Result<Files, Refusal> {
        let handle = launch.handle.program().ok_or("its program is unknown")?;
        let program = launch.identity.program.and_then(|id| session.programs.get(id));
        if program.as_ref().is_some_and(|program| matches!(program.content, Content::BuiltIn(_))) {
            return Err("it is a built-in kernel".into());
        }
        let variables =
            handle.build_info(device).get::<usize>(CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE);
        if variables.is_ok_and(|bytes| bytes > 0)
            && program.as_deref().is_none_or(may_have_variables)
        {
            return Err("its program has global variables, whose values cannot be read".into());
        }
        let device_index = handle.devices().iter().position(|own| own.raw() == device.raw());
        let mut files = Files::default();
        if program.and_then(|program| self.add(&program, device_index, &mut files)).is_some() {
            return Ok(files);
        }
        let binary = handle.binary(device).filter(|binary| !binary.is_empty());
        let binary = binary.ok_or("neither its source nor its binary can be had")?;
        Ok(Files {
            programs: vec![clprof_capture::Program {
                step: Step::Build,
                ..clprof_capture::Program::new(Form::Binary)
            }],
            headers: Vec::new(),
            contents: FileContents { programs: vec![binary.into()], headers: Vec::new() },
        })
    }

    /// Adds a program after all that it needs, and gives its index.
    fn add(
        &self,
        program: &Arc<Program>,
        device: Option<usize>,
        files: &mut Files,
    ) -> Option<usize> {
        let kept = |bytes: &Bytes| bytes.kept.clone();
        let mut saved = clprof_capture::Program::new(Form::Link);
        let mut bytes = Arc::default();
        match &program.content {
            Content::Source(source) => {
                (saved.form, bytes) = (Form::Source, kept(source)?);
                saved.includes = files.add_headers(&*self.headers_of(program)?);
            }
            Content::Il(il) => (saved.form, bytes) = (Form::Il, kept(il)?),
            Content::Binaries(binaries) => {
                (saved.form, bytes) = (
                    Form::Binary,
                    kept(binaries.get(if binaries.len() == 1 { 0 } else { device? })?)?,
                );
                let origin = lock(&self.binaries).get(&xxh3_128(&bytes)).cloned();
                // A compiled object that is built here is no longer what its own options made.
                let origin = origin.filter(|origin| {
                    step_of(origin) != Step::Compile || step_of(program) == Step::None
                });
                if let Some(origin) = origin
                    .filter(|origin| self.add(origin, device, &mut Files::default()).is_some())
                {
                    return self.add(&origin, device, files);
                }
            }
            Content::Linked(inputs) => {
                saved.inputs = inputs
                    .iter()
                    .map(|input| self.add(input.as_ref()?, device, files))
                    .collect::<Option<_>>()?;
            }
            Content::BuiltIn(_) => return None,
        }
        saved.step = step_of(program);
        if let Some(build) = &program.build {
            saved.options = String::from_utf8(build.options.clone()).ok()?;
            saved.constants = build
                .constants
                .iter()
                .map(|(&id, value)| Constant { id, value: value.clone() })
                .collect();
        }
        files.programs.push(saved);
        files.contents.programs.push(bytes);
        Some(files.programs.len() - 1)
    }

    fn headers_of(&self, program: &Arc<Program>) -> Option<Arc<Included>> {
        let noted = lock(&self.included)
            .iter()
            .find(|entry| entry.0.as_ptr() == Arc::as_ptr(program))
            .map(|entry| entry.1.clone());
        noted.or_else(|| read_headers(program).map(Arc::new))
    }
}

/// Whether a program can have variables that outlive a launch. The size that the driver gives for
/// them does not tell, because Intel's counts the tables in the constant address space too.
fn may_have_variables(program: &Program) -> bool {
    match &program.content {
        Content::Il(il) => il.kept.as_deref().is_none_or(spirv_has_global_variable),
        Content::Linked(inputs) => {
            inputs.iter().any(|it| it.as_deref().is_none_or(may_have_variables))
        }
        // They came with OpenCL C 2.0, which a build must ask for.
        _ => program
            .options()
            .split("-cl-std=")
            .skip(1)
            .any(|version| !version.to_uppercase().starts_with("CL1")),
    }
}

fn spirv_has_global_variable(module: &[u8]) -> bool {
    const HEADER_WORDS: usize = 5;
    const OP_VARIABLE: u32 = 59;
    const CROSS_WORKGROUP: u32 = 5;
    let words: Vec<_> = module.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect();
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    // An instruction's first word holds its length and its opcode.
    while let Some(&first) = rest.first() {
        match rest.split_at_checked((first >> 16) as usize) {
            Some(([_, _, _, CROSS_WORKGROUP, ..], _)) if first & 0xffff == OP_VARIABLE => {
                return true;
            }
            Some(([_, ..], next)) => rest = next,
            _ => return true,
        }
    }
    false
}

fn step_of(program: &Program) -> Step {
    match program.build.as_ref().map(|build| build.function) {
        Some(function) if function == BUILD => Step::Build,
        Some(function) if function == COMPILE => Step::Compile,
        _ => Step::None,
    }
}

fn read_headers(program: &Program) -> Option<Included> {
    let source_of = |program: &Program| match &program.content {
        Content::Source(source) => source.kept.clone(),
        _ => None,
    };
    let build = program.build.as_ref()?;
    // Of two headers with one name the first counts, so it must be inserted last.
    let embedded = build.headers.iter().rev().map(|header| {
        Some((String::from_utf8(header.name.clone()).ok()?, source_of(header.program.as_ref()?)?))
    });
    headers::find(
        &source_of(program)?,
        str::from_utf8(&build.options).ok()?,
        &embedded.collect::<Option<_>>()?,
    )
}

impl Files {
    /// Adds the headers of one source, and gives that source's includes as the capture numbers them.
    fn add_headers(&mut self, included: &Included) -> BTreeMap<String, usize> {
        let first = self.headers.len();
        let moved = |includes: &BTreeMap<String, usize>| {
            includes.iter().map(|(name, index)| (name.clone(), first + index)).collect()
        };
        let headers = included
            .headers
            .iter()
            .map(|header| Header { name: header.name.clone(), includes: moved(&header.includes) });
        self.headers.extend(headers);
        self.contents.headers.extend(included.texts.iter().cloned());
        moved(&included.includes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_table_in_spirv_is_no_global_variable() {
        let with_storage_class = |class: u32| {
            let words =
                [0x0723_0203, 0x1_0000, 0, 9, 0, 2 << 16 | 17, 4, 4 << 16 | 59, 1, 2, class];
            spirv_has_global_variable(words.map(u32::to_ne_bytes).as_flattened())
        };
        assert_eq!([0, 5].map(with_storage_class), [false, true]);
    }
}
