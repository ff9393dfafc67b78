//! What the API server's own metrics say has been asked of it.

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

    /// Whether someone has listed a resource and has now gone on to watch it.
    pub fn listed_and_watches(&self, resource: &str) -> bool {
        self.sum("apiserver_request_total", &[("resource", resource), ("verb", "LIST"), ("code", "200")]) > 0.0
            && self.sum("apiserver_longrunning_requests", &[("resource", resource), ("verb", "WATCH")]) > 0.0
    }

    fn sum(&self, metric: &str, labels: &[(&str, &str)]) -> f64 {
        let labels: Vec<_> = labels.iter().map(|(name, value)| format!(r#"{name}="{value}""#)).collect();
        let series = self.0.lines().filter_map(|line| line.strip_prefix(metric)?.strip_prefix('{')?.split_once("} "));
        let matching = series.filter(|(all, _)| labels.iter().all(|label| all.split(',').any(|own| own == label)));
        matching.map(|(_, value)| value.parse::<f64>().expect("a sample is a number")).sum()
    }
}
