//! The ConfigMaps and Secrets that a Pod uses.

use std::{collections::BTreeSet, fmt};

use pintle_sdk::{
    k8s::core::v1::{ConfigMap, Secret},
    patterns::checksum,
    prelude::*,
};

/// On a ConfigMap or Secret whose changes are to roll nothing.
const IGNORE: &str = "reloader.stakater.com/ignore";

/// Where a volume, a part of a projected volume, an item of `env` or one of `envFrom` names its source.
const CONFIG_MAP_NAMES: [&str; 3] = ["/configMap/name", "/valueFrom/configMapKeyRef/name", "/configMapRef/name"];
const SECRET_NAMES: [&str; 4] =
    ["/secret/secretName", "/secret/name", "/valueFrom/secretKeyRef/name", "/secretRef/name"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Source<'a> {
    ConfigMap(&'a str),
    Secret(&'a str),
}

pub fn of(pod: &Value) -> BTreeSet<Source<'_>> {
    let mut places = Vec::new();
    for volume in items(&pod["volumes"]) {
        places.push(volume);
        places.extend(items(&volume["projected"]["sources"]));
    }
    for container in items(&pod["initContainers"]).chain(items(&pod["containers"])) {
        places.extend(items(&container["env"]).chain(items(&container["envFrom"])));
    }

    let mut sources = BTreeSet::new();
    for place in places {
        let name = |pointer: &str| place.pointer(pointer)?.as_str();
        sources.extend(CONFIG_MAP_NAMES.into_iter().filter_map(name).map(Source::ConfigMap));
        sources.extend(SECRET_NAMES.into_iter().filter_map(name).map(Source::Secret));
    }
    sources
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Source<'_> {
    /// The checksum of its data. There is none if it is absent, or asks to be ignored.
    pub fn checksum(&self, cx: &Context) -> Result<Option<String>> {
        let found = match self {
            Self::ConfigMap(name) => cx.get::<ConfigMap>(name)?.map(|map| {
                let sum = checksum(&(&map.data, &map.binary_data));
                (map.metadata, sum)
            }),
            // The UID is a salt, so that whoever may read only the workload cannot check guesses at a password.
            Self::Secret(name) => cx.get::<Secret>(name)?.map(|secret| {
                let sum = checksum(&(&secret.data, &secret.metadata.uid));
                (secret.metadata, sum)
            }),
        };
        let Some((metadata, sum)) = found else { return Ok(None) };
        let is_ignored = metadata.annotations.iter().flatten().any(|(key, value)| key == IGNORE && value == "true");
        Ok((!is_ignored).then_some(sum))
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ConfigMap(name) => write!(f, "ConfigMap/{name}"),
            Self::Secret(name) => write!(f, "Secret/{name}"),
        }
    }
}
