//! Finds what a chart may make and read, whatever its values: from a render with its defaults, and from its source.

use std::{cell::RefCell, rc::Rc, sync::LazyLock};

use helm_chart::{
    Call, Chart, Cluster, Entropy, HookEvent, KubeVersion, Object, Offline, Release, Seeded, Unrepeatable,
};
use pintle_model::id::Kind;
use regex::Regex;
use serde_json::Value;

use super::kinds::Catalog;

/// The name and the namespace of the release that is rendered. A name that holds this depends on the release.
pub const PROBE: &str = "pintle-probe";

static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^---"));
static KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^kind:(.*)$"));
static API_VERSION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^apiVersion:.*?[ "']((?:[a-z0-9.-]+/)?v[0-9]+(?:(?:alpha|beta)[0-9]+)?)(?-u:\b)"#));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[\s"'}])([A-Z][A-Za-z0-9]*)"#));
static LOOKUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"lookup\s+\\?"([a-z0-9./-]+)\\?"\s+\\?"([A-Z][A-Za-z0-9]*)\\?""#));
static TEST_HOOK: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)helm\.sh/hook["']?: *["']?test[a-z-]*["']?\s*$"#));
static TPL: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\s({|-]tpl[\s(]"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A kind that the plugin declares.
pub struct Found {
    pub kind: Kind,
    /// Whether its objects may be outside the release's namespace.
    pub elsewhere: bool,
}

/// One YAML document of a template's source.
pub struct Fragment {
    pub file: String,
    pub text: String,
    pub kinds: Vec<String>,
}

pub struct Survey {
    pub catalog: Catalog,
    pub children: Vec<Found>,
    pub reads: Vec<Found>,
    /// The objects and hooks that the default values give, or why they give none.
    pub rendered: Result<Vec<Object>, helm_chart::Error>,
    pub fragments: Vec<Fragment>,
    /// Those in `crds/`.
    pub crds: Vec<Object>,
    pub has_delete_hooks: bool,
    /// Whether values can add objects or run as templates.
    pub has_open_values: bool,
    /// Whether it may make a key of 4096 bits, which can take longer than a call may by default.
    pub makes_large_keys: bool,
    /// The files with an object of which the kind or the API version is not known.
    pub unclear: Vec<String>,
}

impl Survey {
    pub fn of(chart: &Chart, values: &Value) -> anyhow::Result<Self> {
        let probe = Rc::new(Probe::default());
        let rendered = render(chart, values, probe.clone());
        let crds = chart.all_crds()?;
        let definitions =
            rendered.iter().flatten().chain(&crds).filter(|object| object.kind() == "CustomResourceDefinition");
        let catalog = Catalog::new(definitions.map(|crd| &crd.body));
        let mut survey = Self {
            catalog,
            children: Vec::new(),
            reads: Vec::new(),
            rendered: Ok(Vec::new()),
            fragments: Vec::new(),
            crds,
            has_delete_hooks: mentions_delete_hook(&values.to_string()),
            has_open_values: false,
            makes_large_keys: false,
            unclear: Vec::new(),
        };
        for object in rendered.iter().flatten() {
            let elsewhere =
                object.body["metadata"]["namespace"].as_str().is_some_and(|it| !it.is_empty() && it != PROBE);
            add(&mut survey.children, survey.catalog.resolve(object.api_version(), object.kind()), elsewhere);
        }
        for (api_version, kind, namespace) in probe.lookups.take() {
            add(&mut survey.reads, survey.catalog.resolve(&api_version, &kind), namespace != PROBE);
        }
        survey.rendered = rendered;
        survey.scan(chart, &chart.metadata().name);
        Ok(survey)
    }

    fn scan(&mut self, chart: &Chart, path: &str) {
        let values = chart.default_values().to_string();
        self.scan_calls(&values);
        self.has_open_values |=
            ["extraDeploy", "extraObjects", "extraManifests"].iter().any(|key| values.contains(key));
        for (name, source) in chart.templates() {
            let source = String::from_utf8_lossy(source).replace('\r', "");
            self.has_open_values |= TPL.is_match(&source);
            if name.ends_with("NOTES.txt") {
                continue;
            }
            self.scan_calls(&source);
            // A document that prints values and names no kind leaves the kind to them.
            let is_any_object = |text: &str| text.contains("toYaml") && !KIND.is_match(text);
            self.has_open_values |= !name.contains("/_") && SEPARATOR.split(&source).any(is_any_object);
            for text in
                SEPARATOR.split(&source).filter(|text| text.contains("\nmetadata:") && !TEST_HOOK.is_match(text))
            {
                self.scan_document(format!("{path}/{name}"), text);
            }
        }
        for subchart in chart.subcharts() {
            self.scan(subchart, &format!("{path}/charts/{}", subchart.metadata().name));
        }
    }

    fn scan_calls(&mut self, text: &str) {
        self.has_delete_hooks |= mentions_delete_hook(text);
        self.makes_large_keys |= text.contains("genPrivateKey");
        for call in LOOKUP.captures_iter(text) {
            add(&mut self.reads, self.catalog.resolve(&call[1], &call[2]), false);
        }
    }

    fn scan_document(&mut self, file: String, text: &str) {
        let mut kinds = Vec::new();
        for line in KIND.captures_iter(text) {
            let (start, value) = (line.get_match().start(), line[1].split(" #").next().unwrap_or_default());
            let mut names = names_in(value);
            let is_templated = value.contains("{{");
            if is_templated {
                names = self.candidates(names, text);
            }
            // Of several objects in one document, each has the version that is nearest to its kind.
            let versions = API_VERSION.captures_iter(text).filter_map(|found| found.get(1));
            let version =
                versions.min_by_key(|version| version.start().abs_diff(start)).map(|version| version.as_str());
            let mut is_clear = !names.is_empty();
            for name in &names {
                let known = self.catalog.by_name(name).filter(|known| !known.optional || version.is_none());
                let is_core = |version: &&str| !version.contains('/');
                let kind = match version.filter(|version| known.is_none() || !is_core(version)) {
                    Some(version) if !is_templated || known.is_none() => self.catalog.resolve(version, name),
                    _ => known,
                };
                is_clear &= kind.is_some() || version.is_some() || name == "PodSecurityPolicy";
                add(&mut self.children, kind, false);
            }
            if !is_clear && !self.unclear.contains(&file) {
                self.unclear.push(file.clone());
            }
            kinds.extend(names);
        }
        self.fragments.push(Fragment { file, text: text.into(), kinds });
    }

    /// The kinds that a templated `kind` may stand for: those that it names, or else those that fit the document.
    fn candidates(&self, mut names: Vec<String>, text: &str) -> Vec<String> {
        names.retain(|name| self.catalog.by_name(name).is_some());
        if !names.is_empty() {
            return names;
        }
        let fitting: &[&str] = if text.contains("\nroleRef:") {
            &["RoleBinding", "ClusterRoleBinding"]
        } else if text.contains("\nrules:") {
            &["Role", "ClusterRole"]
        } else if text.contains("\n  template:") {
            &["Deployment", "StatefulSet", "DaemonSet"]
        } else {
            &[]
        };
        fitting.iter().map(|&name| name.into()).collect()
    }
}

fn names_in(text: &str) -> Vec<String> {
    NAME.captures_iter(text).map(|name| name[1].to_owned()).collect()
}

fn mentions_delete_hook(text: &str) -> bool {
    text.contains("pre-delete") || text.contains("post-delete")
}

pub fn add(kinds: &mut Vec<Found>, kind: Option<Kind>, elsewhere: bool) {
    let Some(kind) = kind else { return };
    let elsewhere = elsewhere && kind.namespaced;
    match kinds.iter_mut().find(|found| found.kind.is(&kind.api_version, &kind.kind)) {
        Some(found) => found.elsewhere |= elsewhere,
        None => kinds.push(Found { kind, elsewhere }),
    }
}

fn render(chart: &Chart, values: &Value, probe: Rc<Probe>) -> Result<Vec<Object>, helm_chart::Error> {
    let release = Release { name: PROBE.into(), namespace: PROBE.into(), revision: 1, is_upgrade: false };
    let rendered = chart.render(
        &release,
        values,
        probe,
        &mut Placeholders(Seeded::new(Entropy { seed: [0; 32], unix_nanos: 0 })),
    )?;
    let hooks = rendered.hooks.into_iter().filter(|hook| hook.events.iter().any(|event| *event != HookEvent::Test));
    Ok(rendered.objects.into_iter().chain(hooks.map(|hook| hook.object)).collect())
}

/// Makes no key and no salted hash, since those take long and decide no kind.
struct Placeholders(Seeded);

impl Unrepeatable for Placeholders {
    fn result(
        &mut self,
        call: &Call,
        make: &dyn Fn(&Entropy) -> Result<String, go_template::Error>,
    ) -> Result<String, go_template::Error> {
        match call.function {
            "bcrypt" | "derivePassword" | "htpasswd" => Ok(PROBE.into()),
            name if name.starts_with("gen") => Ok(format!("-----END CERTIFICATE-----\n{PROBE}\n")),
            _ => self.0.result(call, make),
        }
    }
}

/// An empty cluster that notes the API version, kind and namespace of each `lookup`.
#[derive(Default)]
struct Probe {
    offline: Offline,
    lookups: RefCell<Vec<(String, String, String)>>,
}

impl Cluster for Probe {
    fn version(&self) -> KubeVersion {
        self.offline.version()
    }

    fn is_served(&self, api_version: &str, kind: &str) -> Result<bool, String> {
        self.offline.is_served(api_version, kind)
    }

    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, _name: &str) -> Result<Option<Value>, String> {
        self.lookups.borrow_mut().push((api_version.into(), kind.into(), namespace.into()));
        Ok(None)
    }
}
