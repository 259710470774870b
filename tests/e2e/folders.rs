//! Checks the source itself: folders that are side by side never import each other, not even through
//! a third. Each folder can then be understood without those that use it.

use crate::harness::*;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.test(no_two_folders_import_each_other);
    suite.test(a_cycle_is_found_however_it_is_written);
}

fn no_two_folders_import_each_other() {
    let crates = entries(&repository("crates")).map(|folder| folder.join("src"));
    for root in crates.chain([repository("src")]) {
        let cycles = imports_in_cycles(&root);
        assert!(cycles.is_empty(), "in {}:\n{}", root.display(), cycles.join("\n"));
    }
}

fn a_cycle_is_found_however_it_is_written() {
    let root = scratch();
    for (file, code) in [
        ("a/mod.rs", "use crate::{Error, b::{One, Two}};"),
        ("b/inner/deep.rs", "fn f() { super::super::super::c::g() }"),
        ("c/mod.rs", "use super::a::Three;\n// crate::d::Four"),
        ("d/mod.rs", "use crate::a;"),
    ] {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), code).unwrap();
    }
    assert_eq!(
        imports_in_cycles(&root),
        ["a/mod.rs imports b", "b/inner/deep.rs imports c", "c/mod.rs imports a"]
    );
}

/// A file under the folder `from` names something under its sibling `to`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Import {
    from: PathBuf,
    to: PathBuf,
    file: PathBuf,
}

/// Describes each import under `root` that is part of a cycle.
fn imports_in_cycles(root: &Path) -> Vec<String> {
    let mut imports = BTreeSet::new();
    collect_imports(root, root, &mut imports);
    let leads_back = |import: &&Import| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![&import.to]);
        while let Some(folder) = next.pop() {
            if reached.insert(folder) {
                next.extend(imports.iter().filter(|it| it.from == *folder).map(|it| &it.to));
            }
        }
        reached.contains(&import.from)
    };
    let describe = |it: &Import| format!("{} imports {}", it.file.display(), it.to.display());
    imports.iter().filter(leads_back).map(describe).collect()
}

/// Unit tests are left out, because they may use any part of their crate.
fn collect_imports(root: &Path, folder: &Path, imports: &mut BTreeSet<Import>) {
    for path in entries(folder) {
        if path.is_dir() {
            collect_imports(root, &path, imports);
        } else if path.extension().is_some_and(|end| end == "rs") && !path.ends_with("tests.rs") {
            let file = path.strip_prefix(root).unwrap();
            let folder = file.parent().unwrap();
            let module =
                if file.ends_with("mod.rs") { folder.into() } else { file.with_extension("") };
            for target in named_paths(&fs::read_to_string(&path).unwrap(), &module) {
                let shared = folder.iter().zip(&target).take_while(|(a, b)| a == b).count();
                let [from, to] =
                    [folder, &target].map(|it| PathBuf::from_iter(it.iter().take(shared + 1)));
                if from != to && from.parent() == to.parent() && root.join(&to).is_dir() {
                    imports.insert(Import { from, to, file: file.into() });
                }
            }
        }
    }
}

/// Every path in the source of `module` that begins with `crate` or `super`, from the crate's root.
fn named_paths(source: &str, module: &Path) -> Vec<PathBuf> {
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code =
        Vec::from_iter(source.lines().map(|line| line.split("//").next().unwrap())).join("\n");
    let (mut rest, mut found) = (code.as_str(), Vec::new());
    let starts = ["crate::", "super::"];
    while let Some(start) = starts.iter().filter_map(|word| rest.find(word)).min() {
        rest = &rest[start..];
        read_use_tree(&mut rest, module.into(), &mut found);
    }
    found
}

/// Takes a path or a group in braces off the front of `text`, and resolves it against `path`.
fn read_use_tree(text: &mut &str, mut path: PathBuf, found: &mut Vec<PathBuf>) {
    *text = text.trim_start();
    if text.starts_with('{') {
        while !text.starts_with('}') {
            *text = &text[1..];
            read_use_tree(text, path.clone(), found);
            *text = &text[text.find([',', '}']).unwrap()..];
        }
        *text = &text[1..];
        return;
    }
    let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    match &text[..text.len() - rest.len()] {
        "crate" => path.clear(),
        "super" => _ = path.pop(),
        word => path.push(word),
    }
    *text = rest.strip_prefix("::").unwrap_or(rest);
    if rest.starts_with("::") { read_use_tree(text, path, found) } else { found.push(path) }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}
