use std::{fs, path::Path};

use pintle_harness::{files_below, root};
use regex::Regex;

fn rust_below(folder: &Path) -> String {
    files_below(folder, "rs").iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn every_guarantee_names_a_test_that_exists() {
    let page = fs::read_to_string(root().join("docs/guarantees.md")).unwrap();
    let source = ["tests/e2e", "host"].map(|folder| rust_below(&root().join(folder))).concat();
    let (name, mut rows) = (Regex::new("`([a-z0-9]+(?:_[a-z0-9]+){3,})`").unwrap(), 0);
    let guarantees = page.split("\n## The differential test").next().unwrap();
    for row in guarantees.lines().filter(|line| line.starts_with("| ") && !line.starts_with("| Guarantee")) {
        assert!(name.is_match(row), "no test holds {row}");
        for found in name.captures_iter(row) {
            assert!(source.contains(&format!("fn {}(", &found[1])), "there is no test {}", &found[1]);
        }
        rows += 1;
    }
    assert!(rows > 0);
}
