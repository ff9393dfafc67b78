//! Reads a file of scenarios, and remembers the line of each part.

use std::path::{Path, PathBuf};

use pintle_model::input::{self, Document, Error, FieldPath, Step as PathStep, did_you_mean};
use serde_json::{Value, json};
use serde_path_to_error::Segment;

use super::Scenario;
use crate::pattern;

/// Gives the text of a file, or says why it cannot.
pub type ReadText<'a> = &'a dyn Fn(&Path) -> Result<String, String>;

/// Where a step has patterns.
const PATTERNS: [&[&str]; 7] = [
    &["assert"],
    &["absent"],
    &["expect"],
    &["admit", "denied"],
    &["admit", "warnings"],
    &["convert", "expect"],
    &["convert", "denied"],
];

pub struct Loaded {
    pub scenario: Scenario,
    pub file: PathBuf,
    document: Document,
    origins: Vec<Origin>,
}

/// Where an item of a list of objects was written.
struct Origin {
    in_scenario: FieldPath,
    /// `None` for the scenario's own.
    document: Option<Document>,
    in_document: FieldPath,
}

/// Every scenario in a file. The files that they name are found from its folder.
pub fn load(file: &Path, read: ReadText) -> Result<Vec<Loaded>, Error> {
    let all = load_documents(file, read)?;
    if all.is_empty() {
        return Err(whole_file(file, "it holds no scenario".into()));
    }
    for loaded in &all {
        if loaded.scenario.name.trim().is_empty() {
            return Err(loaded.error(&FieldPath::of(&["name"]), "a scenario needs a name"));
        }
        if loaded.scenario.steps.is_empty() {
            return Err(loaded.error(&FieldPath::of(&["steps"]), "a scenario needs steps"));
        }
    }
    Ok(all)
}

/// What the explorer's cases start from: a scenario with no steps. `None` if the file is empty.
pub fn load_setting(file: &Path, read: ReadText) -> Result<Option<Loaded>, Error> {
    let mut all = load_documents(file, read)?;
    if let Some(second) = all.get(1) {
        return Err(second.error(&FieldPath::default(), "a second document starts here; give only one"));
    }
    for key in ["steps", "settle", "allowTraps", "seed", "checks"] {
        if let Some(loaded) = all.first().filter(|loaded| loaded.document.value.get(key).is_some()) {
            return Err(loaded.error(&FieldPath::of(&[key]), format!("{key} is for a scenario, and not for exploring")));
        }
    }
    Ok(all.pop())
}

fn whole_file(file: &Path, message: String) -> Error {
    Error { source: file.display().to_string(), line: None, message }
}

fn load_documents(file: &Path, read: ReadText) -> Result<Vec<Loaded>, Error> {
    let text = read(file).map_err(|cause| whole_file(file, cause))?;
    let documents = input::documents(&text, &file.display().to_string())?;
    let load_one = |document| {
        let mut loaded = Loaded { scenario: Scenario::default(), file: file.into(), document, origins: Vec::new() };
        loaded.parse(read).map(|()| loaded)
    };
    documents.into_iter().map(load_one).collect()
}

impl Loaded {
    /// An error at the file and line where this part of the scenario was written.
    pub fn error(&self, path: &FieldPath, message: impl ToString) -> Error {
        let (mut document, mut path) = (&self.document, path.clone());
        if let Some(origin) = self.origins.iter().find(|origin| path.0.starts_with(&origin.in_scenario.0)) {
            document = origin.document.as_ref().unwrap_or(document);
            path.0.splice(..origin.in_scenario.0.len(), origin.in_document.0.iter().cloned());
        }
        Error { line: Some(document.line(&path)), ..document.error(&FieldPath::default(), message.to_string()) }
    }

    /// The line in the scenario's own file.
    pub fn line(&self, path: &FieldPath) -> usize {
        self.document.line(path)
    }

    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    fn parse(&mut self, read: ReadText) -> Result<(), Error> {
        let (mut value, root) = (self.document.value.clone(), FieldPath::default());
        if value.get("apiVersion").is_some() {
            return Err(self.error(&root, "this is an object, not a scenario; keep objects in a folder below this one"));
        }
        if let Some(objects) = value.get_mut("objects") {
            self.include(objects, &root.key("objects"), read)?;
        }
        for (index, step) in value.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten().enumerate() {
            self.prepare_step(step, &root.key("steps").index(index), read)?;
        }
        self.scenario = serde_path_to_error::deserialize(value).map_err(|error| self.explain(&error))?;
        Ok(())
    }

    fn prepare_step(&mut self, step: &mut Value, path: &FieldPath, read: ReadText) -> Result<(), Error> {
        if let Some(key) = step.as_str() {
            *step = json!({key: null});
        }
        let Some(keys) = step.as_object_mut().filter(|keys| keys.len() == 1) else {
            return Err(self.error(path, "a step has exactly one key, such as apply or assert; begin each with a dash"));
        };
        for (key, value) in keys {
            match key.as_str() {
                "apply" | "patch" | "assert" => self.include(value, &path.key(key), read)?,
                "absent" if value.is_object() => self.include(value, &path.key(key), read)?,
                "restart" | "stale" if value.is_null() => *value = json!({}),
                _ => {}
            }
        }
        for keys in PATTERNS {
            let place = keys.iter().fold(path.clone(), |place, key| place.key(key));
            let patterns = keys.iter().fold(&*step, |outer, key| &outer[key]);
            pattern::validate(patterns, &place).map_err(|wrong| self.error(&wrong.field, wrong.message))?;
        }
        Ok(())
    }

