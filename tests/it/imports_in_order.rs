//! A module imports only from those above it in the table of `docs/architecture.md`.

use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use crate::rig::repository;

fn modules_in_order() -> Vec<String> {
    let page = std::fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let (_, section) = page.split_once("## Modules").unwrap();
    let rows = section.lines().take_while(|line| !line.starts_with("## "));

    let names = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    names.map(String::from).collect()
}

fn source_files(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| source_files(&entry.unwrap().path()))
            .collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

/// The modules that follow `crate::` in `source`, alone or in a group.
fn imported(source: &str) -> Vec<String> {
    let path = Regex::new(r"(?-u)crate::(\w+|\{[^;]*\})").unwrap();
    let first_segment = Regex::new(r"(?-u)(?:^|[{,]\s*)([a-z_]+)").unwrap();

    let mut modules = Vec::new();
    for found in path.captures_iter(source.as_bytes()) {
        for name in first_segment.captures_iter(&found[1]) {
            modules.push(String::from_utf8_lossy(&name[1]).into_owned());
        }
    }
    modules
}

#[test]
fn imports_are_found_in_each_form() {
    let source = "use crate::model::Kind; use crate::{net, store::Item}; crate::cli::run();";

    assert_eq!(imported(source), ["model", "net", "store", "cli"]);
}

#[test]
fn no_module_imports_from_a_later_one() {
    let order = modules_in_order();
    let root = repository("src");

    let mut wrong = Vec::new();
    for file in source_files(&root) {
        let top = file.strip_prefix(&root).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main"].contains(&module) {
            continue;
        }

        let place = order.iter().position(|name| name == module);
        let later = &order[place.unwrap_or_else(|| panic!("{module} is not in the table")) + 1..];
        for name in imported(&std::fs::read_to_string(&file).unwrap()) {
            if later.contains(&name) {
                wrong.push(format!("{} imports {name}", file.display()));
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}
