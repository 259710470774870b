//! Lines up the measures of all runs, by name, variant and shape, and makes the rows of a table.

use super::measure::Measure;
use super::pairing::Pairing;
use super::row::{Cell, Judge, Row};
use super::run::{Measured, Measures, Run, Table, Variant};
use crate::tables::Shape;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The runs of both sides. Neither is empty.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub old: &'a [Run],
    pub new: &'a [Run],
}

/// A variant, transfer, call or range in all runs.
#[derive(Default)]
pub struct Entry {
    pub name: String,
    /// A variant's label in the old runs and in the new, where it has one.
    pub labels: [Option<String>; 2],
    pub cells: Vec<Cell>,
}

impl Entry {
    pub fn cell_list(&self) -> Vec<&Cell> {
        self.cells.iter().collect()
    }
}

impl<'a> Sides<'a> {
    /// The old runs and then the new.
    pub fn all(self) -> impl Iterator<Item = &'a Run> {
        self.old.iter().chain(self.new)
    }

    /// An entry for each name in one table of the runs, in the order of the names.
    pub fn by_name(self, table: fn(&Run) -> &Table) -> Vec<Entry> {
        let mut names = BTreeMap::<&str, Vec<(usize, &Measures)>>::new();
        for (index, run) in self.all().enumerate() {
            for (name, measures) in table(run) {
                names.entry(name).or_default().push((index, measures));
            }
        }
        names.into_iter().map(|(name, runs)| self.entry(name, runs)).collect()
    }

    /// An entry for each variant. Those of one kernel stand together.
    pub fn kernels(self) -> Vec<Entry> {
        #[derive(Default)]
        struct Kernel<'a> {
            pairing: Pairing,
            /// For each paired variant, the runs that have it.
            variants: Vec<Vec<(usize, &'a Variant)>>,
        }

        let mut kernels = BTreeMap::<&str, Kernel>::new();
        for (index, run) in self.all().enumerate() {
            for (name, variants) in &run.kernels {
                let kernel = kernels.entry(name).or_default();
                let identities: Vec<_> = variants.iter().map(|variant| &variant.identity).collect();
                for (number, variant) in kernel.pairing.pair(&identities).into_iter().zip(variants)
                {
                    kernel.variants.resize(kernel.variants.len().max(number + 1), Vec::new());
                    kernel.variants[number].push((index, variant));
                }
            }
        }
        let mut entries = Vec::new();
        for (name, kernel) in kernels {
            for runs in kernel.variants {
                let label = |is_new: bool| {
                    let mut of_side =
                        runs.iter().filter(|(index, _)| (*index >= self.old.len()) == is_new);
                    of_side.next().map(|(_, variant)| variant.label.clone())
                };
                let measures = runs.iter().map(|(index, variant)| (*index, &variant.measures));
                entries.push(Entry {
                    labels: [label(false), label(true)],
                    ..self.entry(name, measures)
                });
            }
        }
        entries
    }

    /// `runs` gives the measures of those runs that have the entry, each with its index in `all`.
    fn entry<'m>(self, name: &str, runs: impl IntoIterator<Item = (usize, &'m Measures)>) -> Entry {
        let mut cells = BTreeMap::<Shape, Cell>::new();
        for (index, measures) in runs {
            for measured @ &Measured { shape, .. } in measures {
                let none = |runs: &[Run]| vec![Measure::default(); runs.len()];
                let empty = || Cell {
                    shape,
                    old: none(self.old),
                    new: none(self.new),
                    medians_ns: [None; 2],
                };
                let cell = cells.entry(shape).or_insert_with(empty);
                let (measure, median_ns) = match index.checked_sub(self.old.len()) {
                    None => (&mut cell.old[index], &mut cell.medians_ns[0]),
                    Some(index) => (&mut cell.new[index], &mut cell.medians_ns[1]),
                };
                measure.add(&measured.measure);
                *median_ns = median_ns.iter().copied().chain(measured.median_ns).min();
            }
        }
        Entry { name: name.to_owned(), labels: [None, None], cells: cells.into_values().collect() }
    }
}

/// A row for each entry.
pub fn rows(entries: &[Entry], judge: &Judge) -> Vec<Row> {
    sorted(entries.iter().map(|entry| row(entry, judge)).collect())
}

/// A row for each kernel name, with the rows of its variants inside.
pub fn kernel_rows(variants: &[Entry], judge: &Judge) -> Vec<Row> {
    let kernel = |entries: &[Entry]| {
        let cells: Vec<_> = entries.iter().flat_map(|entry| &entry.cells).collect();
        let mut kernel =
            Row { variants: rows(entries, judge), ..judge.row(&entries[0].name, &cells) };
        kernel.regression |= kernel.variants.iter().any(|variant| variant.regression);
        kernel
    };
    sorted(variants.chunk_by(|a, b| a.name == b.name).map(kernel).collect())
}

fn row(entry: &Entry, judge: &Judge) -> Row {
    let [old_label, new_label] = &entry.labels;
    let name = new_label.as_ref().or(old_label.as_ref()).unwrap_or(&entry.name);
    let mut row = judge.row(name, &entry.cell_list());
    row.old_name = old_label.clone().filter(|label| label != name);
    if entry.cells.iter().any(|cell| cell.shape != Shape::default()) {
        row.shapes = sorted(entry.cells.iter().map(|cell| judge.shape_row(name, cell)).collect());
        row.regression |= row.shapes.iter().any(|shape| shape.regression);
    }
    row
}

/// Puts the rows that moved most first.
pub fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_key(|row| Reverse(row.moved_ns()));
    rows
}
