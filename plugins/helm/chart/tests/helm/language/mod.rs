//! Compares the template engine with Helm's, in output to the byte and in errors to the word and column.

mod certificates;
mod engines;
mod generated;

use std::collections::BTreeSet;

use engines::{Case, assert_same, parse};
use go_template::{Functions, Used};

const LANGUAGE: &str = include_str!("cases/language.txt");
const FUNCTIONS: &str = include_str!("cases/functions.txt");

/// Each line is a template, in which `⏎` and `␍` stand for the ends of lines, or else a pipeline whose result is shown.
fn templates(file: &str) -> impl Iterator<Item = String> {
    file.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| if line.contains("{{") { line.replace('⏎', "\n").replace('␍', "\r") } else { engines::show(line) })
}

#[test]
fn the_language_behaves_as_in_helm() {
    assert_same(templates(LANGUAGE).map(Case::run).collect());
}

#[test]
fn the_functions_behave_as_in_helm() {
    assert_same(templates(FUNCTIONS).map(Case::run).collect());
}

#[test]
fn every_function_has_a_case() {
    let mut untested: BTreeSet<_> = Functions::sprig().names().into_iter().collect();
    // A case that fails may not have reached all its functions. `call` can only fail.
    untested.remove("call");
    let succeeding = templates(FUNCTIONS).filter(|template| Case::run(template.clone()).result.is_ok());
    for template in succeeding.chain(certificates::TEMPLATES.map(String::from)) {
        for used in parse(&template).and_then(|set| set.uses(engines::CASE)).unwrap() {
            if let Used::Function { name, .. } = used.what {
                untested.remove(name.as_str());
            }
        }
    }
    assert!(untested.is_empty(), "{untested:?}");
    // Sprig 3.3 has 211 functions, of which Helm removes 2. Go has 19, of which Sprig replaces `slice`.
    assert_eq!(Functions::sprig().names().len(), 211 - 2 + 19 - 1);
}
