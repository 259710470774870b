//! The shape of a command, by which both the tables and the timeline group commands.

use clprof_format::schema::Direction;
use serde::Serialize;

/// A launch's sizes or a transfer's direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Shape {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global: Option<[u64; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<[u64; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<Direction>,
}