    /// Makes `value` a list of objects, with the objects of each file in place of its name.
    fn include(&mut self, value: &mut Value, path: &FieldPath, read: ReadText) -> Result<(), Error> {
        let written: Vec<_> = match value.take() {
            Value::Null => Vec::new(),
            Value::Array(items) => (0..).map(|index| path.index(index)).zip(items).collect(),
            only => vec![(path.clone(), only)],
        };
        let (mut objects, mut origins) = (Vec::new(), Vec::new());
        let mut add = |object, document, in_document| {
            origins.push(Origin { in_scenario: path.index(objects.len()), document, in_document });
            objects.push(object);
        };
        for (place, item) in written {
            let Some(name) = item.as_str() else {
                add(item, None, place);
                continue;
            };
            let file = self.folder().join(name);
            let at_name = |cause| self.document.error(&place, format!("{}: {cause}", file.display()));
            let text = read(&file).map_err(at_name)?;
            for document in input::objects(&text, &file.display().to_string())? {
                add(document.value.clone(), Some(document), FieldPath::default());
            }
        }
        self.origins.extend(origins);
        *value = objects.into();
        Ok(())
    }

    fn explain(&self, error: &serde_path_to_error::Error<serde_json::Error>) -> Error {
        let steps = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(PathStep::Index(*index)),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(PathStep::Key(key.clone())),
            Segment::Unknown => None,
        });
        let (path, message) = (FieldPath(steps.collect()), error.inner().to_string());
        // Only serde's message has the keys that would be valid. It puts each between backticks.
        let unknown = message.strip_prefix("unknown field `").or(message.strip_prefix("unknown variant `"));
        let Some((key, rest)) = unknown.and_then(|unknown| unknown.rsplit_once("`, expected")) else {
            let message = message.replace("sequence", "list").replace("missing field", "missing key");
            return self.error(&path, if path.0.is_empty() { message } else { format!("{path}: {message}") });
        };
        let valid: Vec<_> = rest.split('`').skip(1).step_by(2).collect();
        let mut advice = did_you_mean(key, valid.iter().copied());
        if advice.is_empty() {
            advice = format!("; the keys are {}", valid.join(", "));
        }
        self.error(&path.key(key), format!("unknown key {key:?}{advice}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_text(text: &str) -> Result<Vec<Loaded>, Error> {
        load(Path::new("a.yaml"), &|path| match path.to_str() {
            Some("a.yaml") => Ok(text.into()),
            Some("two.yaml") => Ok("{apiVersion: v1, kind: A}\n---\napiVersion: v1\nkind: B\n".into()),
            _ => Err("there is no such file".into()),
        })
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_the_nearest_valid_key() {
        for (text, expected) in [
            ("name: a\nstep: []", r#"a.yaml:2: unknown key "step"; did you mean "steps"?"#),
            ("name: a\nsteps:\n- restart\n- asert: {}", r#"a.yaml:4: unknown key "asert"; did you mean "assert"?"#),
            ("name: a\nsteps:\n- expect:\n    event: []", r#"a.yaml:4: unknown key "event"; did you mean "events"?"#),
            ("name: a\nsteps:\n- crash:\n    zzz: 1", r#"a.yaml:4: unknown key "zzz"; the keys are afterWrites"#),
            ("name: a\nsteps:\n- wait: 5", r#"a.yaml:3: steps[0].wait: "5" needs a unit; did you mean "5s"?"#),
            ("name: a\nsteps:\n- wait: 5s\n  ready: all", "a.yaml:3: a step has exactly one key"),
            ("name: a\nsteps:\n- assert: []", "a.yaml:3: steps[0].assert: it names no object"),
            ("name: a\nsteps:\n- apply: b.yaml", "a.yaml:3: steps[0].apply: b.yaml: there is no such file"),
            ("name: a\nsteps:\n- absent:\n    a:\n      $regx: b", r#"a.yaml:5: unknown matcher "$regx"; did you"#),
            ("name: a\nsteps: [stale]\n---\nname: b", "a.yaml:4: a scenario needs steps"),
            ("apiVersion: v1\nkind: Pod", "a.yaml:1: this is an object, not a scenario"),
            ("- a", "a.yaml:1: "),
            ("# nothing", "a.yaml: it holds no scenario"),
        ] {
            let error = load_text(text).err().expect(text).to_string();
            assert!(error.starts_with(expected), "{text}\n{error}");
        }
    }

    #[test]
    fn an_object_is_traced_to_the_file_that_holds_it() {
        let loaded = load_text("name: a\nsteps:\n- apply:\n  - two.yaml\n  - spec: {}\n    kind: C").unwrap().remove(0);
        let kind_of = |item| FieldPath::of(&["steps"]).index(0).key("apply").index(item).key("kind");
        assert_eq!(loaded.error(&kind_of(1), "x").to_string(), "two.yaml:4: x");
        assert_eq!(loaded.error(&kind_of(2), "x").to_string(), "a.yaml:6: x");
    }

    #[test]
    fn a_printed_scenario_reads_back_the_same() {
        let text =
            "{name: 'no', time: '2031-01-01T00:00:00Z', seed: 7, settle: false, allowTraps: true, secrets: {a: b},
            registration: {config: {a: 1}}, discovery: {served: {v1: true}}, http: [{url: a}], objects: [two.yaml],
            steps: [restart, stale, {crash: {afterWrites: 1}}, {wait: 400d}, {patch: {a: null}}, {delete: [A/a, B/b]},
            {set: {http: []}}, {expect: {writes: [], requeueAfter: {A/a: null}}}]}";
        let scenario = load_text(text).unwrap().remove(0).scenario;
        assert_eq!(load_text(&scenario.to_yaml()).unwrap()[0].scenario, scenario);
    }
}
