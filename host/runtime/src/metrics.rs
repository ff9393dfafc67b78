//! Prometheus metrics. Their names are public, and docs/observability.md lists them.
//!
//! Series belong to handles, and vanish with them: nothing of a plugin outlives its registration.

mod memory;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use pintle_budget::Budget;
use pintle_model::{
    id::{Kind, Name},
    manifest::Gauge as DeclaredGauge,
};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, prometheus_text},
    metrics::{
        counter::{ConstCounter, Counter},
        gauge::{ConstGauge, Gauge},
        histogram::Histogram,
    },
    registry::Registry,
};

const SECONDS: [f64; 12] = [0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0];
/// How many parents of one controller may have gauges. Later ones get none.
const MAX_GAUGED_PARENTS: usize = 10_000;

const OUTCOMES: [&str; 3] = ["succeeded", "failed", "stalled"];

/// A counter of time.
pub type Seconds = Counter<f64, AtomicU64>;
type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    pub leader: Gauge,
    pub artifact_cache_bytes: Gauge,
    memory: Option<Budget>,
    plugins: Handles<PluginMetrics>,
    registrations: Handles<RegistrationMetrics>,
}

/// A counter with one series for each value of a label.
#[derive(Debug, Default)]
pub struct LabelledCounter(Mutex<BTreeMap<&'static str, u64>>);

impl LabelledCounter {
    /// Series that are there from the start let `rate` see their first step.
    fn of(labels: &[&'static str]) -> Self {
        Self(Mutex::new(labels.iter().map(|&label| (label, 0)).collect()))
    }

    pub fn count(&self, label: &'static str) {
        *self.0.lock().entry(label).or_default() += 1;
    }
}

#[derive(Debug)]
pub struct PluginMetrics {
    reconciles: LabelledCounter,
    pub writes: LabelledCounter,
    pub traps: Counter,
    pub throttled_seconds: Seconds,
    pub call_seconds: Histogram,
    pub apply_seconds: Histogram,
    pub queue_wait_seconds: Histogram,
    pub declared_gauges: Mutex<Vec<DeclaredGauge>>,
    /// Parents of different kinds may share a name, so the plugin's own gauges then say the kind.
    pub has_several_kinds: AtomicBool,
    controllers: Mutex<Vec<Weak<ControllerMetrics>>>,
}

impl Default for PluginMetrics {
    fn default() -> Self {
        Self {
            reconciles: LabelledCounter::of(&OUTCOMES),
            writes: LabelledCounter::of(&["apply", "create", "delete", "patch"]),
            traps: Counter::default(),
            throttled_seconds: Seconds::default(),
            call_seconds: Histogram::new(SECONDS),
            apply_seconds: Histogram::new(SECONDS),
            queue_wait_seconds: Histogram::new(SECONDS),
            declared_gauges: Mutex::default(),
            has_several_kinds: AtomicBool::new(false),
            controllers: Mutex::default(),
        }
    }
}

impl PluginMetrics {
    fn controllers(&self) -> Vec<Arc<ControllerMetrics>> {
        self.controllers.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

/// What is counted for one parent kind. The plugin's gauges of the same names are the sums of these.
#[derive(Debug)]
pub struct ControllerMetrics {
    pub plugin: Arc<PluginMetrics>,
    /// `group` and `kind`.
    labels: Labels,
    reconciles: LabelledCounter,
    pub queue_depth: Gauge,
    pub cached_parents: Gauge,
    pub cached_children: Gauge,
    pub failing_parents: Gauge,
    /// What the plugin set with `set-gauge`, by parent.
    gauges: Mutex<BTreeMap<Name, Vec<(String, f64)>>>,
}

impl ControllerMetrics {
    pub fn count_pass(&self, outcome: &'static str) {
        self.reconciles.count(outcome);
        self.plugin.reconciles.count(outcome);
    }

    /// Replaces a parent's gauges.
    pub fn set_gauges(&self, parent: &Name, values: Vec<(String, f64)>) {
        let mut gauges = self.gauges.lock();
        if values.is_empty() {
            gauges.remove(parent);
        } else if gauges.len() < MAX_GAUGED_PARENTS || gauges.contains_key(parent) {
            gauges.insert(parent.clone(), values);
        }
    }

    pub fn clear_gauges(&self) {
        self.gauges.lock().clear();
    }
}

#[derive(Debug, Default)]
pub struct RegistrationMetrics {
    /// Whether the PluginStatus is Ready. It is `None` on a standby.
    pub ready: Mutex<Option<bool>>,
    /// The plugin's name, version and digest.
    pub loaded: Mutex<Option<[String; 3]>>,
}

#[derive(Debug)]
struct Handles<T>(Arc<Mutex<BTreeMap<String, Weak<T>>>>);

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Handles<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Handles<T> {
    fn get(&self, name: &str) -> Arc<T> {
        let mut handles = self.0.lock();
        handles.retain(|_, handle| handle.strong_count() > 0);
        let handle = handles.get(name).and_then(Weak::upgrade).unwrap_or_default();
        handles.insert(name.into(), Arc::downgrade(&handle));
        handle
    }

    fn live(&self) -> Vec<(String, Arc<T>)> {
        self.0.lock().iter().filter_map(|(name, handle)| Some((name.clone(), handle.upgrade()?))).collect()
    }
}

impl Metrics {
    pub fn with_memory(budget: Budget) -> Self {
        Self { memory: Some(budget), ..Self::default() }
    }

    pub fn plugin(&self, name: &str) -> Arc<PluginMetrics> {
        self.plugins.get(name)
    }

    /// Replaces the series of an earlier controller of that kind, whose last pass may still be ending.
    pub fn controller(&self, plugin: &str, parent: &Kind) -> Arc<ControllerMetrics> {
        let metrics = Arc::new(ControllerMetrics {
            plugin: self.plugin(plugin),
            labels: vec![("group", parent.group().into()), ("kind", parent.kind.clone())],
            reconciles: LabelledCounter::of(&OUTCOMES),
            queue_depth: Gauge::default(),
            cached_parents: Gauge::default(),
            cached_children: Gauge::default(),
            failing_parents: Gauge::default(),
            gauges: Mutex::default(),
        });
        let mut controllers = metrics.plugin.controllers.lock();
        controllers.retain(|other| other.upgrade().is_some_and(|other| other.labels != metrics.labels));
        controllers.push(Arc::downgrade(&metrics));
        drop(controllers);
        metrics
    }

    pub fn registration(&self, name: &str) -> Arc<RegistrationMetrics> {
        self.registrations.get(name)
    }

    /// Returns all metrics in Prometheus's text format.
    pub fn render(&self) -> String {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(self.clone()));
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).expect("a String takes any text");
        text
    }

    fn encode_host(&self, out: &mut Output) -> fmt::Result {
        let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
        out.family("pintle_build_info", "The host's version.", [(version, ConstGauge::new(1))])?;
        out.family("pintle_leader", "Whether this host reconciles.", [(vec![], self.leader.clone())])?;
        let cache = [(vec![], self.artifact_cache_bytes.clone())];
        out.family("pintle_artifact_cache_bytes", "Size of the cache of pulled and compiled plugins.", cache)?;

        let registrations = self.registrations.live();
        let ready = registrations.iter().filter_map(|(name, metrics)| {
            Some((vec![("registration", name.clone())], ConstGauge::new(i64::from((*metrics.ready.lock())?))))
        });
        out.family("pintle_registration_ready", "Whether the PluginStatus is Ready.", ready)?;
        let loaded = registrations.iter().filter_map(|(name, metrics)| {
            let values = [name.clone()].into_iter().chain(metrics.loaded.lock().clone()?);
            Some((
                ["registration", "plugin", "version", "digest"].into_iter().zip(values).collect(),
                ConstGauge::new(1),
            ))
        });
        out.family("pintle_registration_info", "The plugin that is loaded.", loaded)
    }

    fn encode_plugins(&self, out: &mut Output) -> fmt::Result {
        let plugins = self.plugins.live();
        let plugins = || plugins.iter().map(|(name, metrics)| (vec![("plugin", name.clone())], &**metrics));
        let counters = |label, pick: fn(&PluginMetrics) -> &LabelledCounter| {
            plugins().flat_map(move |(labels, metrics)| {
                let counts = pick(metrics).0.lock().clone().into_iter();
                counts.map(move |(value, count)| {
                    ([&labels[..], &[(label, value.into())]].concat(), ConstCounter::new(count))
                })
            })
        };
        let gauges = |pick: fn(&ControllerMetrics) -> &Gauge| {
            plugins().map(move |(labels, metrics)| {
                let sum: i64 = metrics.controllers().iter().map(|controller| pick(controller).get()).sum();
                (labels, ConstGauge::new(sum))
            })
        };
        let times = |pick: fn(&PluginMetrics) -> &Histogram| {
            plugins().map(move |(labels, metrics)| (labels, pick(metrics).clone()))
        };

        out.family("pintle_reconciles", "Passes over a parent.", counters("outcome", |plugin| &plugin.reconciles))?;
        out.family("pintle_writes", "Write requests sent as the plugin.", counters("verb", |plugin| &plugin.writes))?;
        let traps = plugins().map(|(labels, metrics)| (labels, metrics.traps.clone()));
        out.family("pintle_traps", "Calls that crashed or exceeded a limit.", traps)?;
        let throttled = plugins().map(|(labels, metrics)| (labels, metrics.throttled_seconds.clone()));
        out.family("pintle_throttled_seconds", "Time in which work waited for the request budget.", throttled)?;
        out.family("pintle_call_seconds", "Time of a call into the plugin.", times(|plugin| &plugin.call_seconds))?;
        out.family("pintle_apply_seconds", "Time spent applying a reply.", times(|plugin| &plugin.apply_seconds))?;
        out.family(
            "pintle_queue_wait_seconds",
            "Time until a pass began.",
            times(|plugin| &plugin.queue_wait_seconds),
        )?;
        out.family("pintle_queue_depth", "Parents that wait for a pass.", gauges(|plugin| &plugin.queue_depth))?;
        out.family("pintle_cached_parents", "Parents held in memory.", gauges(|plugin| &plugin.cached_parents))?;
        out.family("pintle_cached_children", "Children held in memory.", gauges(|plugin| &plugin.cached_children))?;
        out.family(
            "pintle_failing_parents",
            "Parents whose last pass failed.",
            gauges(|plugin| &plugin.failing_parents),
        )
    }

    fn encode_controllers(&self, out: &mut Output) -> fmt::Result {
        let mut controllers = Vec::new();
        for (plugin, metrics) in self.plugins.live() {
            for controller in metrics.controllers() {
                controllers.push(([&[("plugin", plugin.clone())], &controller.labels[..]].concat(), controller));
            }
        }
        let passes = controllers.iter().flat_map(|(labels, metrics)| {
            let counts = metrics.reconciles.0.lock().clone().into_iter();
            counts.map(|(outcome, count)| {
                ([&labels[..], &[("outcome", outcome.into())]].concat(), ConstCounter::new(count))
            })
        });
        out.family("pintle_controller_reconciles", "Passes over a parent of one kind.", passes)?;
        let mut gauge = |name, help, pick: fn(&ControllerMetrics) -> &Gauge| {
            out.family(name, help, controllers.iter().map(|(labels, metrics)| (labels.clone(), pick(metrics).clone())))
        };
        gauge("pintle_controller_queue_depth", "Parents of one kind that wait for a pass.", |it| &it.queue_depth)?;
        gauge("pintle_controller_cached_parents", "Parents of one kind held in memory.", |it| &it.cached_parents)?;
        gauge("pintle_controller_failing_parents", "Parents of one kind whose last pass failed.", |it| {
            &it.failing_parents
        })
    }

    /// Plugins that declare the same gauge share one family, and the `plugin` label tells them apart.
    fn encode_plugin_gauges(&self, out: &mut Output) -> fmt::Result {
        let mut families: BTreeMap<String, (String, Vec<_>)> = BTreeMap::new();
        for (plugin, metrics) in self.plugins.live() {
            for DeclaredGauge { name, help } in metrics.declared_gauges.lock().iter() {
                let help = if help.is_empty() { "Set by the plugin." } else { help.as_str() };
                let help = help.replace(['\n', '\r', '\\'], " ");
                let (_, series) = families.entry(name.clone()).or_insert((help, Vec::new()));
                for controller in metrics.controllers() {
                    for (parent, values) in controller.gauges.lock().iter() {
                        let Some((_, value)) = values.iter().find(|(gauge, _)| gauge == name) else { continue };
                        let mut labels = vec![
                            ("plugin", plugin.clone()),
                            ("namespace", parent.namespace().into()),
                            ("name", parent.name().into()),
                        ];
                        if metrics.has_several_kinds.load(Ordering::Relaxed) {
                            labels.extend(controller.labels.iter().cloned());
                        }
                        series.push((labels, ConstGauge::new(*value)));
                    }
                }
            }
        }
        for (name, (help, series)) in families {
            out.family(&format!("pintle_plugin_{name}"), &help, series)?;
        }
        Ok(())
    }
}

impl Collector for Metrics {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut out = Output(encoder);
        self.encode_host(&mut out)?;
        self.encode_plugins(&mut out)?;
        self.encode_controllers(&mut out)?;
        if let Some(budget) = &self.memory {
            memory::encode(budget, &mut out)?;
        }
        self.encode_plugin_gauges(&mut out)
    }
}

struct Output<'a>(DescriptorEncoder<'a>);

impl Output<'_> {
    fn family<M: EncodeMetric>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels, M)>,
    ) -> fmt::Result {
        let mut series = series.into_iter().peekable();
        let Some((_, first)) = series.peek() else { return Ok(()) };
        let mut family = self.0.encode_descriptor(name, help, None, first.metric_type())?;
        for (mut labels, metric) in series {
            if labels.is_empty() {
                return metric.encode(family);
            }
            // A plugin's version and some kinds' names may hold what would end a label's value.
            labels.iter_mut().for_each(|(_, value)| *value = value.replace(['"', '\\', '\n'], "_"));
            metric.encode(family.encode_family(&labels)?)?;
        }
        Ok(())
    }
}
