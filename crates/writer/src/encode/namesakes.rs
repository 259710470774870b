//! Remarks that tell the slices of a kernel from those of other variants with its name.
//!
//! A report can compare all variants of a name. The writer knows only those launched so far, and
//! cannot rename slices that it has written. So the first variant of a name gets no remark, and each
//! later one gets what tells it from those before it.

use clprof_format::schema::{Variant, program_name};
use clprof_text::namesakes::{Namesake, remarks};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// A new variant is compared with this many earlier ones. Past [`MOST_OF_A_NAME`], it gets no remark.
const MOST_COMPARED: usize = 32;
const MOST_OF_A_NAME: usize = 1024;

/// Bounds on what is remembered, for programs that generate kernels without end.
const MOST_VARIANTS: usize = 16_384;
const MOST_SOURCE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Namesakes {
    /// The live programs that have a source or a name, by id.
    programs: FxHashMap<u64, Program>,
    by_name: FxHashMap<String, Vec<Launched>>,
    variants: usize,
    source_bytes: usize,
}

#[derive(Clone, Default)]
struct Program {
    source: Option<Rc<str>>,
    name: Option<String>,
}

/// A variant that has been launched. One that a later program holds again keeps its remark.
struct Launched {
    content: Option<u64>,
    options: String,
    given_name: Option<String>,
    source: Option<Rc<str>>,
    program: Option<u64>,
    remark: Option<Rc<str>>,
}

impl Namesakes {
    pub fn add_source(&mut self, program: u64, source: &[u8]) {
        if self.source_bytes + source.len() <= MOST_SOURCE_BYTES
            && let Ok(source) = str::from_utf8(source)
        {
            self.source_bytes += source.len();
            self.programs.entry(program).or_default().source = Some(source.into());
        }
    }

    pub fn name_program(&mut self, program: u64, name: &str) {
        self.programs.entry(program).or_default().name = Some(name.to_owned());
    }

    pub fn forget_program(&mut self, program: u64) {
        let source = self.programs.remove(&program).and_then(|program| program.source);
        // A source that a launched variant shares stays in memory.
        self.source_bytes -=
            source.filter(|text| Rc::strong_count(text) == 1).map_or(0, |text| text.len());
    }

    /// The remark for the slices of a variant that is about to have its first launch.
    pub fn remark(&mut self, variant: &Variant) -> Option<Rc<str>> {
        if self.variants == MOST_VARIANTS {
            return None;
        }
        let program = variant.program.and_then(|id| self.programs.get(&id));
        let Program { source, name } = program.cloned().unwrap_or_default();
        let mut new = Launched {
            content: variant.content,
            options: variant.options.clone(),
            given_name: variant.label.clone().or(name),
            source,
            program: variant.program,
            remark: None,
        };
        let earlier = self.by_name.entry(variant.kernel_name.clone()).or_default();
        if let Some(same) = earlier.iter().find(|old| old.is_same_as(&new)) {
            return same.remark.clone();
        }
        if earlier.len() == MOST_OF_A_NAME {
            return None;
        }
        let compared = earlier.iter().take(MOST_COMPARED).chain([&new]);
        let mut remark = remarks(&Vec::from_iter(compared.map(Launched::as_namesake))).pop()?;
        // It may differ only by lacking something, or by something that an earlier remark already names.
        if earlier.iter().any(|old| old.remark.as_deref().unwrap_or_default() == remark) {
            let number =
                new.program.map_or_else(|| format!("#{}", earlier.len() + 1), program_name);
            remark = if remark.is_empty() { number } else { format!("{remark}, {number}") };
        }
        new.remark = (!remark.is_empty()).then(|| remark.into());
        self.variants += 1;
        earlier.push(new);
        earlier.last()?.remark.clone()
    }
}

impl Launched {
    fn is_same_as(&self, other: &Self) -> bool {
        (self.content, &self.options, &self.given_name)
            == (other.content, &other.options, &other.given_name)
            && (self.content.is_some() || self.program == other.program)
    }

    fn as_namesake(&self) -> Namesake<'_> {
        Namesake {
            given_name: self.given_name.as_deref(),
            options: &self.options,
            source: self.source.as_deref(),
            program: self.program.map(program_name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variant_after_the_first_gets_a_remark_of_its_own() {
        let programs =
            [("a;", "-DADD"), ("a;", "-DMUL"), ("b;", "-DADD"), ("a;", "-DMUL"), ("a;", "")];
        let mut namesakes = Namesakes::default();
        let remarks = (0..).zip(programs).map(|(id, (source, options))| {
            namesakes.add_source(id, source.as_bytes());
            let content = Some(source.as_bytes()[0].into());
            let variant = Variant {
                program: Some(id),
                content,
                options: options.into(),
                ..Variant::default()
            };
            let remark = namesakes.remark(&variant);
            namesakes.forget_program(id);
            remark.as_deref().unwrap_or_default().to_owned()
        });
        assert_eq!(Vec::from_iter(remarks), ["", "-DMUL", "-DADD, b", "-DMUL", "clkp_p4"]);
        assert_eq!(namesakes.source_bytes, 4 * "a;".len());
    }
}
