//! The fields of facts in `docs/trace-schema.md` are made from the schema's sources.
//! `UPDATE_DOCS=1 cargo test -p clprof-format` writes them again.

use std::path::Path;
use std::{env, fs};

/// The lines between these two are generated.
const BEGIN: &str =
    "<!-- Made from crates/format/src/schema by UPDATE_DOCS=1 cargo test -p clprof-format -->\n";
const END: &str = "<!-- End of the generated part -->\n";

/// A struct or field of a `facts!` block: its first line, and the comment above that.
struct Item<'a> {
    line: &'a str,
    comment: String,
}

fn items(source: &str) -> Vec<Item<'_>> {
    let blocks = source.split("\nfacts! {\n").skip(1).filter_map(|rest| rest.split("\n}\n").next());
    let (mut items, mut comment, mut rename) = (Vec::new(), Vec::new(), None);
    for line in blocks.flat_map(str::lines).map(str::trim) {
        if let Some(text) = line.strip_prefix("/// ") {
            comment.push(text);
        } else if let Some(attribute) = line.strip_prefix("#[serde(rename = ") {
            rename = attribute.split('"').nth(1);
        } else if !comment.is_empty() && !line.starts_with('#') {
            let comment = without_links(&std::mem::take(&mut comment).join(" "));
            items.push(Item { line: rename.take().unwrap_or(line), comment });
        }
    }
    items
}

/// Turns ``[`Stack`](super::Stack)`` into `` `Stack` ``.
fn without_links(text: &str) -> String {
    let mut parts = text.split("`](");
    let first = parts.next().unwrap_or_default().to_owned();
    let joined =
        parts.fold(first, |all, part| all + "`" + part.split_once(')').map_or(part, |it| it.1));
    joined.replace("[`", "`").replace("`]", "`")
}

fn markdown(Item { line, comment }: Item) -> String {
    let Some(head) = line.strip_suffix(" {") else {
        let (name, r#type) = line.split_once(": ").unwrap_or((line, ""));
        let of = r#type.trim_end_matches([',', '>']).rsplit(['<', ':']).next().unwrap_or_default();
        let is_struct =
            r#type.starts_with("Vec<") && of != "String" && of.starts_with(char::is_uppercase);
        let list = if is_struct { format!(" A list of `{of}`.") } else { String::new() };
        return format!("| `{}` | {comment}{list} |\n", name.trim_start_matches("r#"));
    };
    let title = match head.split_whitespace().collect::<Vec<_>>()[..] {
        [name, "=", category, event] => {
            let category = if category == "Meta" {
                "clprof".into()
            } else {
                format!("opencl.{}", category.to_lowercase())
            };
            format!("`{name}`: the instant `{}` in `{category}`", event.trim_matches('"'))
        }
        _ => format!("`{head}`, inside another fact"),
    };
    format!("\n### {title}\n\n{comment}\n\n| Field | Meaning |\n|---|---|\n")
}

#[test]
fn the_schema_page_lists_every_field_of_every_fact() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = fs::read_dir(root.join("src/schema")).unwrap();
    let mut paths: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    paths.sort();
    let of_file = |path| {
        items(&fs::read_to_string(path).unwrap()).into_iter().map(markdown).collect::<String>()
    };
    let fresh = paths.iter().map(of_file).collect::<String>() + "\n";
    assert!(fresh.contains("| `peak_bytes` |"), "the sources were not understood");

    let path = root.join("../../docs/trace-schema.md");
    let page = fs::read_to_string(&path).unwrap();
    let (before, rest) = page.split_once(BEGIN).expect("the page has its first marker");
    let (generated, after) = rest.split_once(END).expect("the page has its second marker");
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(&path, [before, BEGIN, &fresh, END, after].concat()).unwrap();
    }
    assert!(generated == fresh, "docs/trace-schema.md is stale; run this test with UPDATE_DOCS=1");
}
