//! What `clprof run --inspect` found inside the heaviest kernels.

use super::facts::facts;
use super::{Category, Fact};
use serde::{Deserialize, Serialize};

facts! {
    /// A replay of one launch of a kernel variant, after the run. It lies at the end of the trace's first
    /// process, whichever processes ran the variant.
    Inspection = Meta "inspection" {
        /// The kernel.
        kernel_name: String,
        /// The `content` of its [`Variant`](super::Variant).
        content: Option<u64>,
        /// The `options` of that variant.
        options: String,
        /// The number of the launch that was replayed, unless none could be.
        dispatch: Option<u64>,
        /// How long the replay took.
        duration_ns: Option<u64>,
        /// The samples behind the shares.
        samples: u64,
        /// What keeps the kernel from running faster, named as in the JSON of `clprof inspect`.
        limited_by: Option<String>,
        /// The same as a sentence.
        limit: Option<String>,
        /// Its hottest lines, at most 10.
        lines: Vec<HotLine>,
        /// What to change.
        findings: Vec<InspectionFinding>,
        /// What casts doubt on the figures, or why there are none.
        notes: Vec<String>,
        /// The launch's file, if `--capture` kept it.
        capture: Option<String>,
    }

    /// One line in an `Inspection`.
    HotLine {
        /// Its file.
        file: String,
        /// Its number there.
        line: u32,
        /// Its text, unless sources are left out of the trace.
        text: String,
        /// The part of the kernel's time that it causes, from 0 to 1.
        share: f64,
        /// On NVIDIA, what its warps mostly did.
        reason: Option<String>,
    }

    /// One finding in an `Inspection`.
    InspectionFinding {
        /// Its kind and its line, as a heading.
        title: String,
        /// What was measured.
        message: String,
        /// What to change.
        fix: String,
    }
}
