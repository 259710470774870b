//! Turns what the user asked to tune into the axes of a search, and a choice on each into a launch.

use super::space::{self, Space};
use super::{Macro, Plan};
use crate::build::{captured_value, mentions};
use crate::protocol::{DeviceFacts, KernelFacts};
use crate::replay::fit;
use crate::trial::{Launch, items};
use crate::{Build, Define};
use anyhow::{Result, anyhow, ensure};
use clprof_capture::{Capture, Shape};

/// Choosing the next candidate looks at all of them, which must stay quicker than running one.
const MOST_CANDIDATES: usize = 100_000;

/// The axes are the macros, then the options, then the local size.
pub struct Candidates<'a> {
    capture: &'a Capture<'a>,
    plan: &'a Plan,
    /// The local sizes to try unless the user has listed some. None leaves it to the driver.
    locals: Vec<Option<Vec<u64>>>,
}

impl<'a> Candidates<'a> {
    /// Refuses a plan that cannot mean what its author thinks. It needs no device.
    pub fn check(capture: &Capture, plan: &Plan) -> Result<()> {
        let texts = || capture.programs.iter().chain(&capture.headers).copied();
        let options = || capture.manifest.programs.iter().map(|program| program.options.as_bytes());
        if !plan.macros.is_empty() || !plan.options.is_empty() {
            Build { options: "-w".into(), ..Build::default() }.check(capture)?;
        }
        for (index, Macro { name, .. }) in plan.macros.iter().enumerate() {
            ensure!(
                plan.macros[..index].iter().all(|it| it.name != *name),
                "--define names {name} twice"
            );
            ensure!(
                texts().chain(options()).any(|text| mentions(text, name)),
                "--define names {name}, which the program never uses"
            );
        }
        Ok(())
    }

    pub fn new(
        capture: &'a Capture,
        plan: &'a Plan,
        device: &DeviceFacts,
        kernel: &KernelFacts,
    ) -> Self {
        let shape = &capture.manifest.shape;
        let mut locals = vec![shape.local.clone()];
        if kernel.required_local.is_none() {
            let largest = space::largest_safe_group(&capture.manifest, kernel);
            // The driver's own choice could be any size.
            locals.extend((largest == kernel.largest_group).then_some(None));
            let sizes = space::local_sizes(
                &shape.global,
                &device.largest_local,
                largest,
                kernel.preferred_multiple,
            );
            locals.extend(sizes.into_iter().map(Some));
            let mut seen = std::collections::HashSet::new();
            locals.retain(|local| seen.insert(local.clone()));
        }
        Self { capture, plan, locals }
    }

    pub fn space(&self) -> Result<Space> {
        let in_line =
            |choices: usize| (0..choices).map(|choice| vec![choice as f64]).collect::<Vec<_>>();
        let mut axes: Vec<_> = self.plan.macros.iter().map(|it| in_line(it.values.len())).collect();
        axes.extend(self.plan.options.iter().map(|_| in_line(2)));
        // The driver's choice is placed among the usual sizes, whose neighbours are worth trying.
        let usual = self.locals.iter().flatten().next().cloned().unwrap_or_default();
        let place = |local: &Option<Vec<u64>>| {
            local.as_ref().unwrap_or(&usual).iter().map(|&size| (size as f64).log2()).collect()
        };
        axes.push(match self.plan.locals.len() {
            0 => self.locals.iter().map(place).collect(),
            listed => in_line(listed),
        });
        let count = axes.iter().try_fold(1_usize, |count, axis| count.checked_mul(axis.len()));
        ensure!(
            count.is_some_and(|count| count <= MOST_CANDIDATES),
            "there are over {} combinations; give fewer values, or a few sizes with --local",
            clprof_text::count(MOST_CANDIDATES as u64)
        );
        Ok(Space::new(axes))
    }

    /// How many ways to build there are. Call it once the space has proved small enough.
    pub fn builds(&self) -> usize {
        let macros = self.plan.macros.iter().map(|it| it.values.len());
        macros.product::<usize>() << self.plan.options.len()
    }

    /// The choices that come nearest to the captured launch.
    pub fn start(&self) -> Vec<usize> {
        let captured = |it: &Macro| {
            let value = captured_value(self.capture, &it.name);
            it.values.iter().position(|candidate| Some(candidate) == value.as_ref()).unwrap_or(0)
        };
        self.plan
            .macros
            .iter()
            .map(captured)
            .chain(self.plan.options.iter().map(|_| 0))
            .chain([0])
            .collect()
    }

    fn defines(&self, choices: &[usize]) -> Vec<Define> {
        let define = |(it, &choice): (&Macro, &usize)| Define {
            name: it.name.clone(),
            value: it.values[choice].clone(),
        };
        self.plan.macros.iter().zip(choices).map(define).collect()
    }

    pub fn build(&self, choices: &[usize]) -> Build {
        let defines =
            self.defines(choices).into_iter().map(|it| format!("-D {}={}", it.name, it.value));
        let options = self.plan.options.iter().zip(&choices[self.plan.macros.len()..]);
        let options = options.filter(|(_, choice)| **choice == 1).map(|(option, _)| option.clone());
        Build { options: defines.chain(options).collect::<Vec<_>>().join(" "), ..Build::default() }
    }

    /// The launch of these choices, given the kernel that their build gave. There is none if its
    /// local size is one that we chose, and does not suit that kernel or its global size.
    pub fn launch(
        &self,
        choices: &[usize],
        kernel: Option<&KernelFacts>,
    ) -> Result<Option<Launch>> {
        let (manifest, defines, choice) =
            (&self.capture.manifest, self.defines(choices), choices[choices.len() - 1]);
        let dimensions = manifest.shape.global.len();
        let evaluate = |flag: &str, sizes: &super::Sizes| {
            fit(
                flag,
                &sizes.evaluate(&defines).map_err(|why| anyhow!("{flag}: {why}"))?,
                dimensions,
            )
        };
        let global = match &self.plan.global {
            Some(global) => evaluate("--global", global)?,
            None => manifest.shape.global.clone(),
        };
        let local = match (
            self.plan.locals.get(choice),
            kernel.and_then(|it| it.required_local.as_ref()),
        ) {
            (Some(listed), _) => Some(evaluate("--local", listed)?),
            (None, Some(required)) => Some(required.iter().copied().take(dimensions).collect()),
            (None, None) => {
                let suits = |local: &Vec<u64>| {
                    kernel.is_none_or(|kernel| {
                        items(local) <= space::largest_safe_group(manifest, kernel)
                    }) && global.iter().zip(local).all(|(whole, &size)| whole.is_multiple_of(size))
                };
                match &self.locals[choice] {
                    Some(local) if choice > 0 && !suits(local) => return Ok(None),
                    local => local.clone(),
                }
            }
        };
        let shape = Shape { global, local, offset: manifest.shape.offset.clone() };
        Ok(Some(Launch::new(manifest, self.build(choices), shape)))
    }
}
