//! Does what docs/tutorial.md says.
//!
//! A `console` block has commands and some lines of their output, a `diff` block is an edit to a file, and a `text`
//! block is what `pintle dev` prints next.

use std::{fs, thread, time::Duration};

use pintle_harness::{eventually, root, run};

use super::workshop::{Watched, Workshop, is_like};

const FOLDER: &str = "greeting";

/// A reader takes a while to reach the other terminal, and so sees only what lasts. Without this pause the test would
/// also accept what is true for a moment after a swap.
const CHANGE_OF_TERMINAL: Duration = Duration::from_secs(2);

struct Reader {
    workshop: Workshop,
    /// The `cd` and `export` commands so far.
    shell_state: String,
    dev: Option<Watched>,
}

impl Reader {
    fn types(&mut self, line: &str, expected: &[&str]) {
        let mut shell = self.workshop.command("bash");
        let script = |line: &str| format!("exec 2>&1; {}{line}", self.shell_state);
        if line.starts_with("cd ") || line.starts_with("export ") {
            self.shell_state += &format!("{line}; ");
            self.workshop.pin_dependencies(FOLDER);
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

    fn edits(&self, diff: &str) {
        let (header, lines) = diff.split_once('\n').unwrap();
        let side = |other: char| -> String {
            let kept = lines.lines().filter(|line| !line.starts_with(other));
            kept.flat_map(|line| [line.get(1..).unwrap_or_default(), "\n"]).collect()
        };
        self.workshop.edit(&format!("{FOLDER}/{}", header.strip_prefix("--- ").unwrap()), &side('+'), &side('-'));
    }
}

#[test]
fn the_tutorial_works_as_written() {
    let text = fs::read_to_string(root().join("docs/tutorial.md")).unwrap();
    let mut reader = Reader { workshop: Workshop::with_tools(&["kubectl"]), shell_state: String::new(), dev: None };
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
            ("rust", excerpt) => {
                let source = reader.workshop.read(&format!("{FOLDER}/src/lib.rs"));
                let shown = |line: &str| source.lines().any(|own| own.trim() == line.trim());
                assert!(excerpt.lines().all(shown), "the scaffold does not have:\n{excerpt}");
            }
            (language, _) => panic!("a block of {language:?} would go untested"),
        }
    }

    let kubeconfig = reader.workshop.file(FOLDER).join(".pintle/kubeconfig").canonicalize().unwrap();
    reader.dev.as_mut().unwrap().interrupt();
    assert!(!kubeconfig.parent().unwrap().exists(), "the private cluster's folder is left");
}
