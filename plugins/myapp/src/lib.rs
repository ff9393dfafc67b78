//! Runs a web application with a database of its own, which another plugin serves.

#[cfg(test)]
mod tests;
mod types;

use pintle_sdk::{
    k8s::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Pod, Service},
    },
    patterns::checksum,
    prelude::*,
};

use crate::types::{MyApp, SampleDb, Status};

/// Environment variables, and the keys of the database's Secret that they come from.
const CREDENTIALS: [(&str, &str); 6] = [
    ("DATABASE_URL", "uri"),
    ("PGHOST", "host"),
    ("PGPORT", "port"),
    ("PGDATABASE", "database"),
    ("PGUSER", "username"),
    ("PGPASSWORD", "password"),
];

struct MyApps;

impl Operator for MyApps {
    type Parent = MyApp;

    fn manifest() -> Manifest<MyApp> {
        Manifest::owner(types::crd())
            .child::<Deployment>()
            .child::<Service>()
            .child::<SampleDb>()
            .reads::<ConfigMap>()
            .reads::<Pod>()
            .metadata_only::<Pod>()
            .reads::<SampleDb>()
            .metadata_only::<SampleDb>()
    }

    fn reconcile(app: &MyApp, cx: &Context) -> Result<Desired> {
        let live = cx.child::<Deployment>(&app.child_name::<Deployment>(""));
        let mut desired = Desired::new();
        let mut config_checksum = None;
        if let Some(name) = &app.spec.config_map {
            if let Some(config) = cx.get::<ConfigMap>(name)? {
                config_checksum = Some(checksum(&(config.data, config.binary_data)));
            } else {
                // New Pods could not start without it, so its loss is no reason to replace those that run.
                let pointer = "/spec/template/metadata/annotations/app.example.com~1config-checksum";
                config_checksum = live.map_or(Ok(None), |live| live.field(pointer))?;
                let message = format_args!("spec.configMap: there is no ConfigMap {name} in {}", app.namespace());
                desired = desired.condition(Condition::not_ready("ConfigMapMissing", message));
            }
        }
        // Someone else's database has a Secret of the same name, which these Pods must never be given.
        let name = &app.spec.database.name;
        let is_taken = cx.child::<SampleDb>(name).is_none() && cx.get::<Meta<SampleDb>>(name)?.is_some();
        let deployment = deployment(app, config_checksum);
        desired = if is_taken { desired.keep(deployment.id()) } else { desired.child(deployment) };
        Ok(desired.children([service(app), database(app)]).status(&status(app, live, cx)?))
    }
}

pintle_sdk::export!(MyApps);

fn labels(app: &MyApp) -> Value {
    json!({ "app.kubernetes.io/name": "myapp", "app.kubernetes.io/instance": label_value(app.name()) })
}

/// It does not wait for the database: its Pods start by themselves once the Secret is there.
fn deployment(app: &MyApp, config_checksum: Option<String>) -> Child {
    let spec = &app.spec;
    let secret = format!("{}-credentials", spec.database.name);
    let env = CREDENTIALS
        .map(|(name, key)| json!({ "name": name, "valueFrom": { "secretKeyRef": { "name": secret, "key": key } } }));
    let body = json!({
        "metadata": { "labels": labels(app) },
        "spec": {
            "replicas": spec.replicas(),
            "selector": { "matchLabels": labels(app) },
            "template": {
                "metadata": {
                    "labels": labels(app),
                    "annotations": config_checksum.map(|sum| json!({ "app.example.com/config-checksum": sum })),
                },
                "spec": {
                    "automountServiceAccountToken": false,
                    "containers": [{
                        "name": "app",
                        "image": spec.image,
                        "command": spec.command,
                        "ports": [{ "name": "http", "containerPort": spec.port }],
                        "env": env,
                        "envFrom": spec.config_map.as_ref().map(|name| json!([{ "configMapRef": { "name": name } }])),
                        "readinessProbe": { "tcpSocket": { "port": "http" } },
                    }],
                },
            },
        },
    });
    Child::of::<Deployment>(&app.child_name::<Deployment>(""), body).yield_field("/spec/replicas")
}

fn service(app: &MyApp) -> Child {
    let body = json!({
        "metadata": { "labels": labels(app) },
        "spec": { "selector": labels(app), "ports": [{ "name": "http", "port": 80, "targetPort": "http" }] },
    });
    Child::of::<Service>(&app.child_name::<Service>(""), body)
}

fn database(app: &MyApp) -> Child {
    let database = &app.spec.database;
    let body = json!({ "spec": { "size": database.size, "storage": database.storage } });
    // A slip of the finger in its name must not cost the data.
    Child::of::<SampleDb>(&database.name, body).removal(Removal::WithParent)
}

fn status(app: &MyApp, live: Option<Observed<Deployment>>, cx: &Context) -> Result<Status> {
    let count = |pointer| live.map_or(Ok(None), |live| live.field(pointer)).map(Option::unwrap_or_default);
    let selector = format!("app.kubernetes.io/name=myapp,app.kubernetes.io/instance={}", label_value(app.name()));
    let pods = cx.list::<Meta<Pod>>(Query::new().labels(&selector))?;
    let staying = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    let mut nodes: Vec<String> = staying.map(|pod| pod.name().into()).collect();
    nodes.sort_unstable();
    Ok(Status {
        replicas: count("/status/replicas")?,
        ready_replicas: count("/status/readyReplicas")?,
        nodes,
        selector,
    })
}
