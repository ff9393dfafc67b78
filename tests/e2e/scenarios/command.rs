//! What the command prints, writes and exits with.

use std::fs;

use pintle_harness::{Run, Scratch, fixture, pintle, pintle_command, run};

const PARENT: &str = "apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {name: a}";
const CHILD: &str = "apiVersion: v1, kind: ConfigMap, metadata: {name: a}";

struct Project(Scratch);

impl Project {
    /// `PARENT` and `CHILD` in the text stand for the first keys of those objects.
    fn with(scenarios: &str) -> Self {
        let project = Self(Scratch::new().unwrap());
        fs::create_dir(project.0.path().join("tests")).unwrap();
        project.write(scenarios);
        project
    }

    fn write(&self, scenarios: &str) {
        let text = scenarios.replace("PARENT", PARENT).replace("CHILD", CHILD);
        fs::write(self.0.path().join("tests/a.yaml"), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn test(&self, flags: &[&str]) -> Run {
        run(pintle_command()
            .args(["test", "--plugin", fixture("puppet").path()])
            .args(flags)
            .current_dir(self.0.path()))
    }
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is missing from:\n{text}"));
}

#[test]
fn a_failure_shows_its_file_line_and_diff_and_the_other_scenarios_still_run() {
    let project = Project::with(
        r#"name: "wrong <&> \e[2J"
steps:
- apply: {PARENT, spec: {logs: [hello], children: [{CHILD, data: {a: one, b: two}}]}}
- assert:
    kind: ConfigMap
    data:
      a: one
      b: three
---
name: right
steps: [{absent: Puppet/a}]
"#,
    );
    let output = project.test(&["--junit", "report.xml"]).exits(1).stdout;
    let failure = "tests/a.yaml:8: ConfigMap/a differs at data.b";
    assert_holds(&output, &[failure, "-  b: three", "+  b: two", "logged: hello", "ok    right", "1 passed, 1 failed"]);
    assert!(!output.contains('\x1b'), "{output:?}");
    let xml = project.read("report.xml");
    assert_holds(&xml, &[r#"tests="2" failures="1" errors="0""#, "wrong &lt;&amp;&gt; \\u{1b}", failure]);

    assert_holds(&project.test(&["--filter", "RIGHT"]).ok(), &["1 passed, 0 failed"]);
    assert_holds(&project.test(&["--filter", "left"]).exits(2).stderr, &["matches none of 2 scenarios"]);
}

#[test]
fn each_expectation_can_fail_and_a_slip_in_the_scenario_is_an_error() {
    let cases = [
        ("absent: ConfigMap/a", "FAIL", "ConfigMap/a exists"),
        ("assert: {kind: ConfigMap, metadata: {name: b}}", "FAIL", "does not exist; there is ConfigMap/a"),
        ("delete: Secret/a", "FAIL", "Secret/a does not exist"),
        ("expect: {writes: []}", "FAIL", "there should be no writes"),
        ("expect: {events: [{reason: Never}]}", "FAIL", "not among the events"),
        ("expect: {gauges: {Puppet/a: {level: 1}}}", "FAIL", "gauges of Puppet/a"),
        ("expect: {requeueAfter: {Puppet/a: 1s}}", "FAIL", "due at another time"),
        ("admit: {apply: {PARENT}, denied: x}", "FAIL", "it was not denied"),
        ("apply: {PARENT, sepc: {}}", "FAIL", r#"denied: sepc: unknown field; did you mean "spec"?"#),
        ("apply: {PARENT, spec: {trap: oops}}", "FAIL", "Puppet/a: the plugin crashed"),
        ("apply: {PARENT, spec: {children: [{CHILD, data: {a: '${/random}'}}]}}", "FAIL", "it last configured"),
        ("absent: Configmap/a", "ERROR", r#"did you mean "ConfigMap"?"#),
        ("set: {registration: {alowedHosts: a}}", "ERROR", r#"did you mean "allowedHosts"?"#),
        ("patch: {kind: Puppet, metadata: {name: a, labels: {a: 1}}}", "ERROR", "put it in quotes"),
        ("apply: {apiVersion: v1, kind: secret, metadata: {name: a}}", "ERROR", r#"did you mean "Secret"?"#),
        ("apply: {apiVersion: example.com/v1, kind: Puppet, metadata: {name: a}}", "ERROR", "in another group"),
        ("snapshot: ../a", "ERROR", "a snapshot's name"),
    ];
    let first = "apply: {PARENT, spec: {children: [{CHILD}]}}";
    let scenarios = cases.map(|(step, ..)| format!("name: case\nsteps:\n- {first}\n- {step}\n---\n"));
    let output = Project::with(&scenarios.concat()).test(&[]).exits(2).stdout;
    let lines: Vec<_> = output.lines().collect();
    for (index, (step, verdict, message)) in cases.into_iter().enumerate() {
        let place = format!("tests/a.yaml:{}: ", 5 * index + 4);
        let found = lines.windows(2).find(|pair| pair[1].contains(&place));
        assert!(found.is_some_and(|it| it[0].contains(verdict) && it[1].contains(message)), "{step}\n{output}");
    }
}

#[test]
fn a_malformed_scenario_stops_the_run_with_its_line_and_the_nearest_key() {
    let error = Project::with("\u{FEFF}name: a\r\nsteps:\r\n- aply: {PARENT}\r\n").test(&[]).exits(2).stderr;
    assert_eq!(error, "error: tests/a.yaml:3: unknown key \"aply\"; did you mean \"apply\"?\n");
}

#[test]
fn a_snapshot_is_written_only_on_request() {
    let scenario = "name: a\nsteps:\n- apply: {PARENT, spec: {children: [{CHILD, data: {a: one}}]}}\n- snapshot: a";
    let project = Project::with(scenario);
    assert_holds(&project.test(&[]).exits(1).stdout, &["a.yaml is missing; --update writes it"]);
    assert_holds(&project.test(&["--update"]).ok(), &["1 snapshot written"]);
    let stored = project.read("tests/snapshots/a.yaml");
    assert!(stored.contains("a: one") && !stored.contains("uid") && !stored.contains("pintle.dev"), "{stored}");
    project.test(&[]).ok();

    project.write(&scenario.replace("one", "two"));
    assert_holds(&project.test(&[]).exits(1).stdout, &["tests/a.yaml:4: ", "-  a: one", "+  a: two"]);
    assert_eq!(project.read("tests/snapshots/a.yaml"), stored);
}

#[test]
fn only_a_real_server_finds_an_invalid_child() {
    let project =
        Project::with("name: a\nsteps:\n- apply: {PARENT, spec: {children: [{CHILD, data: {no spaces: a}}]}}");
    project.test(&[]).ok();
    assert_holds(&project.test(&["--cluster"]).exits(1).stdout, &["tests/a.yaml:3: ", "a valid config key"]);
}

#[test]
fn a_recording_of_the_first_release_becomes_a_scenario_that_its_build_passes() {
    let project = Project::with("");
    let scenarios = pintle(&["test", "--from-recording", "tests/compatibility/0.1.0.recording.json"]).ok();
    assert_holds(&scenarios, &["settle: false", "- assert:"]);
    fs::write(project.0.path().join("tests/a.yaml"), scenarios).unwrap();
    pintle(&["test", project.0.path().to_str().unwrap(), "--plugin", "tests/compatibility/0.1.0.wasm"]).ok();
}
