//! `docs/architecture.md` describes the workspace as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use kroof_tests::repository;
use serde_json::Value;

fn page() -> String {
    std::fs::read_to_string(repository("docs/architecture.md")).unwrap()
}

#[test]
fn the_table_has_every_crate_and_dependency() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps"])
        .current_dir(repository(""))
        .output();
    let metadata: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let folder = |package: &Value| {
        let name = package["name"].as_str().unwrap();
        name.strip_prefix("kroof-").unwrap_or("src").to_owned()
    };
    let mut actual = BTreeMap::<_, BTreeSet<_>>::new();
    for package in metadata["packages"].as_array().unwrap() {
        let all = package["dependencies"].as_array().unwrap().iter();
        let ours = all.filter(|it| it["path"].is_string() && it["kind"] != "dev");
        actual.insert(folder(package), ours.map(folder).collect());
    }

    let page = page();
    let table = page.split("\n## ").nth(1).unwrap();
    let rows = table.lines().filter(|line| line.starts_with("| `"));
    let documented = rows.map(|row| {
        let cells: Vec<_> = row.split('|').collect();
        let quoted = |cell: usize| cells[cell].split('`').skip(1).step_by(2).map(String::from);
        (quoted(1).collect(), quoted(2).collect())
    });
    assert_eq!(documented.collect::<BTreeMap<_, _>>(), actual);
}

#[test]
fn every_link_leads_to_a_file() {
    for link in page().split("](").skip(1) {
        let path = link.split([')', '#']).next().unwrap();
        assert!(repository("docs").join(path).is_file(), "{path}");
    }
}
