//! Outcomes as JUnit XML, which CI systems show as a table.

use pintle_model::text;

use crate::{Located, Outcome};

const MAX_TEXT_BYTES: usize = 256 * 1024;

/// Each file is a suite.
pub fn report(outcomes: &[Outcome]) -> String {
    let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n", counts(outcomes));
    for suite in outcomes.chunk_by(|a, b| a.file == b.file) {
        let file = escape(&suite[0].file);
        xml += &format!("  <testsuite name=\"{file}\" {}>\n", counts(suite));
        for outcome in suite {
            let (name, time) = (escape(&outcome.name), outcome.time.as_secs_f64());
            let failure = outcome.failure.as_ref().map(failure).unwrap_or_default();
            xml += &format!(
                "    <testcase name=\"{name}\" classname=\"{file}\" time=\"{time:.3}\">{failure}</testcase>\n"
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn counts(outcomes: &[Outcome]) -> String {
    let causes = || outcomes.iter().filter_map(|outcome| Some(outcome.failure.as_ref()?.cause));
    let errors = causes().filter(|cause| cause.is_error()).count();
    let time: f64 = outcomes.iter().map(|outcome| outcome.time.as_secs_f64()).sum();
    let (tests, failures) = (outcomes.len(), causes().count() - errors);
    format!("tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{time:.3}\"")
}

fn failure(Located { cause, error, diff, notes }: &Located) -> String {
    let element = if cause.is_error() { "error" } else { "failure" };
    let details = escape(&format!("{error}\n{diff}{}", notes.join("\n")));
    format!("<{element} message=\"{}\">{details}</{element}>", escape(&error.to_string()))
}

/// XML has no way to write most control characters, nor U+FFFE and U+FFFF.
fn escape(raw: &str) -> String {
    let shown = text::printable(raw, MAX_TEXT_BYTES).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
    shown.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
