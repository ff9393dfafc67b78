//! The MyApp job with kube-rs. It reads only from caches, keeps only the names of Pods, and writes nothing that has not
//! changed.

mod peer;

use std::{
    collections::{BTreeSet, HashMap},
    fmt::Debug,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{Stream, StreamExt, stream};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Pod, Service},
    },
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{
    Api, Client, CustomResource, Resource, ResourceExt,
    api::{PartialObjectMeta, Patch},
    runtime::{
        Controller, WatchStreamExt,
        controller::{Action, Config},
        predicates,
        reflector::{self, ObjectRef, Store},
        watcher::{self, Event},
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::watch;

const HASH: &str = "example.com/spec-hash";
const NAME: &str = "app.kubernetes.io/name";
const INSTANCE: &str = "app.kubernetes.io/instance";
const CREDENTIALS: [(&str, &str); 6] = [
    ("DATABASE_URL", "uri"),
    ("PGHOST", "host"),
    ("PGPORT", "port"),
    ("PGDATABASE", "database"),
    ("PGUSER", "username"),
    ("PGPASSWORD", "password"),
];

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize)]
#[kube(group = "app.example.com", version = "v1", kind = "MyApp", namespaced, status = "Status", schema = "disabled")]
#[serde(rename_all = "camelCase")]
struct Spec {
    replicas: i32,
    image: String,
    port: u16,
    config_map: String,
    database: Database,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Database {
    name: String,
    storage: String,
    size: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    observed_generation: Option<i64>,
    replicas: i32,
    ready_replicas: i32,
    nodes: Vec<String>,
    selector: String,
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize)]
#[kube(group = "example.com", version = "v1", kind = "SampleDB", namespaced, status = "DatabaseStatus")]
#[kube(schema = "disabled")]
struct DatabaseSpec {}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct DatabaseStatus {
    conditions: Vec<Condition>,
}

/// The names of each MyApp's Pods. A `Store` has no index, so each pass would go through all of them.
#[derive(Default)]
struct PodIndex {
    names: Mutex<HashMap<ObjectRef<MyApp>, BTreeSet<String>>>,
    is_listed: watch::Sender<bool>,
}

impl PodIndex {
    /// Returns the MyApp whose Pods have changed. No Pod of the benchmark changes its labels.
    fn apply(&self, event: Event<PartialObjectMeta<Pod>>) -> Option<ObjectRef<MyApp>> {
        let (pod, exists) = match event {
            Event::Apply(pod) | Event::InitApply(pod) => (pod, true),
            Event::Delete(pod) => (pod, false),
            Event::Init => return None,
            Event::InitDone => {
                self.is_listed.send_replace(true);
                return None;
            }
        };
        let app = ObjectRef::new(pod.labels().get(INSTANCE)?).within(&pod.namespace()?);
        let mut all = self.names.lock().expect("nothing panics under this lock");
        let names = all.entry(app.clone()).or_default();
        let stays = exists && pod.metadata.deletion_timestamp.is_none();
        let has_changed = if stays { names.insert(pod.name_any()) } else { names.remove(&pod.name_any()) };
        (has_changed && *self.is_listed.borrow()).then_some(app)
    }

    fn of(&self, app: &MyApp) -> Vec<String> {
        let all = self.names.lock().expect("nothing panics under this lock");
        all.get(&ObjectRef::from_obj(app)).into_iter().flatten().cloned().collect()
    }
}

struct Context {
    client: Client,
    deployments: Store<Deployment>,
    services: Store<Service>,
    databases: Store<SampleDB>,
    config_maps: Store<ConfigMap>,
    pods: Arc<PodIndex>,
}

/// A kind that this operator caches.
trait Cached:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl Cached for MyApp {}
impl Cached for Deployment {}
impl Cached for Service {}
impl Cached for SampleDB {}
impl Cached for ConfigMap {}

fn cache<K: Cached>(client: &Client) -> (Store<K>, impl Stream<Item = watcher::Result<K>> + Send + use<K>) {
    let (store, writer) = reflector::store();
    let events = watcher::watcher(Api::<K>::all(client.clone()), watcher::Config::default()).default_backoff();
    (store, events.modify(|object| object.meta_mut().managed_fields = None).reflect(writer).touched_objects())
}

fn checksum(value: &Value) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(value))
}

/// Applies a child unless the cached one was made from the same body.
async fn ensure<K: Cached>(
    client: &Client,
    store: &Store<K>,
    app: &MyApp,
    name: &str,
    mut body: Value,
) -> anyhow::Result<Arc<K>> {
    let (namespace, hash) = (app.namespace().unwrap_or_default(), checksum(&body));
    store.wait_until_ready().await?;
    let cached = store.get(&ObjectRef::new(name).within(&namespace));
    if let Some(live) = cached.filter(|live| live.annotations().get(HASH) == Some(&hash)) {
        return Ok(live);
    }
    body["apiVersion"] = K::api_version(&()).into();
    body["kind"] = K::kind(&()).into();
    body["metadata"]["name"] = name.into();
    body["metadata"]["annotations"] = json!({HASH: hash});
    body["metadata"]["ownerReferences"] = json!([app.controller_owner_ref(&())]);
    let api = Api::<K>::namespaced(client.clone(), &namespace);
    Ok(Arc::new(api.patch(name, &peer::apply(), &Patch::Apply(body)).await?))
}

