//! Samples by instruction become shares by source line, with each wait charged to its cause.

use crate::{Counts, Instruction, Location, Profile, Sources, Stall};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// One line of source. Every share is a fraction of all the kernel's samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// Its file.
    pub file: String,
    /// Its number there.
    pub line: u32,
    /// Its text, which is empty if the kernel came without source.
    pub text: String,
    /// The time that it causes: its samples, less those in which it waited for another line, and
    /// with those in which others waited for it.
    pub share: f64,
    /// The samples that landed on it.
    pub sampled_share: f64,
    /// `share`, with that of the functions that it calls.
    pub total_share: f64,
    /// The number of samples that landed on it.
    pub samples: u64,
    /// The parts of `share`, by what the warps were doing.
    pub stalls: BTreeMap<Stall, f64>,
    /// The other lines that it waited for, the longest wait first.
    pub waits_for: Vec<Link>,
    /// The other lines that waited for it.
    pub awaited_by: Vec<Link>,
    /// The parts of `share`, by the line that called its function.
    pub called_from: Vec<Link>,
    /// What its instructions did in one launch, on a device that counts by instruction.
    pub counts: Option<Counts>,
    /// Its instructions, if a disassembler was at hand.
    pub assembly: Vec<Assembly>,
}

/// Another line, and the share that ties it to this one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// The other line.
    #[serde(flatten)]
    pub location: Location,
    /// The share.
    pub share: f64,
}

/// One instruction of a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assembly {
    /// Its address.
    pub address: u64,
    /// Its text.
    pub text: String,
    /// The time that it causes.
    pub share: f64,
}

/// The time in a function's instructions that have no line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unattributed {
    /// The function.
    pub function: String,
    /// Its share.
    pub share: f64,
    /// Those of the instructions that have samples, if a disassembler was at hand.
    pub assembly: Vec<Assembly>,
}

impl Line {
    /// Its file and number.
    pub fn location(&self) -> Location {
        Location { file: self.file.clone(), line: self.line }
    }

    /// The part of its samples that only waited for a unit that other lines keep busy.
    pub fn queued_share(&self) -> f64 {
        let sum = |links: &[Link]| links.iter().map(|link| link.share).sum::<f64>();
        (self.sampled_share - sum(&self.waits_for) + sum(&self.awaited_by) - self.share).max(0.0)
    }

    /// What its warps did for the largest part of `share`.
    pub fn main_stall(&self) -> Option<Stall> {
        self.stalls.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(&stall, _)| stall)
    }
}

/// The samples that an instruction is to blame for.
#[derive(Clone)]
struct Blame {
    samples: f64,
    stalls: BTreeMap<Stall, f64>,
}

impl Blame {
    fn sampled(instruction: &Instruction) -> Self {
        let stalls = instruction.stalls.iter().map(|(&stall, &samples)| (stall, samples as f64));
        let mut blame = Self { samples: instruction.samples as f64, stalls: stalls.collect() };
        instruction.shifted.iter().for_each(|(&stall, &samples)| blame.add(stall, samples));
        blame
    }

    fn add(&mut self, stall: Stall, samples: f64) {
        // Waits that were shared out may exceed their samples by a rounding error.
        for sum in [&mut self.samples, self.stalls.entry(stall).or_default()] {
            *sum = (*sum + samples).max(0.0);
        }
    }
}

/// The lines so far.
struct Table<'a> {
    sources: &'a Sources,
    lines: BTreeMap<Location, Line>,
}

impl Table<'_> {
    fn line(&mut self, location: &Location) -> &mut Line {
        self.lines.entry(location.clone()).or_insert_with(|| Line {
            file: location.file.clone(),
            line: location.line,
            text: self.sources.text(location).unwrap_or_default().to_owned(),
            ..Line::default()
        })
    }
}

fn link(links: &mut Vec<Link>, location: &Location, share: f64) {
    match links.iter_mut().find(|link| link.location == *location) {
        Some(link) => link.share += share,
        None if share > 0.0 => links.push(Link { location: location.clone(), share }),
        None => {}
    }
}

/// Adds an instruction that has text. A profile repeats one for each call that reached it.
fn list(assembly: &mut Vec<Assembly>, instruction: &Instruction, share: f64) {
    let (address, Some(text)) = (instruction.address, &instruction.text) else { return };
    match assembly.last_mut() {
        Some(last) if last.address == address && last.text == *text => last.share += share,
        _ => assembly.push(Assembly { address, text: text.clone(), share }),
    }
}

