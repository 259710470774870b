//! Every format, on traces made up for the purpose. `UPDATE_EXPECT=1` rewrites the snapshots.

mod input;
mod inspection;
mod text;