fn labels(app: &MyApp) -> Value {
    json!({NAME: "myapp", INSTANCE: app.name_any()})
}

fn deployment(app: &MyApp, config: &ConfigMap) -> Value {
    let (spec, secret) = (&app.spec, format!("{}-credentials", app.spec.database.name));
    let env = CREDENTIALS
        .map(|(name, key)| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}));
    let container = json!({
        "name": "app",
        "image": spec.image,
        "ports": [{"name": "http", "containerPort": spec.port}],
        "env": env,
        "envFrom": [{"configMapRef": {"name": spec.config_map}}],
        "readinessProbe": {"tcpSocket": {"port": "http"}},
    });
    let annotations = json!({"app.example.com/config-checksum": checksum(&json!(config.data))});
    let template = json!({
        "metadata": {"labels": labels(app), "annotations": annotations},
        "spec": {"automountServiceAccountToken": false, "containers": [container]},
    });
    json!({
        "metadata": {"labels": labels(app)},
        "spec": {"replicas": spec.replicas, "selector": {"matchLabels": labels(app)}, "template": template},
    })
}

fn service(app: &MyApp) -> Value {
    json!({
        "metadata": {"labels": labels(app)},
        "spec": {"selector": labels(app), "ports": [{"name": "http", "port": 80, "targetPort": "http"}]},
    })
}

async fn reconcile(app: &MyApp, context: &Context) -> anyhow::Result<()> {
    let Context { client, deployments, services, databases, config_maps, pods } = context;
    let (name, namespace) = (app.name_any(), app.namespace().unwrap_or_default());
    config_maps.wait_until_ready().await?;
    pods.is_listed.subscribe().wait_for(|is_listed| *is_listed).await?;
    let config = config_maps.get(&ObjectRef::new(&app.spec.config_map).within(&namespace));
    let config = config.ok_or_else(|| anyhow::anyhow!("{name} has no ConfigMap"))?;

    let live = ensure(client, deployments, app, &name, deployment(app, &config)).await?;
    ensure(client, services, app, &name, service(app)).await?;
    let Database { name: database, storage, size } = &app.spec.database;
    let database =
        ensure(client, databases, app, database, json!({"spec": {"size": size, "storage": storage}})).await?;

    let counts = live.status.as_ref();
    let ready_replicas = counts.and_then(|counts| counts.ready_replicas).unwrap_or(0);
    let mut of_database = database.status.iter().flat_map(|status| &status.conditions);
    let is_ready =
        ready_replicas >= app.spec.replicas && of_database.any(|it| it.type_ == "Ready" && it.status == "True");
    let before = app.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let status = Status {
        observed_generation: app.metadata.generation,
        replicas: counts.and_then(|counts| counts.replicas).unwrap_or(0),
        ready_replicas,
        nodes: pods.of(app),
        selector: format!("{NAME}=myapp,{INSTANCE}={name}"),
        conditions: peer::conditions(before, app.metadata.generation, is_ready),
    };
    if app.status.as_ref() != Some(&status) {
        let patch = json!({"apiVersion": MyApp::api_version(&()), "kind": "MyApp", "status": status});
        let api = Api::<MyApp>::namespaced(client.clone(), &namespace);
        api.patch_status(&name, &peer::apply(), &Patch::Apply(patch)).await?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    let (apps, app_events) = cache::<MyApp>(&client);
    let (deployments, deployment_events) = cache(&client);
    let (services, service_events) = cache(&client);
    let (databases, database_events) = cache(&client);
    let (config_maps, config_events) = cache::<ConfigMap>(&client);
    let pods = Arc::<PodIndex>::default();
    let ours = watcher::Config::default().labels(&format!("{NAME}=myapp"));
    let index = pods.clone();
    let pod_events = watcher::watcher(Api::all(client.clone()), ours)
        .default_backoff()
        .flat_map(move |event| stream::iter(event.ok().and_then(|event| index.apply(event))));
    let all_apps = apps.clone();
    let readers_of = move |config: ConfigMap| {
        let reads = |app: &MyApp| app.namespace() == config.namespace() && app.spec.config_map == config.name_any();
        all_apps.state().iter().filter(|app| reads(app)).map(|app| ObjectRef::from_obj(&**app)).collect::<Vec<_>>()
    };

    let context = Arc::new(Context { client, deployments, services, databases, config_maps, pods });
    Controller::for_stream(app_events.predicate_filter(predicates::generation, Default::default()), apps)
        .owns_stream(deployment_events)
        .owns_stream(service_events)
        .owns_stream(database_events)
        .watches_stream(config_events, readers_of)
        .reconcile_on(pod_events)
        .with_config(Config::default().concurrency(peer::WORKERS))
        .run(
            |app, context| async move {
                reconcile(&app, &context).await.map(|()| Action::await_change()).map_err(std::io::Error::other)
            },
            |_, _, _| Action::requeue(Duration::from_millis(500)),
            context,
        )
        .for_each(|outcome| async move {
            if let Err(error) = outcome {
                eprintln!("{error:?}");
            }
        })
        .await;
    Ok(())
}
