//! What the API server's own metrics say has been asked of it.

use std::collections::BTreeMap;

use crate::stage::Stage;

/// All that the CronTab job can write. A PluginStatus belongs to the plugin, not to a parent.
const WRITTEN: [&str; 3] = ["crontabs", "cronjobs", "events"];

pub struct Requests(String);

impl Requests {
    pub fn so_far(stage: &Stage) -> Self {
        Self(stage.get("/metrics").as_str().expect("metrics are text").to_owned())
    }

    /// Dry runs, refused writes and writes that change nothing all count.
    pub fn writes(&self) -> f64 {
        let verbs = ["APPLY", "PATCH", "POST", "PUT", "DELETE"];
        let pairs = WRITTEN.iter().flat_map(|resource| verbs.map(|verb| [("resource", *resource), ("verb", verb)]));
        pairs.map(|labels| self.sum("apiserver_request_total", &labels)).sum()
    }

    /// Gets and lists within a namespace, which leaves out those of watches that span all.
    pub fn reads(&self, resources: &[&str]) -> f64 {
        let kinds = [[("verb", "GET"), ("scope", "resource")], [("verb", "LIST"), ("scope", "namespace")]];
        let labels =
            resources.iter().flat_map(|resource| kinds.map(|[verb, scope]| [("resource", *resource), verb, scope]));
        labels.map(|labels| self.sum("apiserver_request_total", &labels)).sum()
    }

    /// The kinds of request that have been sent often since `before`, to show where the server's time went.
    pub fn frequent_since(&self, before: &Self) -> String {
        let mut counts = BTreeMap::new();
        for (sign, requests) in [(1.0, self), (-1.0, before)] {
            for (labels, count) in requests.series("apiserver_request_total") {
                let telling = ["verb", "resource", "subresource", "dry_run"];
                let pairs = labels.split(',').filter_map(|label| label.split_once('='));
                let values = pairs.filter(|(name, _)| telling.contains(name)).map(|(_, value)| value.trim_matches('"'));
                *counts.entry(values.filter(|value| !value.is_empty()).collect::<Vec<_>>().join(" ")).or_insert(0.0) +=
                    sign * count;
            }
        }
        let frequent = counts.iter().filter(|(_, count)| **count >= 5.0);
        frequent.map(|(kind, count)| format!("{count} {kind}")).collect::<Vec<_>>().join(", ")
    }

    /// Whether someone has listed a resource and has now gone on to watch it.
    pub fn listed_and_watches(&self, resource: &str) -> bool {
        self.sum("apiserver_request_total", &[("resource", resource), ("verb", "LIST"), ("code", "200")]) > 0.0
            && self.sum("apiserver_longrunning_requests", &[("resource", resource), ("verb", "WATCH")]) > 0.0
    }

    fn sum(&self, metric: &str, labels: &[(&str, &str)]) -> f64 {
        let labels: Vec<_> = labels.iter().map(|(name, value)| format!(r#"{name}="{value}""#)).collect();
        let matching =
            self.series(metric).filter(|(all, _)| labels.iter().all(|label| all.split(',').any(|own| own == label)));
        matching.map(|(_, value)| value).sum()
    }

    /// Each with its labels.
    fn series(&self, metric: &str) -> impl Iterator<Item = (&str, f64)> {
        let series =
            self.0.lines().filter_map(move |line| line.strip_prefix(metric)?.strip_prefix('{')?.split_once("} "));
        series.map(|(labels, value)| (labels, value.parse().expect("a sample is a number")))
    }
}
