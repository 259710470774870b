//! What each live program was made from, and how it was built.

use super::lock;
use clprof_api::Function;
use clprof_api::xxhash_rust::xxh3::{Xxh3Default, xxh3_64};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// The values of specialisation constants, by id.
pub type Constants = BTreeMap<u32, Vec<u8>>;

/// A program at one moment. Changes replace it, so a program that was linked from it, or compiled with
/// it as a header, keeps it as it was then.
#[derive(Clone)]
pub struct Program {
    pub id: u64,
    pub content: Content,
    /// The specialisation constants that the next build will use.
    pub constants: Constants,
    /// The latest build, compilation or link.
    pub build: Option<Build>,
}

#[derive(Clone)]
pub enum Content {
    Source(Bytes),
    Il(Bytes),
    /// One binary for each device.
    Binaries(Vec<Bytes>),
    /// The names of built-in kernels.
    BuiltIn(Bytes),
    /// The inputs of a link, with `None` for one whose creation was not seen.
    Linked(Vec<Option<Arc<Program>>>),
}

#[derive(Clone)]
pub struct Bytes {
    hash: u64,
    /// The bytes themselves, if an observer
    /// [needs them](super::Observer::needs_program_content).
    pub kept: Option<Arc<[u8]>>,
}

#[derive(Clone)]
pub struct Build {
    /// `clBuildProgram`, `clCompileProgram` or `clLinkProgram`.
    pub function: Function,
    pub options: Vec<u8>,
    pub headers: Vec<Header>,
    pub constants: Constants,
}

/// A program that a compilation can include by name.
#[derive(Clone)]
pub struct Header {
    pub name: Vec<u8>,
    /// `None` if its creation was not seen.
    pub program: Option<Arc<Program>>,
}

impl Bytes {
    pub fn new(bytes: &[u8], is_kept: bool) -> Self {
        Self { hash: xxh3_64(bytes), kept: is_kept.then(|| bytes.into()) }
    }
}

impl Program {
    /// A hash of everything that decides the program's code, apart from its own build options and the
    /// files that it includes. It is the same in every run, and `None` if a part is unknown.
    pub fn content_hash(&self) -> Option<u64> {
        let mut hasher = Xxh3Default::new();
        let mut add = |number: u64| hasher.update(&number.to_le_bytes());
        match &self.content {
            Content::Source(bytes) | Content::Il(bytes) | Content::BuiltIn(bytes) => {
                add(bytes.hash)
            }
            Content::Binaries(binaries) => binaries.iter().for_each(|bytes| add(bytes.hash)),
            Content::Linked(inputs) => {
                for input in inputs {
                    add(input.as_ref()?.content_hash()?);
                    add(xxh3_64(input.as_ref()?.options().as_bytes()));
                }
            }
        }
        if let Some(build) = &self.build {
            for header in &build.headers {
                add(xxh3_64(&header.name));
                add(header.program.as_ref()?.content_hash()?);
            }
            for (&id, value) in &build.constants {
                add(id.into());
                add(xxh3_64(value));
            }
        }
        Some(hasher.digest())
    }

    /// The build options. Those of a linked program begin with the distinct options of its inputs,
    /// because macros are given when compiling.
    pub fn options(&self) -> String {
        let mut parts = Vec::new();
        if let Content::Linked(inputs) = &self.content {
            for options in inputs.iter().flatten().map(|input| input.options()) {
                if !parts.contains(&options) {
                    parts.push(options);
                }
            }
        }
        let own = self.build.iter().map(|build| String::from_utf8_lossy(&build.options));
        parts.extend(own.map(|options| options.trim().to_owned()));
        parts.retain(|part| !part.is_empty());
        parts.join(" ")
    }
}

/// The live programs, by id.
#[derive(Default)]
pub struct Programs(Mutex<FxHashMap<u64, Arc<Program>>>);

impl Programs {
    pub fn add(&self, id: u64, content: Content) {
        let program = Program { id, content, constants: Constants::new(), build: None };
        lock(&self.0).insert(id, Arc::new(program));
    }

    pub fn get(&self, id: u64) -> Option<Arc<Program>> {
        lock(&self.0).get(&id).cloned()
    }

    pub fn change<T>(&self, id: u64, change: impl FnOnce(&mut Program) -> T) -> Option<T> {
        lock(&self.0).get_mut(&id).map(Arc::make_mut).map(change)
    }

    pub(super) fn remove(&self, id: u64) {
        lock(&self.0).remove(&id);
    }
}
