//! All that is known about one launch, which is also the JSON of `clprof inspect`.

use crate::{Hardware, Line, Listing, Location, Profile, Sources, Stall, Unattributed, lines};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The file that the locations of a profile by PTX instruction name.
pub const PTX_FILE: &str = "ptx";

/// The result of inspecting one launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    /// The kernel's name.
    pub kernel: String,
    /// Which launch of that name was captured.
    pub dispatch: u64,
    /// The device that it was inspected on.
    pub device: String,
    /// The global size.
    pub global: Vec<u64>,
    /// The local size, unless it was left to the driver.
    pub local: Option<Vec<u64>>,
    /// How long one launch takes.
    pub duration_ns: Option<u64>,
    /// Whether the launch gave the captured outputs.
    pub matches: bool,
    /// The samples behind the shares.
    pub samples: u64,
    /// Whether `lines` are those of the compiler's PTX, because the kernel has no source lines.
    pub by_ptx: bool,
    /// Each line that has instructions, the hottest first.
    pub lines: Vec<Line>,
    /// The time in instructions that have no line.
    pub unattributed: Vec<Unattributed>,
    /// All samples by what the warp was doing, as shares.
    pub stalls: BTreeMap<Stall, f64>,
    /// The counters, and what follows from them.
    #[serde(flatten)]
    pub hardware: Hardware,
    /// What casts doubt on the figures.
    pub warnings: Vec<String>,
    /// What else to know, such as why something is missing.
    pub notes: Vec<String>,
    /// The files that `lines` lie in.
    #[serde(skip)]
    pub sources: Sources,
}

impl Inspection {
    /// Adds what a device measured. `sources` are those that the kernel was built from.
    pub fn add(&mut self, profile: Option<&Profile>, hardware: Option<Hardware>, sources: Sources) {
        let no_profile = Profile::default();
        let profile = profile.unwrap_or(&no_profile);
        self.by_ptx = profile.ptx.is_some();
        self.sources = match &profile.ptx {
            Some(ptx) => Sources(vec![Listing::new(PTX_FILE, ptx)]),
            None => sources,
        };
        self.samples = profile.samples();
        if self.samples > 0 {
            (self.lines, self.unattributed) = lines::attribute(profile, &self.sources);
            let stalls = profile.instructions.iter().flat_map(|it| &it.stalls);
            for (&stall, &samples) in stalls.filter(|(_, samples)| **samples > 0) {
                *self.stalls.entry(stall).or_default() += samples as f64 / self.samples as f64;
            }
        }
        if profile.dropped > 0 {
            self.warnings.push(format!(
                "The sampler lost {}, and the shares are of the other {}.",
                clprof_text::counted(profile.dropped, "sample"),
                clprof_text::count(self.samples)
            ));
        }
        self.hardware = hardware.unwrap_or_default();
        for finding in &mut self.hardware.findings {
            let location = finding.location.take();
            finding.location = location.and_then(|it| user_line(&it, profile, &self.sources));
        }
    }
}

/// The user's line for a compiler's. For one inside a builtin, it is the hottest call of that.
fn user_line(location: &Location, profile: &Profile, sources: &Sources) -> Option<Location> {
    sources.resolve(location).or_else(|| {
        let there = profile.instructions.iter().filter(|it| it.frames.first() == Some(location));
        there.max_by_key(|it| it.samples)?.frames.iter().find_map(|frame| sources.resolve(frame))
    })
}
