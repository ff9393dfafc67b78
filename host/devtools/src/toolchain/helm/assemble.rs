//! From a project to the engine's attachments: the manifest, and each kind's settings, chart and CRDs.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, bail, ensure};
use helm_chart::Chart;
use pintle_model::{
    attachment,
    id::Kind,
    manifest::Manifest,
    text::{one_line, some_of},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    MAX_MESSAGE_BYTES, crd, descriptions,
    roles::Roles,
    settings::{self, Controller, FurtherKind, Scope, Settings},
    survey::{Found, PROBE, Survey, add},
};

const FEATURES: [&str; 5] = ["attachments", "discovery", "optional-kinds", "outside-children", "ready-when"];

#[derive(Default)]
pub struct Assembly {
    pub attachments: BTreeMap<String, Vec<u8>>,
    /// For every build.
    pub warnings: Vec<String>,
    /// For the start of a project.
    pub notes: Vec<String>,
    /// Whether a namespaced parent with the default values has children elsewhere.
    pub leaves_namespace: bool,
    roles: Roles,
    crds: Vec<String>,
    /// The manifest's `warnings`.
    for_the_admin: Vec<String>,
}

pub fn assemble(root: &Path, settings: &Settings) -> anyhow::Result<Assembly> {
    let mut assembly = Assembly::default();
    let charts = settings.controllers.iter().map(|it| load(root, &it.chart)).collect::<anyhow::Result<Vec<_>>>()?;
    let mut controllers = Vec::new();
    for (controller, chart) in settings.controllers.iter().zip(&charts) {
        controllers.push(assembly.add_controller(root, controller, chart)?);
    }
    assembly.warn_of_withheld_rights();

    let mut requires = FEATURES.to_vec();
    let used = [
        ("controllers", controllers.len() > 1),
        ("crds", !assembly.crds.is_empty()),
        ("owner-selection", settings.controllers.iter().any(|controller| !controller.selector.is_empty())),
    ];
    requires.extend(used.into_iter().filter_map(|(feature, is_used)| is_used.then_some(feature)));
    let first = charts[0].metadata();
    let mut manifest = controllers.remove(0);
    manifest["name"] = json!(settings.name);
    manifest["version"] = json!(settings.version.as_ref().unwrap_or(&first.version));
    manifest["description"] = json!(one_line(&first.description, MAX_MESSAGE_BYTES));
    manifest["requires"] = json!(requires);
    manifest["controllers"] = json!(controllers);
    manifest["rules"] = json!(assembly.roles.rules.iter().chain(&settings.rules).collect::<Vec<_>>());
    manifest["crds"] = json!(assembly.crds);
    manifest["warnings"] = json!(assembly.for_the_admin);
    let manifest = manifest.to_string();
    Manifest::parse(&manifest).with_context(|| format!("{} and its charts make no plugin", settings::FILE))?;
    assembly.attachments.insert("manifest".into(), manifest.into_bytes());
    Ok(assembly)
}

fn load(root: &Path, path: &Path) -> anyhow::Result<Chart> {
    let chart = Chart::load(&root.join(path))?;
    let unsupported: Vec<_> = chart.check().iter().map(|it| one_line(&it.to_string(), MAX_MESSAGE_BYTES)).collect();
    ensure!(unsupported.is_empty(), "the chart cannot be a plugin:\n  {}", some_of(unsupported, "\n  "));
    Ok(chart)
}

impl Assembly {
    /// Returns the controller's part of the manifest.
    fn add_controller(&mut self, root: &Path, controller: &Controller, chart: &Chart) -> anyhow::Result<Value> {
        let parent = controller.parent();
        let mut survey = Survey::of(chart, &controller.override_values.clone().into())?;
        let children = declared(std::mem::take(&mut survey.children), &controller.children, &survey, controller)?;
        let reads = declared(std::mem::take(&mut survey.reads), &controller.reads, &survey, controller)?;
        self.roles.add(&survey, &controller.exclude);
        self.add_crds(&survey, controller)?;
        self.comment_on(&survey, &parent, &children);

        let packed = chart.pack();
        let digest = hex::encode(&Sha256::digest(&packed)[..16]);
        let for_engine = |kinds: &[Found]| -> Value {
            let describe = |Found { kind, elsewhere }: &Found| json!({"apiVersion": kind.api_version, "kind": kind.kind, "namespaced": kind.namespaced, "elsewhere": elsewhere});
            kinds.iter().map(describe).collect()
        };
        let settings = json!({
            "chartDigest": digest,
            "namespace": controller.namespace,
            "overrideValues": controller.override_values,
            "children": for_engine(&children),
            "reads": for_engine(&reads),
            "finalizes": survey.has_delete_hooks,
        });
        self.attachments.insert(format!("settings/{}/{}", parent.group(), parent.kind), settings.to_string().into());
        self.attachments.insert(format!("charts/{digest}"), packed);

        // An archive's comments are not read.
        let comments = fs::read(root.join(&controller.chart).join("values.yaml")).unwrap_or_default();
        let values = crd::Values {
            schema: &chart.schema().unwrap_or_default(),
            defaults: &chart.default_values(),
            descriptions: &descriptions::read(&String::from_utf8_lossy(&comments)),
        };
        let for_host = |found: &Found, reaches_out: bool| {
            let mut kind = json!(found.kind);
            if reaches_out {
                kind["scope"] = "cluster".into();
            }
            kind
        };
        let is_outside = |found: &Found| found.elsewhere || !found.kind.namespaced;
        let mut described = json!({
            "parent": parent,
            "crd": crd::of(&parent, &chart.metadata().description, &values),
            "hooks": Vec::from_iter(survey.has_delete_hooks.then_some("finalize")),
        });
        described["children"] = children.iter().map(|it| for_host(it, parent.namespaced && is_outside(it))).collect();
        described["reads"] = reads.iter().map(|it| for_host(it, !parent.namespaced || is_outside(it))).collect();
        if !controller.selector.is_empty() {
            described["selection"] = json!({"labels": controller.selector});
        }
        Ok(described)
    }

