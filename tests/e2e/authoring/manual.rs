//! Holds the manual to the code.

use std::{collections::BTreeSet, fs, path::Path};

use pintle_harness::{files_below, pintle, plugin, root};
use regex::Regex;

use super::{operating, workshop::assert_prints};

/// The daemon's crates. Any word in CamelCase that they spell out may be a reason.
const CRATES: [&str; 7] = ["artifact", "cluster", "engine", "lifecycle", "model", "runtime", "sandbox"];

/// The words in those crates that are no reason of the host's, but Kubernetes', YAML's, HTTP's or a type's.
const OTHER_WORDS: &str = "\
    Age All AlreadyExists Apply Basic Bearer Bound ClientIdentity Cluster ClusterRole Complete ConfigMap \
    ConversionReview CrashLoopBackOff CustomResourceDefinition DaemonSet Delete Deployment DisruptionBudget Document \
    DoesNotExist Egress Equivalent Established Event Eviction Exists ExternalName Fail Failed False \
    FieldManagerConflict FieldValueTooLong FieldValueTooMany IfNeeded Ignore In Job KiB Lease List Lost MiB \
    NamesAccepted Namespace Namespaced NetworkPolicy No None NotIn NotOlderThan Null Off On OnDelete \
    PersistentVolumeClaim PluginStatus Pod PodScheduled ProgressDeadlineExceeded Progressing Ready Reconciled \
    Reconciling Recording ReplicaSet Scale Secret Service ServiceAccount Stalled StatefulSet String TokenRequest \
    True Unknown UnknownIssuer Webhook Yes";

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

/// What the pattern's one group matches.
fn found(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// The daemon's source, without its tests and the stand-in for an API server.
fn source() -> String {
    let mut source = String::new();
    for name in CRATES {
        let folder = root().join("host").join(name).join("src");
        for file in files_below(&folder, "rs") {
            let parts = file.strip_prefix(&folder).unwrap().with_extension("");
            if !parts.iter().any(|part| part == "tests" || part == "memory") {
                source += read(&file).split("#[cfg(test)]\nmod tests {").next().unwrap();
            }
        }
    }
    source
}

#[test]
fn troubleshooting_has_every_reason_and_no_other() {
    let mut reasons = found(r#""([A-Z][a-z][A-Za-z]*)""#, &source());
    reasons.retain(|word| !OTHER_WORDS.split_whitespace().any(|other| other == word));
    reasons.extend(found(r"(?m)^    ([A-Z]\w+),$", &read("host/artifact/src/failure.rs")));

    let first_cells = Vec::from_iter(found(r"(?m)^\| (`[^|]+) \|", &read("docs/troubleshooting.md")));
    let listed = found(r"`([A-Z]\w+)`", &first_cells.concat());
    assert_eq!(&reasons - &listed, BTreeSet::new(), "add these to docs/troubleshooting.md, or to OTHER_WORDS");
    assert_eq!(&listed - &reasons, BTreeSet::new(), "the host no longer has these reasons");
}

#[test]
fn each_alert_names_its_entry() {
    let rules = read("deploy/monitoring/alerts.yaml");
    let alerts = found(r"- alert: (\w+)", &rules);
    assert_eq!(alerts, found(r"(?m)^### (Pintle\w+)$", &read("docs/troubleshooting.md")));
    let anchors: BTreeSet<_> = alerts.iter().map(|alert| alert.to_lowercase()).collect();
    assert_eq!(anchors, found(r"runbook: docs/troubleshooting.md#(\w+)", &rules));
}

#[test]
fn the_contents_list_every_page() {
    let docs = root().join("docs");
    let pages =
        files_below(&docs, "md").into_iter().map(|page| page.strip_prefix(&docs).unwrap().display().to_string());
    let pages: BTreeSet<_> = pages.filter(|page| page != "SUMMARY.md").collect();
    assert_eq!(pages, found(r"\]\((.+)\)", &read("docs/SUMMARY.md")));
}

/// Runs one command of a `console` block, and checks the lines that the guide shows of its output.
fn check_exchange(exchange: &str) {
    let (command, expected) = exchange.split_once('\n').unwrap();
    for name in found(r"target/plugins/(\S+)\.wasm", command) {
        plugin(&name);
    }
    let arguments: Vec<_> = command.strip_prefix("pintle ").unwrap().split(' ').collect();
    assert_prints(command, &pintle(&arguments).ok(), expected.lines());
}

/// The files that a guide quotes are compiled and run by other tests.
#[test]
fn a_guide_quotes_the_files_that_it_links_to_and_shows_real_output() {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    for guide in files_below(&root().join("docs/guides"), "md").into_iter().chain([root().join("docs/patches.md")]) {
        let text = read(&guide);
        let linked = found(r"\]\((?:\.\./)+(\S+\.(?:rs|yaml))\)", &text);
        let quotable = unindented(&linked.iter().map(read).collect::<String>());
        for block in text.split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("rust" | "yaml", quote) => {
                    assert!(quotable.contains(&unindented(quote)), "{} misquotes:\n{quote}", guide.display());
                }
                ("console", _) if operating::PAGES.iter().any(|page| guide.ends_with(page)) => {}
                ("console", session) => format!("\n{session}").split("\n$ ").skip(1).for_each(check_exchange),
                // These need a cluster with the reader's own objects.
                ("sh", _) => {}
                (language, _) => panic!("a block of {language:?} would go untested"),
            }
        }
    }
}
