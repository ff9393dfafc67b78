//! Does what the tutorials say.
//!
//! A `console` block has commands and some lines of their output, a `diff` block is an edit to a file, and a `text`
//! block is what `pintle dev` prints next. A `<details>` is only for the language that its summary names.

use std::{fs, thread, time::Duration};

use pintle_harness::{eventually, helm_engine, root, run};

use super::workshop::{Watched, Workshop, is_like};

/// A reader takes a while to reach the other terminal, and so sees only what lasts. Without this pause the test would
/// also accept what is true for a moment after a swap.
const CHANGE_OF_TERMINAL: Duration = Duration::from_secs(2);

struct Reader {
    workshop: Workshop,
    /// The project, once the reader has gone into it.
    folder: String,
    /// The `cd` and `export` commands so far.
    shell_state: String,
    env: Vec<(&'static str, String)>,
    dev: Option<Watched>,
}

impl Reader {
    fn types(&mut self, line: &str, expected: &[&str]) {
        let mut shell = self.workshop.command("bash");
        shell.envs(self.env.iter().cloned());
        let script = |line: &str| format!("exec 2>&1; {}{line}", self.shell_state);
        if line.starts_with("cd ") || line.starts_with("export ") {
            self.shell_state += &format!("{line}; ");
            if let Some(folder) = line.strip_prefix("cd ") {
                self.workshop.pin_dependencies(folder);
                self.folder = folder.into();
            }
        } else if line == "pintle dev" {
            let dev = Watched::start(&self.workshop, shell.args(["-ec", &script("exec pintle dev")]));
            self.dev.insert(dev).wait_for(expected);
        } else {
            shell.args(["-ec", &script(line)]);
            eventually(&format!("`{line}` prints {expected:#?}"), || {
                let outcome = run(&mut shell);
                let may_fail = expected.iter().any(|line| line.starts_with("error"));
                let shows = |pattern: &&str| outcome.stdout.lines().any(|line| is_like(line, pattern));
                let is_right = expected.iter().all(shows) && (outcome.code == Some(0) || may_fail);
                // A reader would look at a cluster again, but would run nothing else twice.
                assert!(
                    is_right || line.starts_with("kubectl get"),
                    "`{line}` should print {expected:#?}:\n{}",
                    outcome.stdout
                );
                if is_right { Ok(()) } else { Err(outcome.stdout) }
            });
        }
    }

    fn finds(&self, file: &str, excerpt: &str) {
        let source = self.workshop.read(&format!("{}/{file}", self.folder));
        let shown = |line: &str| source.lines().any(|own| own.trim() == line.trim());
        assert!(excerpt.lines().all(shown), "the scaffold does not have:\n{excerpt}");
    }

    fn edits(&self, diff: &str) {
        let (header, lines) = diff.split_once('\n').unwrap();
        let side = |other: char| -> String {
            let kept = lines.lines().filter(|line| !line.starts_with(other));
            kept.flat_map(|line| [line.get(1..).unwrap_or_default(), "\n"]).collect()
        };
        self.workshop.edit(
            &format!("{}/{}", self.folder, header.strip_prefix("--- ").unwrap()),
            &side('+'),
            &side('-'),
        );
    }
}

/// The page as a reader sees it who opens only the parts for one language.
fn page_for(page: &str, language: &str) -> String {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let parts = regex::Regex::new("(?s)<details[^>]*><summary>(.*?)</summary>(.*?)</details>").unwrap();
    let own = |part: &regex::Captures| if part[1] == *language { part[2].to_owned() } else { String::new() };
    parts.replace_all(&text, own).into_owned()
}

fn follow(text: &str, tools: &[&str], env: Vec<(&'static str, String)>) {
    let workshop = Workshop::with_tools(&[tools, &["kubectl"]].concat());
    let mut reader = Reader { workshop, folder: String::new(), shell_state: String::new(), env, dev: None };
    for block in text.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("console", session) => {
                for exchange in format!("\n{session}").split("\n$ ").skip(1) {
                    let lines: Vec<_> = exchange.lines().collect();
                    reader.types(lines[0], &lines[1..]);
                }
            }
            ("diff", diff) => reader.edits(diff),
            ("text", output) => {
                reader.dev.as_mut().unwrap().wait_for(&output.lines().collect::<Vec<_>>());
                thread::sleep(CHANGE_OF_TERMINAL);
            }
            ("rust", excerpt) => reader.finds("src/lib.rs", excerpt),
            ("python", excerpt) => reader.finds("plugin.py", excerpt),
            ("go", excerpt) => reader.finds("main.go", excerpt),
            (language, _) => panic!("a block of {language:?} would go untested"),
        }
    }

    let kubeconfig = reader.workshop.file(&reader.folder).join(".pintle/kubeconfig").canonicalize().unwrap();
    reader.dev.as_mut().unwrap().interrupt();
    assert!(!kubeconfig.parent().unwrap().exists(), "the private cluster's folder is left");
}

#[test]
fn the_tutorial_works_in_rust() {
    follow(&page_for("docs/tutorial.md", "Rust"), &[], Vec::new());
}

#[test]
#[ignore = "compiles an interpreter for each save: make test-slow"]
fn the_tutorial_works_in_python() {
    follow(&page_for("docs/tutorial.md", "Python"), &["componentize-py"], Vec::new());
}

#[test]
fn the_tutorial_works_in_go() {
    follow(&page_for("docs/tutorial.md", "Go"), &["go"], vec![("CGO_ENABLED", "0".into())]);
}

#[test]
fn the_tutorial_for_a_chart_works() {
    let engine = ("PINTLE_HELM_ENGINE", helm_engine().path().into());
    follow(&page_for("docs/tutorial-chart.md", "Helm"), &["helm"], vec![engine]);
}