    fn add_crds(&mut self, survey: &Survey, controller: &Controller) -> anyhow::Result<()> {
        if controller.exclude.iter().any(|kind| kind == "CustomResourceDefinition") {
            return Ok(());
        }
        for crd in &survey.crds {
            if crd.kind() != "CustomResourceDefinition" {
                bail!("{:?} holds a {:?}, and crds/ may hold only CRDs; move it to templates/", crd.source, crd.kind());
            }
            if self.attachments.insert(attachment::of_crd(crd.name()), crd.body.to_string().into()).is_none() {
                self.crds.push(crd.name().into());
            }
        }
        Ok(())
    }

    fn comment_on(&mut self, survey: &Survey, parent: &Kind, children: &[Found]) {
        if survey.has_open_values {
            let kinds: Vec<_> = children.iter().map(|child| child.kind.kind.as_str()).collect();
            self.for_the_admin.push(format!(
                "the chart runs values as templates or adds them as objects, so whoever can create a {} can use the \
                 plugin's rights: read Secrets in the release's namespace, and make any {}",
                parent.kind,
                kinds.join(", ")
            ));
        }
        if survey.makes_large_keys {
            self.for_the_admin.push(format!(
                "the first call for a {} may make a large key, which can take over 10 s; add --set timeout=2m",
                parent.kind
            ));
        }
        if !survey.unclear.is_empty() {
            self.notes.push(format!(
                "the kinds in {} depend on values; a release that uses one that the defaults do not give needs it \
                 under `children` in {}",
                some_of(&survey.unclear, ", "),
                settings::FILE
            ));
        }
        match &survey.rendered {
            Ok(objects) => {
                let is_outside = |object: &helm_chart::Object| {
                    let kind = survey.catalog.resolve(object.api_version(), object.kind());
                    let namespace = object.body["metadata"]["namespace"].as_str().filter(|it| !it.is_empty());
                    kind.is_some_and(|kind| !kind.namespaced) || namespace.is_some_and(|it| it != PROBE)
                };
                self.leaves_namespace |= parent.namespaced && objects.iter().any(is_outside);
            }
            Err(error) => self.notes.push(format!("the chart needs values, which go in sample.yaml: {error}")),
        }
    }

    fn warn_of_withheld_rights(&mut self) {
        if self.roles.withheld.is_empty() {
            return;
        }
        let rights = self.roles.withheld.iter().map(|(file, right)| format!("{file} grants {right}"));
        self.warnings.extend(rights.map(|right| format!("{right}, which the plugin does not ask for")));
        let mut rights: Vec<_> = self.roles.withheld.iter().map(|(_, right)| right).collect();
        rights.sort();
        rights.dedup();
        let warning = format!(
            "the chart's roles may grant {}. These rights are not among the plugin's, so the server refuses such a role \
             until you give them to the plugin's ServiceAccount",
            some_of(rights.iter().map(|right| one_line(right, 200)), "; ")
        );
        self.for_the_admin.push(warning);
    }
}

/// The kinds that were found, as the settings correct them. The engine always needs Secrets, for its state and Helm's.
fn declared(
    mut kinds: Vec<Found>,
    further: &[FurtherKind],
    survey: &Survey,
    controller: &Controller,
) -> anyhow::Result<Vec<Found>> {
    kinds.retain(|found| !controller.exclude.contains(&found.kind.kind));
    add(&mut kinds, survey.catalog.by_name("Secret"), false);
    for FurtherKind { api_version, kind, plural, scope, elsewhere } in further {
        let known = survey.catalog.resolve(api_version, kind);
        let mut known = known.with_context(|| format!("{}: Kubernetes has no kind {kind}", settings::FILE))?;
        known.plural = plural.clone().unwrap_or(known.plural);
        known.namespaced = scope.map_or(known.namespaced, |scope| scope == Scope::Namespaced);
        kinds.retain(|found| !found.kind.is(api_version, kind));
        add(&mut kinds, Some(known), *elsewhere);
    }
    kinds.sort_by(|a, b| (a.kind.group(), &a.kind.kind).cmp(&(b.kind.group(), &b.kind.kind)));
    Ok(kinds)
}
