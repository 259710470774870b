//! The analyses, on traces made up for the purpose.

mod buffers;
mod figures;
mod headline;
mod identity;
mod live;
mod pace;
mod symbols;

use clprof_analysis::{Query, Report, analyse_stream};
use clprof_scenes::Trace;
use serde_json::{Value, json};

trait Analysed {
    fn report(&self, query: &Query) -> Report;

    fn json(&self) -> Value {
        json!(self.report(&Query::default()))
    }
}

impl Analysed for Trace {
    fn report(&self, query: &Query) -> Report {
        analyse_stream(self.bytes.as_slice(), "app.pftrace", query).unwrap()
    }
}

/// Some keys of each row.
fn pick(rows: &Value, keys: &[&str]) -> Value {
    let row = |row: &Value| keys.iter().map(|&key| row[key].clone()).collect::<Value>();
    rows.as_array().unwrap().iter().map(row).collect()
}
