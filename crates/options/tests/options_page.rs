//! `docs/options.md` is made from the table of options. `UPDATE_DOCS=1 cargo test` writes it again.

use clprof_options::{OPTIONS, Spec};
use std::{env, fs, path::Path};

/// Everything after this line is generated.
const MARKER: &str = "<!-- Made from crates/options/src/table.rs by UPDATE_DOCS=1 cargo test -p clprof-options -->\n";

fn row(spec: &Spec) -> String {
    let flag = format!("--{} {}", spec.name(), spec.value).replace(" [=", "[=");
    let default =
        if spec.default.is_empty() { String::new() } else { format!("`{}`", spec.default) };
    let cells =
        [&format!("`{}`", flag.trim()), &format!("`{}`", spec.variable()), &default, spec.help()];
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

fn tables() -> String {
    let table = |specs: &[Spec]| {
        let head = "| Flag | Variable | Default | Meaning |\n|---|---|---|---|";
        format!(
            "\n## {}\n\n{head}\n{}",
            specs[0].section,
            specs.iter().map(row).collect::<String>()
        )
    };
    OPTIONS.chunk_by(|a, b| a.section == b.section).map(table).collect()
}

#[test]
fn the_options_page_is_fresh() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/options.md");
    let page = fs::read_to_string(&path).unwrap();
    let (introduction, generated) = page.split_once(MARKER).expect("the page has its marker");
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(&path, [introduction, MARKER, &tables()].concat()).unwrap();
    }
    assert!(generated == tables(), "docs/options.md is stale; run this test with UPDATE_DOCS=1");
}
