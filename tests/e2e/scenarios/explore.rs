//! `pintle test --explore`, on a fixture with planted bugs and on the plugins that ship.

use std::fs;

use pintle_harness::{Run, fixture, pintle, plugin, root};
use tempfile::TempDir;

use super::shipped_plugins;

/// The fixture's sample and a `tests/explore.yaml`, in a folder of their own.
struct Project(TempDir);

impl Project {
    fn new(setting: &str) -> Self {
        let project = Self(TempDir::new().unwrap());
        fs::create_dir(project.path("tests")).unwrap();
        fs::copy(root().join("tests/fixtures/planted/sample.yaml"), project.path("sample.yaml")).unwrap();
        fs::write(project.path("tests/explore.yaml"), setting).unwrap();
        project
    }

    fn with_bug(bug: &str, more: &str) -> Self {
        Self::new(&format!("registration:\n  config:\n    bug: {bug}\n{more}"))
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn test(&self, arguments: &[&str]) -> Run {
        pintle(&[&["test", &self.path(""), "--plugin", fixture("planted").path()], arguments].concat())
    }
}

#[track_caller]
fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

#[test]
fn each_planted_bug_is_found_and_shrunk_to_a_scenario_that_fails_until_it_is_mended() {
    for (bug, check, needed, most_steps) in [
        ("divides-by-replicas", "neverTraps", "replicas: 0", 2),
        ("cuts-bytes", "neverTraps", "description:", 2),
        ("names-service-as-parent", "repliesValidly", "name: 1.dotted", 1),
        ("stamps-every-pass", "settles", "applied-at", 1),
        ("merges-settings", "endsTheSame", "settings:", 3),
        ("names-claim-at-random", "endsTheSame", "stale:", 2),
        ("waits-for-healthy-brokers", "recovers", "fail: Deployment/", 3),
        ("stays-failed", "recovers", "retention:", 3),
        ("trusts-status-for-password", "keepsSecrets", "data.password", 2),
        ("awaits-drain-never-started", "letsGo", "drainOnDelete: true", 2),
    ] {
        let project = Project::with_bug(bug, "");
        let file = project.path("tests/found.yaml");
        let report = project.test(&["--explore", "--save", &file]).exits(1).stdout;
        assert_holds(&report, &format!("FAIL {check}: "));
        assert_holds(&report, needed);
        let scenario = fs::read_to_string(&file).unwrap();
        assert_holds(&report, &scenario);
        let steps = scenario.lines().skip_while(|line| *line != "steps:").take_while(|line| *line != "checks:");
        assert!(steps.filter(|line| line.starts_with("- ")).count() <= most_steps, "{scenario}");

        assert_holds(&project.test(&[]).exits(1).stdout, "FAIL");
        fs::write(&file, scenario.replace(bug, "null")).unwrap();
        project.test(&[]).ok();
    }
}

#[test]
fn the_correct_fixture_raises_no_alarm_and_gets_no_note() {
    let report = Project::new("").test(&["--explore", "--cases", "60"]).ok();
    assert!(report.starts_with("No check failed in 60 cases"), "{report}");
}

#[test]
fn a_field_that_changes_nothing_is_noted() {
    let report = Project::with_bug("ignores-log-level", "").test(&["--explore", "--cases", "20"]).ok();
    let notes: Vec<_> = report.lines().filter(|line| line.contains("never had an effect")).collect();
    assert_eq!(notes, ["note: Queue: spec.logLevel never had an effect"]);
}

#[test]
fn a_seed_gives_the_same_run_every_time_and_needs_no_sample() {
    let project = Project::with_bug("divides-by-replicas", "");
    fs::remove_file(project.path("sample.yaml")).unwrap();
    let run = |seed| {
        let report = project.test(&["--explore", "--seed", seed]).exits(1).stdout;
        report.rsplit_once(" passes in ").unwrap().0.replace(&format!("seed {seed}"), "")
    };
    let first = run("1");
    assert_eq!(first, run("1"));
    assert_ne!(first, run("2"));
}

#[test]
fn an_exception_excuses_what_it_names_and_nothing_else() {
    let explore = |field: &str| {
        let exception = format!("{{check: settles, kind: Deployment, field: {field}, reason: An audit needs it.}}");
        Project::with_bug("stamps-every-pass", &format!("exceptions: [{exception}]")).test(&[
            "--explore",
            "--cases",
            "3",
        ])
    };
    explore("metadata.annotations").ok();
    assert_holds(&explore("spec").exits(1).stdout, "FAIL settles: ");

    let idle = Project::new("exceptions: [{check: letsGo, reason: It once did.}]");
    assert_holds(
        &idle.test(&["--explore", "--cases", "1"]).ok(),
        "exception 1 to letsGo was never needed: It once did.",
    );
}

#[test]
fn a_setting_that_allows_no_exploring_is_an_error_that_says_why() {
    for (setting, expected) in [
        ("exceptions:\n- check: settles\n", "explore.yaml:2: exceptions[0]: missing key `reason`"),
        (
            "exceptions:\n- reason: x\n  check: setles\n",
            r#"explore.yaml:3: unknown key "setles"; did you mean "settles"?"#,
        ),
        ("\nsteps: [restart]\n", "explore.yaml:2: steps is for a scenario"),
        ("registration:\n  timeout: soon\n", "explore.yaml:2: "),
        ("registration:\n  config: {bug: 7}\n", "no sample or generated spec is reconciled (InvalidConfig: "),
    ] {
        assert_holds(&Project::new(setting).test(&["--explore"]).exits(2).stderr, expected);
    }
}

#[test]
fn every_shipped_plugin_passes_a_brief_exploration_of_each_of_its_kinds() {
    for name in shipped_plugins() {
        let folder = format!("plugins/{name}");
        let report = pintle(&["test", &folder, "--plugin", plugin(&name).path(), "--explore", "--cases", "12"]).ok();
        assert!(!report.contains("is not explored") && !report.contains("no case starts from"), "{name}: {report}");
    }
}
