//! The hottest lines of the kernels that `clprof run --inspect` replayed.

use crate::tables::Row;
use crate::{Analysis, Context, Report};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::Inspection;
use serde::Serialize;
use std::io;

/// The most that are kept, however many traces there are.
const MOST: usize = 1000;

#[derive(Clone, Debug, Serialize)]
pub struct Inspected {
    /// The variant's label, as in the table of kernels.
    pub label: String,
    #[serde(flatten)]
    pub inspection: Inspection,
}

#[derive(Clone, Default)]
pub struct InspectionAnalysis(Vec<Inspection>);

impl Analysis for InspectionAnalysis {
    type Output = Vec<Inspected>;

    // A selection applies through the kernels that it leaves in the table.
    const TAKES_UNSELECTED: bool = true;

    #[inline]
    fn add(&mut self, event: &Event, _: &Context) {
        if let Kind::Fact(AnyFact::Inspection(inspection)) = event.kind
            && self.0.len() < MOST
        {
            self.0.push(inspection.clone());
        }
    }

    fn snapshot(&self, _: &Context, earlier: &Report) -> io::Result<Vec<Inspected>> {
        let labelled = |inspection: &Inspection| {
            let mut rows = earlier.kernels.iter().flat_map(Row::parts);
            let row = rows.find(|row| is_of(inspection, row))?;
            Some(Inspected { label: row.label().to_owned(), inspection: inspection.clone() })
        };
        Ok(self.0.iter().filter_map(labelled).collect())
    }
}

/// An inspection that only says which variant it is of: that of `row`.
pub fn for_variant(row: &Row) -> Inspection {
    let kernel = row.kernel.as_ref();
    Inspection {
        kernel_name: row.mangled_name.as_ref().unwrap_or(&row.name).clone(),
        content: kernel.and_then(|kernel| kernel.content),
        options: kernel.and_then(|kernel| kernel.options.clone()).unwrap_or_default(),
        ..Inspection::default()
    }
}

/// Whether an inspection is of the variant of `row`.
pub fn is_of(inspection: &Inspection, row: &Row) -> bool {
    let Inspection { kernel_name, content, options, .. } = for_variant(row);
    (kernel_name, content, options)
        == (inspection.kernel_name.clone(), inspection.content, inspection.options.clone())
}
