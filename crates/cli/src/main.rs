//! The `clprof` command.

fn main() {}
