//! The kind.

use std::collections::{BTreeMap, BTreeSet};

use pintle_sdk::prelude::*;

const NAME: &str = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$";

pub type Tenant = Object<Spec, Status>;

/// A team's namespaces.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Each gets the Namespace `<tenant>-<environment>`. One that leaves this list stays until you delete it.
    #[schemars(length(min = 1, max = 50), inner(length(max = 30), pattern("^[a-z0-9]([a-z0-9-]*[a-z0-9])?$")))]
    #[schemars(with = "Vec<String>", extend("x-kubernetes-list-type" = "set"))]
    pub environments: BTreeSet<String>,
    /// The limits of each namespace, as in a ResourceQuota's `hard`.
    #[serde(default)]
    pub quota: BTreeMap<String, Quantity>,
    /// Who may work in the namespaces.
    #[serde(default)]
    #[schemars(length(max = 200))]
    pub members: Vec<Member>,
    /// A registry login beside the Tenant, for Pods of each namespace's `default` ServiceAccount to pull with.
    #[schemars(length(max = 253), pattern(NAME))]
    pub pull_secret: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Member {
    /// Whether it is one user or a group.
    pub kind: MemberKind,
    /// Its name, as the API server knows it.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The ClusterRole that it has in the namespaces.
    pub role: Role,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub enum MemberKind {
    User,
    Group,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Admin,
    Edit,
    View,
}

/// What the tenant has.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// Its Namespaces, with those that have left `environments`.
    pub namespaces: Vec<String>,
}
