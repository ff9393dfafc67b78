//! Which subcharts a release has and under which names: aliases, tags, conditions and `import-values`.

use go_template::{Map, Value, semver};
use serde_json::Value as Json;

use crate::values::{self, Nulls};
use crate::{Chart, Dependency, Error, FieldError, json};

/// A chart as one release uses it. A subchart with two aliases has two instances.
pub(crate) struct Instance<'a> {
    pub chart: &'a Chart,
    /// The alias, if there is one.
    pub name: &'a str,
    pub defaults: Map,
    pub dependencies: Vec<&'a Dependency>,
    pub subcharts: Vec<Instance<'a>>,
}

/// The enabled charts of a release with these values, and the values that its templates see.
pub(crate) fn resolve<'a>(chart: &'a Chart, values: &Json) -> Result<(Instance<'a>, Map), Error> {
    if !values.is_object() && !values.is_null() {
        let message = format!("must be an object, but is of type {}", json::type_name(values));
        return Err(Error::Values(vec![FieldError { path: String::new(), message }]));
    }
    let given = json::with_floats(values).map();
    let mut root = Instance::new(chart)?;
    root.drop_disabled(&given, "")?;
    root.import_values()?;
    let values = values::coalesce(&root, &given, Nulls::Remove)?;
    Ok((root, values))
}

impl<'a> Instance<'a> {
    fn new(chart: &'a Chart) -> Result<Self, Error> {
        let name = &chart.metadata.name;
        let defaults = go_template::json::decode(&chart.values)
            .map_err(|error| Error::Chart(format!("{name}/values.yaml: {error}")))?;
        Ok(Instance {
            chart,
            name,
            defaults: defaults.map(),
            dependencies: chart.metadata.dependencies.iter().collect(),
            subcharts: chart.subcharts.iter().map(Instance::new).collect::<Result<_, _>>()?,
        })
    }

    /// `prefix` is the path of this chart in the values, with a final dot.
    fn drop_disabled(&mut self, values: &Map, prefix: &str) -> Result<(), Error> {
        if self.dependencies.is_empty() {
            return Ok(());
        }
        self.apply_aliases()?;
        let values = values::coalesce(self, values, Nulls::Remove)?;
        let (enabled, disabled): (Vec<&Dependency>, _) =
            self.dependencies.iter().partition(|dependency| is_enabled(dependency, &values, prefix));
        self.dependencies = enabled;
        self.subcharts.retain(|subchart| !disabled.iter().any(|off| off.alias_or_name() == subchart.name));
        for subchart in &mut self.subcharts {
            subchart.drop_disabled(&values, &format!("{prefix}{}.", subchart.name))?;
        }
        Ok(())
    }

    /// Subcharts that no dependency asks for stay as they are, and come first.
    fn apply_aliases(&mut self) -> Result<(), Error> {
        let (mut listed, unlisted): (Vec<Instance<'a>>, _) = std::mem::take(&mut self.subcharts)
            .into_iter()
            .partition(|subchart| self.dependencies.iter().any(|dependency| asks_for(dependency, subchart.chart)));
        self.subcharts = unlisted;
        for dependency in &self.dependencies {
            let Some(chart) = self.chart.subcharts.iter().find(|chart| asks_for(dependency, chart)) else {
                continue;
            };
            let instance = match listed.iter().position(|instance| std::ptr::eq(instance.chart, chart)) {
                Some(index) => listed.swap_remove(index),
                None => Instance::new(chart)?,
            };
            self.subcharts.push(Instance { name: dependency.alias_or_name(), ..instance });
        }
        Ok(())
    }

    /// Imports see the defaults only, never the values of the release, and a chart's own defaults win over them.
    fn import_values(&mut self) -> Result<(), Error> {
        for subchart in &mut self.subcharts {
            subchart.import_values()?;
        }
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let defaults = values::coalesce(self, &Map::new(), Nulls::Keep)?;
        let imported = Map::new();
        for dependency in &self.dependencies {
            for import in &dependency.import_values {
                let path = format!("{}.{}", dependency.alias_or_name(), import.child);
                if let Some(table) = values::table_at(&defaults, &path) {
                    values::fill_table(&imported, &nest(table, &import.parent), Nulls::Keep);
                }
            }
        }
        self.defaults = if imported.is_empty() { defaults } else { values::copy(&defaults) };
        values::fill_table(&self.defaults, &imported, Nulls::Keep);
        Ok(())
    }
}

fn asks_for(dependency: &Dependency, chart: &Chart) -> bool {
    dependency.name == chart.metadata.name
        && semver::satisfies(&dependency.version, &chart.metadata.version).unwrap_or(false)
}

/// The first condition that is a boolean decides. Without one, a subchart is off when all its known tags are false.
fn is_enabled(dependency: &Dependency, values: &Map, prefix: &str) -> bool {
    let boolean = |value: Value| if let Value::Bool(value) = value { Some(value) } else { None };
    let mut conditions = dependency.condition.trim().split(',').filter(|condition| !condition.is_empty());
    if let Some(decided) = conditions.find_map(|path| boolean(values::at_path(values, &format!("{prefix}{path}"))?)) {
        return decided;
    }
    let Some(tags) = values::table_at(values, "tags") else { return true };
    let known: Vec<bool> = dependency.tags.iter().filter_map(|tag| boolean(tags.get(tag)?)).collect();
    known.is_empty() || known.contains(&true)
}

/// Puts a table at a path in otherwise empty values.
fn nest(table: Map, path: &str) -> Map {
    if path == "." {
        return table;
    }
    path.rsplit('.').fold(table, |inner, key| Map::from_iter([(key, Value::Map(inner))]))
}
