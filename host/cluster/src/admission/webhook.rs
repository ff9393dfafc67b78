//! Puts one controller's rules of admission in the API server's terms, so that it calls the host for nothing else.

use k8s_openapi::{
    api::admissionregistration::v1::{MatchCondition, MutatingWebhook, RuleWithOperations, WebhookClientConfig},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use pintle_model::{
    admission::AdmissionRules,
    manifest::Role,
    registration::FailurePolicy,
    selector::{Expression, Operator, Selector},
};
use serde_json::json;

/// A deletion involves updates of finalizers and owner references. Only a change outside `metadata` and `status` calls
/// an owner's hook, so no deletion depends on the host being up.
const CONTENT_CHANGES: &str = "oldObject == null || \
    object.exists(f, !(f in ['metadata', 'status']) && !(f in oldObject && object[f] == oldObject[f])) || \
    oldObject.exists(f, !(f in ['metadata', 'status']) && !(f in object))";

/// These bring an object into a decorator's selection, and may undo what its hook has set.
const LABELS_OR_ANNOTATIONS_CHANGE: &str = "!has(object.metadata.deletionTimestamp) && \
    ['labels', 'annotations'].exists(f, \
    (f in object.metadata ? object.metadata[f] : {}) != (f in oldObject.metadata ? oldObject.metadata[f] : {}))";

pub(super) fn of(name: String, rules: &AdmissionRules, client_config: WebhookClientConfig) -> MutatingWebhook {
    let kind = &rules.selection.kind;
    let failure_policy = match rules.failure_policy {
        FailurePolicy::Fail => "Fail",
        FailurePolicy::Ignore => "Ignore",
    };
    MutatingWebhook {
        name,
        client_config,
        rules: Some(vec![RuleWithOperations {
            api_groups: Some(vec![kind.group().into()]),
            api_versions: Some(vec![kind.version().into()]),
            resources: Some(vec![kind.plural.clone()]),
            operations: Some(vec!["CREATE".into(), "UPDATE".into()]),
            scope: Some("*".into()),
        }]),
        // A request at another version is converted first, so the plugin sees only its own.
        match_policy: Some("Equivalent".into()),
        namespace_selector: Some(namespace_selector(rules)),
        object_selector: object_selector(rules),
        match_conditions: Some(match_conditions(rules)),
        failure_policy: Some(failure_policy.into()),
        reinvocation_policy: Some("IfNeeded".into()),
        side_effects: "None".into(),
        timeout_seconds: Some(rules.timeout().as_secs() as i32),
        admission_review_versions: vec!["v1".into()],
    }
}

fn namespace_selector(rules: &AdmissionRules) -> LabelSelector {
    let by_name = |operator: &str, names: Vec<String>| LabelSelectorRequirement {
        key: "kubernetes.io/metadata.name".into(),
        operator: operator.into(),
        values: Some(names),
    };
    let mut expressions = vec![by_name("NotIn", rules.spared_namespaces())];
    if !rules.selection.scope.namespaces.is_empty() {
        expressions.push(by_name("In", rules.selection.scope.namespaces.clone()));
    }
    expressions.extend(requirements(&rules.namespace_labels));
    LabelSelector { match_expressions: Some(expressions), match_labels: None }
}

/// An owner's webhook has none. The host applies the registration's `selector` to its reviews.
fn object_selector(rules: &AdmissionRules) -> Option<LabelSelector> {
    if rules.role == Role::Owner || rules.selection.labels.is_empty() {
        return None;
    }
    Some(LabelSelector { match_expressions: Some(requirements(&rules.selection.labels).collect()), match_labels: None })
}

fn requirements(selector: &Selector) -> impl Iterator<Item = LabelSelectorRequirement> {
    selector.expressions().map(|Expression { key, operator, values }| LabelSelectorRequirement {
        key: key.into(),
        operator: operator.as_str().into(),
        values: Some(values).filter(|values| !values.is_empty()),
    })
}

fn match_conditions(rules: &AdmissionRules) -> Vec<MatchCondition> {
    let expression = match rules.role {
        Role::Owner => CONTENT_CHANGES.into(),
        Role::Decorator => format!("{CONTENT_CHANGES} || {LABELS_OR_ANNOTATIONS_CHANGE}"),
    };
    let mut conditions = vec![MatchCondition { name: "content-changes".into(), expression }];
    let annotations: Vec<_> = rules.selection.annotations.expressions().map(annotation_test).collect();
    if !annotations.is_empty() {
        conditions.push(MatchCondition { name: "annotations".into(), expression: annotations.join(" && ") });
    }
    conditions
}

/// A webhook has no selector for annotations, so this is CEL, whose strings and lists may be written as in JSON.
fn annotation_test(Expression { key, operator, values }: Expression) -> String {
    let (key, values) = (json!(key), json!(values));
    let exists = format!("has(object.metadata.annotations) && {key} in object.metadata.annotations");
    let is_in = format!("{exists} && object.metadata.annotations[{key}] in {values}");
    match operator {
        Operator::Exists => format!("({exists})"),
        Operator::DoesNotExist => format!("!({exists})"),
        Operator::In => format!("({is_in})"),
        Operator::NotIn => format!("!({is_in})"),
    }
}
