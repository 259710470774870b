//! The variants of kernels. A name does not identify a kernel, because a library may give one name
//! to all the kernels that it generates. A variant is a name, the content of its program and its
//! build options.

use crate::Context;
use crate::generations::Generations;
use crate::names::demangle;
use crate::sources::{SourceId, Sources};
use clprof_format::read::{AnyFact, Class, Event, Kind};
use clprof_format::schema::{self, Category, ObjectType, ProgramId};
use clprof_text::namesakes::{Namesake, remarks};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeSet;
use std::hash::BuildHasher;

/// Past this many, the further variants of a name share a row, so that memory stays bounded.
pub const MOST_VARIANTS: usize = 16_384;

/// A variant's place among those of all processes, in the order of first sight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariantId(pub u32);

#[derive(Clone, Debug)]
pub struct Variant {
    /// The kernel's name as it was recorded, which may be mangled.
    pub name: String,
    /// The name that the program gave the kernel object.
    pub given_name: Option<String>,
    /// A hash of its program's content. Traces of format 1 and 2 hash in different ways.
    pub content: Option<u64>,
    /// The build options, if the trace holds them.
    pub options: Option<String>,
    /// The first process and program that had it.
    pub process: usize,
    pub program: Option<ProgramId>,
    /// What that program was made of.
    pub sources: Vec<SourceId>,
}

/// What makes two variants the same, within a process or between processes.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    name: String,
    given_name: Option<String>,
    content: Option<u64>,
    options: Option<String>,
    /// Where the content is unknown, the processes are taken to number their programs alike.
    program: Option<ProgramId>,
}

/// How the events of one process name a variant.
#[derive(PartialEq, Eq, Hash)]
enum Reference {
    Id(u64),
    /// Format 1 has only the program and the kernel's name, which is hashed here.
    InProgram(ProgramId, u64),
}

#[derive(Default)]
pub struct Variants {
    all: Vec<Variant>,
    by_identity: FxHashMap<Identity, VariantId>,
    /// By process. Only the latest are kept, as each of a thousand processes may have thousands.
    by_reference: Generations<(usize, Reference), VariantId, { 16 * MOST_VARIANTS }>,
    current: Option<VariantId>,
    /// The process and the id by which the latest launch found its variant, with that variant.
    latest: Option<((usize, u64), VariantId)>,
}

impl Variants {
    /// Takes an event that `sources` has already seen.
    #[inline]
    pub fn add(&mut self, event: &Event, sources: &Sources) {
        let (id, program, name) = match &event.kind {
            Kind::Command(launch) if launch.class == Class::Kernel => {
                if let Some(((process, id), variant)) = self.latest
                    && (process, Some(id)) == (event.process, launch.variant)
                {
                    self.current = Some(variant);
                    return;
                }
                (launch.variant, launch.program, event.name)
            }
            Kind::Fact(AnyFact::KernelResources(needs)) => {
                (needs.variant, needs.program, needs.kernel_name.as_str())
            }
            Kind::Fact(AnyFact::Summary(row)) if row.category == Category::Kernel => {
                (row.variant, None, "")
            }
            Kind::Fact(AnyFact::DispatchCounters(dispatch)) => (dispatch.variant, None, ""),
            Kind::Fact(AnyFact::Variant(stated)) => {
                self.current = self.stated(event.process, stated, sources);
                return;
            }
            _ => return self.current = None,
        };
        let known =
            id.and_then(|id| self.by_reference.get(&(event.process, Reference::Id(id))).copied());
        self.latest = id.map(|id| (event.process, id)).zip(known);
        self.current = known.or_else(|| self.in_program(event.process, program?, name, sources));
    }

    /// The variant of the latest event: a launch, or a fact about a kernel.
    pub fn current(&self) -> Option<VariantId> {
        self.current
    }

    pub fn get(&self, id: VariantId) -> &Variant {
        &self.all[id.0 as usize]
    }

    /// A label for each of some variants, which none of the others has: its name, and in brackets
    /// what tells it from its namesakes.
    pub fn labels(
        &self,
        ids: &BTreeSet<VariantId>,
        context: &Context,
    ) -> FxHashMap<VariantId, String> {
        let mut by_name = FxHashMap::<_, Vec<VariantId>>::default();
        for &id in ids {
            by_name.entry(demangle(&self.get(id).name)).or_default().push(id);
        }
        let mut labels = FxHashMap::default();
        for (name, ids) in by_name {
            let namesakes: Vec<_> =
                ids.iter().map(|&id| self.get(id).as_namesake(context)).collect();
            for (id, remark) in ids.into_iter().zip(remarks(&namesakes)) {
                labels.insert(
                    id,
                    if remark.is_empty() { name.to_string() } else { format!("{name} [{remark}]") },
                );
            }
        }
        labels
    }

    fn stated(
        &mut self,
        process: usize,
        fact: &schema::Variant,
        sources: &Sources,
    ) -> Option<VariantId> {
        let program = fact.program.map(ProgramId);
        let made_of = program.and_then(|id| sources.program(process, id));
        let variant = Variant {
            name: fact.kernel_name.clone(),
            given_name: fact.label.clone(),
            content: fact.content,
            options: Some(fact.options.clone()),
            process,
            program,
            sources: made_of.map(|program| program.sources.clone()).unwrap_or_default(),
        };
        self.intern(variant, Reference::Id(fact.variant))
    }

    fn in_program(
        &mut self,
        process: usize,
        id: ProgramId,
        name: &str,
        sources: &Sources,
    ) -> Option<VariantId> {
        let key = (process, Reference::InProgram(id, FxBuildHasher.hash_one(name)));
        if let Some(&known) = self.by_reference.get(&key) {
            return Some(known);
        }
        let program = sources.program(process, id);
        let made_of = program.map(|program| program.sources.clone()).unwrap_or_default();
        let variant = Variant {
            name: name.to_owned(),
            given_name: None,
            content: (!made_of.is_empty()).then(|| FxBuildHasher.hash_one(&made_of)),
            options: program.map(|program| program.options.clone()),
            process,
            program: Some(id),
            sources: made_of,
        };
        self.intern(variant, key.1)
    }

    fn intern(&mut self, variant: Variant, reference: Reference) -> Option<VariantId> {
        let Variant { name, given_name, content, options, process, program, .. } = variant.clone();
        let identity = Identity {
            name,
            given_name,
            content,
            options,
            program: program.filter(|_| content.is_none()),
        };
        let id = match self.by_identity.get(&identity) {
            Some(&id) => id,
            None if self.all.len() >= MOST_VARIANTS => return None,
            None => {
                let id = VariantId(self.all.len() as u32);
                self.all.push(variant);
                self.by_identity.insert(identity, id);
                id
            }
        };
        self.by_reference.insert((process, reference), id);
        self.latest = None;
        Some(id)
    }
}

impl Variant {
    /// The name of its first program, such as `clkp_p3`.
    pub fn program_name(&self) -> Option<String> {
        self.program.map(|id| id.to_string())
    }

    fn as_namesake<'a>(&'a self, context: &'a Context) -> Namesake<'a> {
        let of_program =
            || context.names.object(self.process, ObjectType::Program, self.program?.0);
        let source = match self.sources[..] {
            [only] => context.sources.text(only).filter(|text| text.text.len() >= text.bytes),
            _ => None,
        };
        Namesake {
            given_name: self.given_name.as_deref().or_else(of_program),
            options: self.options.as_deref().unwrap_or_default(),
            source: source.map(|source| source.text.as_str()),
            program: self.program_name(),
        }
    }
}
