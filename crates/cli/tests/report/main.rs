//! The reader and the report, on traces made up for the purpose. `UPDATE_EXPECT=1` rewrites the
//! snapshots.

mod builder;
mod command;
mod figures;
mod input;
mod scenes;
mod symbols;
mod text;
