//! `.Capabilities`, which asks the cluster only for what a template reads.

use std::cell::Cell;
use std::rc::Rc;

use go_template::{Function, List, Object, Str, Type, Value};

use crate::{Cluster, KubeVersion};

pub(crate) const CANNOT_LIST: &str =
    "`.Capabilities.APIVersions` cannot be read as a list; ask for each version with `.Capabilities.APIVersions.Has`";

#[derive(Clone)]
pub(crate) struct Capabilities {
    cluster: Rc<dyn Cluster>,
    was_listed: Rc<Cell<bool>>,
}

impl Capabilities {
    pub fn new(cluster: Rc<dyn Cluster>) -> Self {
        Capabilities { cluster, was_listed: Rc::default() }
    }

    /// Whether a template read the API versions as a list. A [`Cluster`] cannot list them, so its output is wrong.
    pub fn was_listed(&self) -> bool {
        self.was_listed.get()
    }
}

impl Object for Capabilities {
    fn type_name(&self) -> &str {
        "*common.Capabilities"
    }

    /// Charts print the whole of `.Capabilities` to find out whether it ends with a Helm version.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("KubeVersion", Value::object(self.cluster.version())),
            ("APIVersions", List::strings(["v1"]).into()),
            ("HelmVersion", Value::object(HelmVersion)),
        ]
    }

    fn field(&self, name: &str) -> Option<Value> {
        match name {
            "KubeVersion" => Some(Value::object(self.cluster.version())),
            "APIVersions" => Some(Value::object(ApiVersions(self.clone()))),
            "HelmVersion" => Some(Value::object(HelmVersion)),
            _ => None,
        }
    }
}

struct ApiVersions(Capabilities);

impl Object for ApiVersions {
    fn type_name(&self) -> &str {
        "common.VersionSet"
    }

    fn methods(&self) -> &'static [Function] {
        static METHODS: [Function; 1] = [Function::new("Has", &[Type::String], |_, args| {
            let ApiVersions(capabilities) = args[0].downcast().ok_or("Has needs .Capabilities.APIVersions")?;
            let wanted = args[1].text();
            match split_kind(&wanted) {
                Some((api_version, kind)) => Ok(capabilities.cluster.is_served(api_version, kind)?.into()),
                None => Ok(false.into()),
            }
        })];
        &METHODS
    }

    fn is_true(&self) -> Option<bool> {
        Some(true)
    }

    fn underlying(&self) -> Option<Value> {
        self.0.was_listed.set(true);
        Some(List::strings(["v1"]).into())
    }
}

/// Splits `apps/v1`, `apps/v1/Deployment`, `v1` or `v1/Pod`. Any other text names nothing that a cluster serves.
fn split_kind(text: &str) -> Option<(&str, &str)> {
    let parts: Vec<&str> = text.split('/').collect();
    if parts.contains(&"") {
        return None;
    }
    match parts[..] {
        ["v1", _] | [_, _, _] => text.rsplit_once('/'),
        ["v1"] | [_, _] => Some((text, "")),
        _ => None,
    }
}

impl Object for KubeVersion {
    fn type_name(&self) -> &str {
        "common.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Version", self.git_version.as_str().into()),
            ("Major", self.major.to_string().into()),
            ("Minor", self.minor.to_string().into()),
        ]
    }

    fn methods(&self) -> &'static [Function] {
        static METHODS: [Function; 2] = [
            Function::new("GitVersion", &[], |_, args| Ok(args[0].to_text()?.into())),
            Function::new("String", &[], |_, args| Ok(args[0].to_text()?.into())),
        ];
        &METHODS
    }

    fn string(&self) -> Option<Str> {
        Some(self.git_version.as_str().into())
    }

    fn json_fields(&self) -> Option<Vec<(&'static str, Value)>> {
        Some(self.fields())
    }
}

/// The version of Helm that this crate behaves as.
struct HelmVersion;

impl Object for HelmVersion {
    fn type_name(&self) -> &str {
        "version.BuildInfo"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Version", "v4.2.0".into()),
            ("GitCommit", "".into()),
            ("GitTreeState", "".into()),
            ("GoVersion", "".into()),
            ("KubeClientVersion", "v1.36".into()),
        ]
    }

    fn json_fields(&self) -> Option<Vec<(&'static str, Value)>> {
        Some(vec![("version", self.field("Version")?), ("kube_client_version", self.field("KubeClientVersion")?)])
    }
}