/// The lines of a profile and the time that has no line, each with the largest share first.
pub fn attribute(profile: &Profile, sources: &Sources) -> (Vec<Line>, Vec<Unattributed>) {
    let instructions = &profile.instructions;
    let total = profile.samples().max(1) as f64;
    // Frames in the driver's own files drop out, so a builtin counts for the line that calls it.
    let user_frames = |it: &Instruction| -> Vec<Location> {
        it.frames.iter().filter_map(|frame| sources.resolve(frame)).collect()
    };
    let frames: Vec<_> = instructions.iter().map(user_frames).collect();
    let mut blames: Vec<_> = instructions.iter().map(Blame::sampled).collect();
    let mut table = Table { sources, lines: BTreeMap::new() };

    for (waiter, instruction) in instructions.iter().enumerate() {
        for wait in &instruction.waits {
            // A wait for an instruction without a line stays where the user can see it.
            let Some(cause) = frames.get(wait.cause).and_then(|it| it.first()) else { continue };
            blames[waiter].add(wait.stall, -wait.samples);
            blames[wait.cause].add(wait.stall, wait.samples);
            if let Some(waiting) = frames[waiter].first().filter(|&waiting| waiting != cause) {
                link(&mut table.line(waiting).waits_for, cause, wait.samples / total);
                link(&mut table.line(cause).awaited_by, waiting, wait.samples / total);
            }
        }
    }

    let mut unattributed = BTreeMap::<&str, Unattributed>::new();
    for ((instruction, frames), blame) in instructions.iter().zip(&frames).zip(&blames) {
        let share = blame.samples / total;
        let Some((own, callers)) = frames.split_first() else {
            if share > 0.0 {
                let function = unattributed.entry(&instruction.function).or_default();
                function.function.clone_from(&instruction.function);
                function.share += share;
                list(&mut function.assembly, instruction, share);
            }
            continue;
        };
        for frame in frames.iter().collect::<BTreeSet<_>>() {
            table.line(frame).total_share += share;
        }
        let line = table.line(own);
        line.share += share;
        line.samples += instruction.samples;
        line.sampled_share = line.samples as f64 / total;
        for (&stall, samples) in blame.stalls.iter().filter(|(_, samples)| **samples > 1e-6) {
            *line.stalls.entry(stall).or_default() += samples / total;
        }
        if let Some(caller) = callers.iter().find(|&caller| caller != own) {
            link(&mut line.called_from, caller, share);
        }
        if let Some(counts) = instruction.counts {
            *line.counts.get_or_insert_default() += counts;
        }
        list(&mut line.assembly, instruction, share);
    }

    let mut lines: Vec<_> = table.lines.into_values().collect();
    lines.sort_by(|a, b| b.share.total_cmp(&a.share));
    for line in &mut lines {
        for links in [&mut line.waits_for, &mut line.awaited_by, &mut line.called_from] {
            links.sort_by(|a, b| b.share.total_cmp(&a.share));
        }
    }
    let mut unattributed: Vec<_> = unattributed.into_values().collect();
    unattributed.sort_by(|a, b| b.share.total_cmp(&a.share));
    (lines, unattributed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Listing, Wait};

    fn instruction(frames: &[(&str, u32)], samples: u64) -> Instruction {
        let frames = frames.iter().map(|&(file, line)| Location { file: file.into(), line });
        Instruction {
            function: "k".into(),
            frames: frames.collect(),
            samples,
            ..Default::default()
        }
    }

    fn attributed(instructions: Vec<Instruction>) -> (Vec<Line>, Vec<Unattributed>) {
        let sources = Sources(vec![Listing::new("k.cl", "a\nb\nc"), Listing::new("k.h", "h")]);
        attribute(&Profile { instructions, ..Profile::default() }, &sources)
    }

    #[test]
    fn a_wait_is_charged_to_its_cause_and_shown_at_both_ends() {
        let stall = Stall::LongScoreboard;
        let waiter = Instruction {
            stalls: [(stall, 6), (Stall::Selected, 1)].into(),
            waits: vec![Wait { cause: 0, stall, samples: 6.0 }],
            ..instruction(&[("<kernel>", 2)], 7)
        };
        let (lines, _) = attributed(vec![instruction(&[("<kernel>", 1)], 1), waiter]);
        let shares: Vec<_> =
            lines.iter().map(|it| (&*it.text, it.share, it.sampled_share)).collect();
        assert_eq!(shares, [("a", 0.875, 0.125), ("b", 0.125, 0.875)]);
        assert_eq!(lines[0].stalls, [(stall, 0.75)].into());
        assert_eq!(lines[1].stalls, [(Stall::Selected, 0.125)].into());
        assert_eq!(lines[0].awaited_by, [Link { location: lines[1].location(), share: 0.75 }]);
        assert_eq!(lines[1].waits_for, [Link { location: lines[0].location(), share: 0.75 }]);
    }

    #[test]
    fn builtins_count_for_their_caller_and_functions_add_up_at_theirs() {
        let (lines, unattributed) = attributed(vec![
            instruction(&[("/driver/sin.cl", 9), ("k.h", 1), ("k.cl", 3)], 4),
            instruction(&[("k.h", 1), ("k.cl", 2)], 2),
            instruction(&[("k.cl", 3)], 1),
            instruction(&[("k.cl", 0)], 1),
        ]);
        let shares: Vec<_> = lines.iter().map(|it| (&*it.text, it.share, it.total_share)).collect();
        assert_eq!(shares, [("h", 0.75, 0.75), ("c", 0.125, 0.625), ("b", 0.0, 0.25)]);
        let callers: Vec<_> = lines[0].called_from.iter().map(|it| it.location.line).collect();
        assert_eq!(callers, [3, 2]);
        assert_eq!(
            unattributed,
            [Unattributed { function: "k".into(), share: 0.125, assembly: Vec::new() }]
        );
    }
}
