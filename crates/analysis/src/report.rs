//! The list of analyses, and the report that their results make up.

use crate::names::ObjectNames;
use crate::processes::Processes;
use crate::selection::Selector;
use crate::sources::Sources;
use crate::stacks::Stacks;
use crate::variants::Variants;
use crate::{
    Query, activity, advice, allocations, buffers, caveats, failed_builds, faults, headline,
    inspections, listings, objects, processes, ranges, sites, sum, tables, telemetry, timeline,
};
use clprof_format::read::{Event, Tail};
use serde::Serialize;
use std::io;
use std::path::PathBuf;

/// The version of the JSON. Keys are added without changing it.
const SCHEMA: u32 = 1;

/// An analysis of the events, whose result is one field of the [`Report`].
pub trait Analysis: Default {
    type Output;

    /// Whether it also gets the events that the query's selection leaves out.
    const TAKES_UNSELECTED: bool = false;

    /// Whether its answer is left empty when only a part of the run is selected.
    const NEEDS_WHOLE_RUN: bool = false;

    /// Takes the next event, which `context` has already seen. A trace may be of any length, so
    /// an analysis must not keep something of every event in memory.
    fn add(&mut self, event: &Event, context: &Context);

    /// The answer for the events so far. In `earlier`, only the fields of the analyses that are
    /// listed above this one are filled in.
    fn snapshot(&self, context: &Context, earlier: &Report) -> io::Result<Self::Output>;
}

/// What every analysis may look up.
pub struct Context<'a> {
    pub query: &'a Query,
    pub processes: Processes,
    pub sources: Sources,
    pub variants: Variants,
    pub names: ObjectNames,
    pub stacks: Stacks,
    pub selector: Selector,
    /// Whether the latest event is in the query's selection.
    pub is_selected: bool,
}

impl<'a> Context<'a> {
    pub(crate) fn new(query: &'a Query) -> Self {
        let (processes, sources, variants, names, selector) = Default::default();
        Self {
            query,
            processes,
            sources,
            variants,
            names,
            stacks: Stacks::new(&query.stacks),
            selector,
            is_selected: true,
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, event: &Event) {
        self.processes.add(event);
        self.sources.add(event);
        self.variants.add(event, &self.sources);
        self.names.add(event);
        self.stacks.add(event);
        self.is_selected = self.selector.selects(event, self.variants.current());
    }
}

/// A row is `field: Analysis => Output,`. It makes a field of the report, and runs its analysis.
macro_rules! analyses {
    ($($(#[$attribute:meta])* $field:ident: $analysis:ty => $output:ty,)*) => {
        /// What the traces say. Its serialisation is the JSON report.
        #[derive(Debug, Default, Serialize)]
        pub struct Report {
            pub schema: u32,
            /// Whether every file is whole, no record was lost, and every process reached an end of
            /// its own choosing.
            pub complete: bool,
            pub lost_records: u64,
            pub traces: Vec<String>,
            #[serde(flatten)]
            pub caveats: caveats::Caveats,
            /// The order of the rows.
            #[serde(skip)]
            pub sort: tables::Sort,
            /// Whether the user chose how rows are grouped or ordered, and so wants to see them.
            #[serde(skip)]
            pub is_customised: bool,
            $($(#[$attribute])* pub $field: $output,)*
        }

        #[derive(Default)]
        pub(crate) struct Analyses {
            $($field: $analysis,)*
        }

        impl Analyses {
            pub fn add(&mut self, event: &Event, context: &Context) {
                $(if context.is_selected || <$analysis>::TAKES_UNSELECTED {
                    self.$field.add(event, context);
                })*
            }

            fn fill(&self, report: &mut Report, context: &Context) -> io::Result<()> {
                $(if context.query.selection.is_all() || !<$analysis>::NEEDS_WHOLE_RUN {
                    report.$field = self.$field.snapshot(context, report)?;
                })*
                Ok(())
            }
        }
    };
}

analyses! {
    #[serde(flatten)]
    timeline: timeline::TimelineAnalysis => timeline::Timeline,
    kernels: tables::KernelAnalysis => Vec<tables::Row>,
    transfers: tables::TransferAnalysis => Vec<tables::Row>,
    calls: tables::CallAnalysis => Vec<tables::Row>,
    ranges: ranges::RangeAnalysis => Vec<ranges::Range>,
    #[serde(flatten)]
    objects: objects::ObjectAnalysis => objects::Objects,
    #[serde(flatten)]
    buffers: buffers::BufferAnalysis => buffers::Buffers,
    /// Indexed by [`Event::process`].
    processes: processes::ProcessTotals => Vec<processes::Process>,
    #[serde(flatten)]
    sites: sites::SiteAnalysis => sites::Sites,
    telemetry: telemetry::TelemetryAnalysis => Vec<telemetry::Telemetry>,
    failures: faults::FailureAnalysis => Vec<faults::Failure>,
    failed_builds: failed_builds::FailedBuildAnalysis => Vec<failed_builds::FailedBuild>,
    unfinished: faults::UnfinishedAnalysis => Vec<faults::Unfinished>,
    inspections: inspections::InspectionAnalysis => Vec<inspections::Inspected>,
    advice: advice::AdviceAnalysis => Vec<advice::Advice>,
    headline: headline::HeadlineAnalysis => Vec<String>,
    #[serde(skip)]
    activity: activity::ActivityAnalysis => activity::Activity,
    #[serde(skip)]
    listings: listings::ListingAnalysis => listings::Listings,
    #[serde(skip)]
    allocations: allocations::AllocationAnalysis => allocations::Allocations,
}

impl Analyses {
    pub fn snapshot(
        &self,
        context: &Context,
        paths: &[PathBuf],
        tails: &[Tail],
    ) -> io::Result<Report> {
        let processes = &context.processes;
        let mut report = Report {
            schema: SCHEMA,
            complete: tails.iter().all(|tail| *tail == Tail::Whole)
                && processes.iter().all(|process| process.complete && process.lost_records == 0),
            lost_records: sum(processes.iter().map(|process| process.lost_records)),
            traces: paths.iter().map(|path| path.display().to_string()).collect(),
            sort: context.query.sort,
            is_customised: context.query.sort != tables::Sort::default()
                || context.query.group_by.iter().any(|&group| group != tables::Group::Name),
            ..Report::default()
        };
        self.fill(&mut report, context)?;
        report.caveats = caveats::of(&report, paths, tails);
        report.caveats.warnings.extend(context.selector.warnings.iter().cloned());
        report.caveats.notes.extend(context.selector.notes());
        Ok(report)
    }
}

impl Report {
    /// Cuts each table of timings to its first rows.
    pub fn keep_first(&mut self, rows: usize) {
        for table in [&mut self.kernels, &mut self.transfers, &mut self.calls] {
            table.truncate(rows);
        }
        self.ranges.truncate(rows);
        self.buffers.keep_first(rows);
    }
}
