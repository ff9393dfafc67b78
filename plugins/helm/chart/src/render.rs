//! From a chart and values to objects.

use std::collections::BTreeMap;
use std::rc::Rc;

use go_template::{Map, Templates, Unrepeatable, Value, semver};
use serde_json::Value as Json;

use crate::capabilities::{self, Capabilities};
use crate::chart::{File, is_partial};
use crate::dependencies::{self, Instance};
use crate::values::{self, VALUES};
use crate::{Chart, Cluster, Error, Hook, Object, files, functions, manifest, schema};

/// What templates see as `.Release`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub is_upgrade: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rendered {
    /// All but the hooks, in the order in which Helm installs them.
    pub objects: Vec<Object>,
    /// In the order in which Helm runs them: by weight, then by name.
    pub hooks: Vec<Hook>,
    /// What `templates/NOTES.txt` printed.
    pub notes: String,
}

/// A template file, with what it runs on.
struct Job<'a> {
    /// Such as `shop/charts/redis/templates/service.yaml`.
    path: String,
    base_path: String,
    file: &'a File,
    chart: &'a Chart,
    /// `$`, which all templates of one chart share and may change.
    top: Map,
}

impl Chart {
    /// Renders a release. `unrepeatable` supplies random values, keys and the time.
    pub fn render(
        &self,
        release: &Release,
        values: &Json,
        cluster: Rc<dyn Cluster>,
        unrepeatable: &mut dyn Unrepeatable,
    ) -> Result<Rendered, Error> {
        if let Some(reason) = self.why_not_installable() {
            return Err(Error::Chart(reason));
        }
        let (root, values) = dependencies::resolve(self, values)?;
        schema::validate(&root, &values)?;
        self.check_kube_version(&*cluster)?;

        let capabilities = Capabilities::new(cluster.clone());
        let shared = [("Release", release.to_value()), ("Capabilities", Value::object(capabilities.clone()))];
        let mut jobs = Vec::new();
        collect_jobs(&root, root.name, &values, &shared, &mut jobs);
        // The order shows: the last definition of a name wins, and templates see what earlier ones changed.
        jobs.sort_by_cached_key(|job| (job.path.matches('/').count(), job.path.clone()));
        jobs.reverse();

        let templates = parse(&jobs, cluster)?;
        let mut outputs = BTreeMap::new();
        for job in jobs.iter().filter(|job| !is_partial(&job.path)) {
            let output = job.run(&templates, unrepeatable);
            if capabilities.was_listed() {
                return Err(Error::Manifest { file: job.path.clone(), message: capabilities::CANNOT_LIST.into() });
            }
            outputs.insert(job.path.as_str(), output?);
        }

        let notes = outputs.remove(format!("{}/templates/NOTES.txt", root.name).as_str()).unwrap_or_default();
        outputs.retain(|path, _| !path.ends_with("NOTES.txt"));
        let (objects, hooks) = manifest::sort(outputs)?;
        Ok(Rendered { objects, hooks, notes: String::from_utf8_lossy(&notes).into_owned() })
    }

    /// The objects in `crds/` of this chart and of the subcharts that these values enable.
    pub fn crds(&self, values: &Json) -> Result<Vec<Object>, Error> {
        fn collect(instance: &Instance<'_>, path: &str) -> Result<Vec<Object>, Error> {
            let mut crds = instance.chart.own_crds(path)?;
            for subchart in &instance.subcharts {
                crds.extend(collect(subchart, &subchart_path(path, subchart.name))?);
            }
            Ok(crds)
        }
        collect(&dependencies::resolve(self, values)?.0, &self.metadata.name)
    }

    /// The objects in `crds/` of this chart and of every subchart, enabled or not.
    pub fn all_crds(&self) -> Result<Vec<Object>, Error> {
        let mut crds = Vec::new();
        for (path, chart) in self.with_subcharts(self.metadata.name.clone()) {
            crds.extend(chart.own_crds(&path)?);
        }
        Ok(crds)
    }

    /// This chart and all below it, each with its path.
    pub(crate) fn with_subcharts(&self, path: String) -> Vec<(String, &Chart)> {
        let mut charts = vec![(path.clone(), self)];
        for subchart in &self.subcharts {
            charts.extend(subchart.with_subcharts(subchart_path(&path, &subchart.metadata.name)));
        }
        charts
    }

