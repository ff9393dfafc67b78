//! A CRD that the user has already.

use anyhow::{anyhow, bail};
use pintle_model::{
    crd::{self, Validator},
    id::{Kind, is_dns_label},
    input::{self, Document, FieldPath, did_you_mean},
    manifest::Manifest,
};
use serde_json::{Value, json};

use super::{Naming, sample};

/// The API server refuses a CRD in one of Kubernetes' own groups without it.
const APPROVAL: &str = "api-approved.kubernetes.io";
const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const MAX_NOTES: usize = 5;

pub struct ExistingCrd {
    /// With the version that the plugin is to be called with.
    pub kind: Kind,
    /// Without what a cluster or an installer has added to it.
    pub crd: Value,
}

impl ExistingCrd {
    /// `naming` chooses among several CRDs, and among versions. `source` names the input in errors.
    pub fn read(text: &str, source: &str, naming: &Naming) -> anyhow::Result<Self> {
        let document = choose(input::objects(text, source)?, source, naming)?;
        let spec = &document.value["spec"];
        let error_at = |keys: &[&str], message: String| anyhow!(document.error(&FieldPath::of(keys), message));
        let name_at = |keys: &[&str]| match keys.iter().fold(&document.value, |value, key| &value[key]).as_str() {
            Some(word) if word.to_ascii_lowercase().split('.').all(is_dns_label) => Ok(word),
            Some(word) => Err(error_at(keys, format!("{word:?} is not a name that Kubernetes allows"))),
            None => Err(error_at(keys, "a CRD needs this, as text".into())),
        };
        let versions = spec["versions"].as_array().map_or(&[][..], Vec::as_slice);
        if !spec["scope"].is_null() && spec["scope"] != "Namespaced" && spec["scope"] != "Cluster" {
            return Err(error_at(&["spec", "scope"], "must be Namespaced or Cluster".into()));
        }
        for (index, version) in versions.iter().enumerate() {
            let path = FieldPath::of(&["spec", "versions"]).index(index).key("schema").key("openAPIV3Schema");
            check_keywords(&document, &version["schema"]["openAPIV3Schema"], &path)?;
        }
        let version = choose_version(versions, naming).map_err(|message| error_at(&["spec", "versions"], message))?;
        let kind = Kind::new(
            &format!("{}/{version}", name_at(&["spec", "group"])?),
            name_at(&["spec", "names", "kind"])?,
            name_at(&["spec", "names", "plural"])?,
            spec["scope"] != "Cluster",
        );
        let existing = Self { crd: without_cluster_metadata(&document.value, &kind), kind };
        existing.check().map_err(|cause| error_at(&[], cause))?;
        Ok(existing)
    }

    /// Runs the host's own checks, so that a CRD which it would refuse is refused before any code is written.
    fn check(&self) -> Result<(), String> {
        let manifest = json!({"name": "new", "version": "0", "parent": self.kind, "crd": self.crd});
        let manifest = Manifest::parse(&manifest.to_string()).map_err(|error| error.to_string())?;
        crd::prepare(&manifest).map_err(|problem| problem.message)?;
        Ok(())
    }

    pub fn schema(&self) -> &Value {
        let mut versions = self.crd["spec"]["versions"].as_array().into_iter().flatten();
        versions
            .find(|version| version["name"] == self.kind.version())
            .map_or(&Value::Null, |own| &own["schema"]["openAPIV3Schema"])
    }

    /// The fields of a sample object.
    pub(super) fn sample(&self) -> Value {
        sample::fields(self.schema()).into()
    }

    /// What the author must still fix or know.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(validator) = Validator::of(&self.crd, self.kind.version()) {
            let mut sample = self.sample();
            sample["apiVersion"] = self.kind.api_version.as_str().into();
            sample["kind"] = self.kind.kind.as_str().into();
            sample["metadata"] = json!({"name": "sample"});
            validator.schema.apply_defaults(&mut sample);
            let validation = validator.validate(&sample, None);
            let violations = validation.violations.iter().take(MAX_NOTES);
            notes.extend(violations.map(|violation| format!("sample.yaml needs your edit: {violation}")));
            notes.extend(validation.notes.iter().take(MAX_NOTES).map(|note| format!("in sample.yaml, {note}")));
        }
        if self.crd["spec"]["conversion"]["strategy"] == "Webhook" {
            notes.push("crd.json still converts between versions by the webhook in its spec.conversion".into());
        }
        notes
    }
}

/// The version that `--version` names, or else a served one, the storage version first.
fn choose_version<'a>(versions: &'a [Value], naming: &'a Naming) -> Result<&'a str, String> {
    let mut served: Vec<_> = versions.iter().filter(|version| version["served"] == true).collect();
    served.sort_by_key(|version| version["storage"] != true);
    let served: Vec<_> = served.iter().filter_map(|version| version["name"].as_str()).collect();
    if let Some(wanted) = naming.version.as_deref() {
        if !served.is_empty() && !served.contains(&wanted) {
            return Err(format!("{wanted:?} is not served; give --version one of {served:?}"));
        }
        return Ok(wanted);
    }
    // If none is served, any name will do, because the host's own check then says what is wrong.
    let first = versions.first().and_then(|version| version["name"].as_str());
    Ok(served.first().copied().or(first).unwrap_or("v1"))
}

/// The one CRD among `objects` that fits `--kind` and `--group`.
fn choose(objects: Vec<Document>, source: &str, naming: &Naming) -> anyhow::Result<Document> {
    let fits = |wanted: &Option<String>, own: &str| wanted.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(own));
    let mut all = Vec::new();
    let mut fitting = Vec::new();
    for crd in objects.into_iter().filter(|object| object.value["kind"] == "CustomResourceDefinition") {
        let kind = crd.value["spec"]["names"]["kind"].as_str().unwrap_or_default();
        let group = crd.value["spec"]["group"].as_str().unwrap_or_default();
        all.push(format!("{} in {}", kind.escape_debug(), group.escape_debug()));
        if fits(&naming.kind, kind) && fits(&naming.group, group) {
            fitting.push(crd);
        }
    }
    if all.is_empty() {
        bail!("{source} holds no CustomResourceDefinition; `kubectl get crd NAME -o yaml` prints one");
    }
    if fitting.len() != 1 {
        bail!("{source} defines {}; choose one with --kind and --group", all.join(", "));
    }
    Ok(fitting.remove(0))
}

/// A misspelt type would otherwise pass for "any value" until a cluster refused the CRD.
fn check_keywords(document: &Document, schema: &Value, path: &FieldPath) -> Result<(), input::Error> {
    for (keyword, value) in schema.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        let path = path.key(keyword);
        match keyword.as_str() {
            "type" if !TYPES.iter().any(|known| value == known) => {
                let advice = did_you_mean(value.as_str().unwrap_or_default(), TYPES);
                return Err(document.error(&path, format!("must be one of {}{advice}", TYPES.join(", "))));
            }
            bound if (bound.starts_with("min") || bound.starts_with("max")) && !value.is_number() => {
                return Err(document.error(&path, "must be a number, with no quotes"));
            }
            "items" | "additionalProperties" => check_keywords(document, value, &path)?,
            "properties" => {
                for (key, property) in value.as_object().into_iter().flatten() {
                    check_keywords(document, property, &path.key(key))?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn without_cluster_metadata(crd: &Value, kind: &Kind) -> Value {
    let mut metadata = json!({"name": kind.resource()});
    if let Some(approval) = crd["metadata"]["annotations"].get(APPROVAL) {
        metadata["annotations"] = json!({APPROVAL: approval});
    }
    json!({"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": metadata, "spec": crd["spec"]})
}
