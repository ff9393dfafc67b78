//! The API server's rules for the names and labels of children, which the cluster in memory does not apply.

use pintle_model::{id::is_dns_label, input::is_dns_subdomain, object::Object, selector::Selector};

use super::{Check, Finding};

const LABELS: [&str; 3] =
    ["metadata.labels", "spec.template.metadata.labels", "spec.jobTemplate.spec.template.metadata.labels"];

/// Why the API server would refuse the child.
pub fn faults(child: &Object) -> Vec<Finding> {
    let refused = |field: &str, rule: &str| {
        let message = format!("the API server would refuse {child}: {field}: {rule}");
        Finding::new(Check::RepliesValidly, message).at(&child.kind().kind, field)
    };
    let mut faults = Vec::from_iter(name_fault(child).map(|rule| refused("metadata.name", rule)));
    let body = child.value();
    let is_built_in = matches!(child.kind().group(), "apps" | "batch");
    for field in &LABELS[..if is_built_in { LABELS.len() } else { 1 }] {
        let labels = field.split('.').fold(&body, |value, key| &value[key]).as_object().into_iter().flatten();
        for (key, value) in labels.filter(|(key, value)| !is_label(key, value.as_str().unwrap_or_default())) {
            let rule = "a label has at most 63 letters and digits, with -, _ and . between them";
            faults.push(refused(field, &format!("{key:?}: {value} is invalid, since {rule}")));
        }
    }
    faults
}

/// Only a valid label can be selected.
fn is_label(key: &str, value: &str) -> bool {
    Selector::parse(&format!("{key}={value}")).is_ok_and(|it| it.matches(&[(key.into(), value.into())].into()))
}

fn name_fault(child: &Object) -> Option<&'static str> {
    let name = child.name().name();
    let (holds, rule) = match (child.kind().group(), child.kind().kind.as_str()) {
        // These take any path segment, which the host has checked.
        ("rbac.authorization.k8s.io", _) | ("policy", "PodDisruptionBudget") => return None,
        ("", "Service") => (
            is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase()),
            "it must be at most 63 lower-case letters, digits and dashes, and start with a letter",
        ),
        ("", "Namespace") | ("apps", "StatefulSet") => {
            (is_dns_label(name), "it must be at most 63 lower-case letters, digits and dashes")
        }
        ("batch", "Job") if name.len() > 63 => (false, "it must be at most 63 characters"),
        ("batch", "CronJob") if name.len() > 52 => (false, "it must be at most 52 characters"),
        _ => (is_dns_subdomain(name), "it must be at most 253 lower-case letters, digits, dashes and dots"),
    };
    (!holds).then_some(rule)
}
