//! The rights that a plugin needs for a chart's roles. Kubernetes lets an account grant only what it holds itself.

use std::collections::BTreeSet;

use pintle_model::manifest::Rule;
use regex::Regex;
use serde_json::Value;

use super::survey::{PROBE, Survey};

const RBAC: &str = "rbac.authorization.k8s.io";
const CLUSTER_ADMIN: &str = "cluster-admin";
/// The roles that every cluster has, beside those whose names begin with `system:`.
const DEFAULT_ROLES: [&str; 4] = ["admin", "edit", "view", "extension-apiserver-authentication-reader"];

#[derive(Default)]
pub struct Roles {
    pub rules: BTreeSet<Rule>,
    /// What the roles grant and a manifest cannot ask for, each with its file.
    pub withheld: BTreeSet<(String, String)>,
}

impl Roles {
    /// Leaves out the objects whose kinds are in `excluded`.
    pub fn add(&mut self, survey: &Survey, excluded: &[String]) {
        let is_wanted = |kind: &String| kind.ends_with("Role") || kind.ends_with("RoleBinding");
        let rendered = survey.rendered.iter().flatten().filter(|object| object.api_version().starts_with(RBAC));
        let rendered: Vec<_> = rendered.filter(|object| !excluded.iter().any(|kind| kind == object.kind())).collect();
        for object in &rendered {
            self.add_object(&object.source, &object.body);
            let role = &object.body["roleRef"];
            let (Some(kind), Some(name)) = (role["kind"].as_str(), role["name"].as_str()) else { continue };
            let is_made = rendered.iter().any(|other| other.kind() == kind && other.body["metadata"]["name"] == name);
            if !(is_made || is_built_in(name) || name == CLUSTER_ADMIN) {
                self.withheld.insert((object.source.clone(), format!("a {kind} that the chart does not make")));
            }
        }
        // These are the rules that only other values switch on.
        let action = Regex::new(r"(?s)\{\{.*?\}\}").expect("the pattern is valid");
        for fragment in &survey.fragments {
            if fragment.kinds.iter().any(|kind| is_wanted(kind) && !excluded.contains(kind)) {
                let text = action.replace_all(&fragment.text, PROBE);
                for key in ["rules", "roleRef"] {
                    self.add_object(&fragment.file, &top_level(&text, key));
                }
            }
        }
    }

    fn add_object(&mut self, file: &str, object: &Value) {
        for rule in object["rules"].as_array().into_iter().flatten() {
            self.add_rule(file, rule);
        }
        let (kind, name) = (&object["roleRef"]["kind"], object["roleRef"]["name"].as_str().unwrap_or_default());
        if name == CLUSTER_ADMIN {
            self.withheld.insert((file.into(), format!("the role {CLUSTER_ADMIN}")));
        } else if is_built_in(name) && !name.contains(PROBE) {
            self.rules.insert(Rule {
                api_groups: vec![RBAC.into()],
                resources: vec![if *kind == "Role" { "roles" } else { "clusterroles" }.into()],
                resource_names: vec![name.into()],
                verbs: vec!["bind".into()],
            });
        }
    }

    fn add_rule(&mut self, file: &str, rule: &Value) {
        let words = |key: &str| -> Vec<String> {
            let words = rule[key].as_array().into_iter().flatten().filter_map(Value::as_str);
            words.filter(|word| !word.contains(PROBE)).map(str::to_owned).collect()
        };
        let [api_groups, resources, verbs, urls] = ["apiGroups", "resources", "verbs", "nonResourceURLs"].map(words);
        if !urls.is_empty() {
            self.withheld.insert((file.into(), format!("{} on the URLs {}", verbs.join(","), urls.join(","))));
        }
        let mut resource_names = words("resourceNames");
        // A name that depends on the release can be any.
        if rule["resourceNames"].as_array().is_some_and(|names| names.len() != resource_names.len()) {
            resource_names.clear();
        }
        let mut rule = Rule { api_groups, resources, resource_names, verbs };
        if rule.api_groups.iter().chain(&rule.resources).chain(&rule.verbs).any(|word| word.contains('*'))
            && urls.is_empty()
        {
            let (verbs, resources) = (rule.verbs.join(","), rule.resources.join(","));
            self.withheld.insert((file.into(), format!("{verbs} on {resources} in {:?}", rule.api_groups.join(","))));
        }
        for words in [&mut rule.api_groups, &mut rule.resources, &mut rule.verbs] {
            words.retain(|word| !word.contains('*'));
        }
        if !(rule.api_groups.is_empty() || rule.resources.is_empty() || rule.verbs.is_empty()) {
            self.rules.insert(rule);
        }
    }
}

fn is_built_in(role: &str) -> bool {
    role.starts_with("system:") || DEFAULT_ROLES.contains(&role)
}

/// One top-level key of a template in which [`PROBE`] stands for each action, with every branch taken. It is null if
/// that makes no YAML.
fn top_level(text: &str, key: &str) -> Value {
    let mut lines = text.lines().filter(|line| !line.replace(PROBE, "").trim().is_empty());
    let Some(first) = lines.find(|line| line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':'))) else {
        return Value::Null;
    };
    let rest = lines.take_while(|line| line.starts_with([' ', '-', '#']));
    let yaml = [first].into_iter().chain(rest).collect::<Vec<_>>().join("\n") + "\n";
    helm_chart::parse_values(yaml.as_bytes()).unwrap_or_default()
}