    pub(crate) fn own_crds(&self, path: &str) -> Result<Vec<Object>, Error> {
        let is_manifest = |name: &str| [".yaml", ".yml", ".json"].iter().any(|end| name.to_lowercase().ends_with(end));
        let mut crds = Vec::new();
        for (name, data) in self.files().filter(|(name, _)| name.starts_with("crds/") && is_manifest(name)) {
            let source = format!("{path}/{name}");
            crds.extend(manifest::parse_objects(&source, &manifest::decode(&source, data)?)?);
        }
        Ok(crds)
    }

    fn check_kube_version(&self, cluster: &dyn Cluster) -> Result<(), Error> {
        let required = &self.metadata.kube_version;
        if required.is_empty() {
            return Ok(());
        }
        let found = cluster.version().git_version;
        // A vendor's suffix, as in v1.33.4-gke.1245000, would count as a pre-release and fail most constraints.
        let numbers = found.split(['-', '+']).next().unwrap_or_default();
        if semver::satisfies(required, numbers).unwrap_or(false) {
            return Ok(());
        }
        Err(Error::KubeVersion { required: required.clone(), found })
    }
}

fn subchart_path(parent: &str, name: &str) -> String {
    format!("{parent}/charts/{name}")
}

/// Adds the templates of a chart and of its subcharts to `jobs`, and returns the chart's `$`.
fn collect_jobs<'a>(
    instance: &Instance<'a>,
    path: &str,
    values: &Map,
    shared: &[(&str, Value)],
    jobs: &mut Vec<Job<'a>>,
) -> Map {
    let chart = instance.chart;
    let subcharts = Map::new();
    for subchart in &instance.subcharts {
        let values = values::table_at(values, subchart.name).unwrap_or_default();
        subcharts
            .insert(subchart.name, collect_jobs(subchart, &subchart_path(path, subchart.name), &values, shared, jobs));
    }
    let is_root = !path.contains('/');
    let top = Map::from_iter(shared.iter().cloned());
    top.insert("Chart", chart.metadata.to_value(instance.name, &instance.dependencies, is_root));
    top.insert("Files", files::of(chart));
    top.insert("Values", values.with_type(&VALUES));
    top.insert("Subcharts", subcharts);
    jobs.extend(chart.used_templates().map(|file| Job {
        path: format!("{path}/{}", file.name),
        base_path: format!("{path}/templates"),
        file,
        chart,
        top: top.with_type(&VALUES),
    }));
    top
}

fn parse(jobs: &[Job<'_>], cluster: Rc<dyn Cluster>) -> Result<Templates, Error> {
    let mut templates = Templates::new(functions::all(cluster));
    for job in jobs {
        let parsed = if job.chart.has_syntax_error {
            templates.parse(&job.path, &job.file.data[..])
        } else {
            templates.parse_lazily(&job.path, &job.file.data[..])
        };
        parsed.map_err(|error| Error::in_template(&job.path, &error))?;
    }
    Ok(templates)
}

impl Job<'_> {
    fn run(&self, templates: &Templates, unrepeatable: &mut dyn Unrepeatable) -> Result<Vec<u8>, Error> {
        let template =
            Map::from_iter([("Name", Value::from(self.path.as_str())), ("BasePath", self.base_path.as_str().into())]);
        self.top.insert("Template", template.with_type(&VALUES));
        match templates.execute(&self.path, &self.top.clone().into(), unrepeatable) {
            Ok(output) => Ok(functions::without_no_value(output)),
            Err(error) => Err(Error::in_template(&self.path, &error)),
        }
    }
}

impl Release {
    fn to_value(&self) -> Value {
        let fields = [
            ("Name", Value::from(self.name.as_str())),
            ("Namespace", self.namespace.as_str().into()),
            ("Revision", i64::from(self.revision).into()),
            ("IsInstall", (!self.is_upgrade).into()),
            ("IsUpgrade", self.is_upgrade.into()),
            ("Service", "Helm".into()),
        ];
        Map::from_iter(fields).into()
    }
}
