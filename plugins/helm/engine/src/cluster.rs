//! Answers `lookup` and `.Capabilities`, within the release's bounds.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
};

use helm_chart::KubeVersion;
use pintle_sdk::{DynamicReads, prelude::*};

use crate::{
    objects::{Key, Live},
    settings::{Config, DeclaredKind, Settings},
};

/// It keeps each answer, since a chart asks the same many times and a call's reads are limited.
pub struct Cluster {
    reads: DynamicReads,
    namespace: String,
    readable: Vec<DeclaredKind>,
    child_kinds: Vec<DeclaredKind>,
    pub config: Config,
    /// The release's own objects of the readable kinds.
    own: BTreeMap<Key, Value>,
    /// See [`crate::state::Progress::not_found`].
    pub not_found: RefCell<BTreeSet<String>>,
    /// Whether the API server refused a read. No watch tells when it no longer would.
    pub was_refused: Cell<bool>,
    version: OnceCell<KubeVersion>,
    served: RefCell<HashMap<(String, String), bool>>,
    found: RefCell<BTreeMap<(String, Key), Option<Value>>>,
}

impl Cluster {
    pub fn new(cx: &Context, settings: &Settings, namespace: &str, live: &Live) -> Result<Self> {
        let mut own = BTreeMap::new();
        for (key, child) in live {
            if DeclaredKind::find(&settings.reads, &child.id().api_version, &key.kind).is_some() {
                own.insert(key.clone(), child.object()?);
            }
        }
        Ok(Self {
            reads: cx.dynamic_reads(),
            namespace: namespace.into(),
            readable: settings.reads.clone(),
            child_kinds: settings.children.clone(),
            config: cx.config()?,
            own,
            not_found: RefCell::default(),
            was_refused: Cell::default(),
            version: OnceCell::new(),
            served: RefCell::default(),
            found: RefCell::default(),
        })
    }

    /// The object or list that a `lookup` means, if it may have it. An empty name is a list.
    fn check(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Key, String> {
        let Some(declared) = DeclaredKind::find(&self.readable, api_version, kind) else {
            return Err(format!(
                "the plugin may not read {kind} ({api_version}); add it to `reads` in pintle-helm.yaml"
            ));
        };
        if !declared.namespaced {
            return Ok(Key::new(api_version, kind, "", name));
        }
        if namespace != self.namespace {
            if !declared.elsewhere {
                return Err(format!(
                    "the plugin may read {kind} only in the release's namespace; give it `elsewhere: true` under \
                     `reads` in pintle-helm.yaml"
                ));
            }
            self.config.check_namespace(namespace)?;
        }
        Ok(Key::new(api_version, kind, namespace, name))
    }

    fn read(&self, api_version: &str, key: &Key) -> Result<Option<Value>> {
        if !key.name.is_empty() {
            return match self.own.get(key).filter(|own| own["apiVersion"] == api_version) {
                Some(own) => Ok(Some(own.clone())),
                None => self.reads.get(&key.id(api_version)),
            };
        }
        let query = if key.namespace.is_empty() {
            Query::new().everywhere()
        } else {
            Query::new().in_namespace(&key.namespace)
        };
        let items = self.reads.list(api_version, &key.kind, query)?;
        Ok(Some(json!({"apiVersion": api_version, "kind": format!("{}List", key.kind), "items": items})))
    }

    fn refused(&self, error: Error) -> String {
        self.was_refused.set(true);
        error.message().to_owned()
    }
}

impl helm_chart::Cluster for Cluster {
    fn version(&self) -> KubeVersion {
        let ask = || {
            let version = self.reads.server_version().expect("the manifest uses discovery");
            KubeVersion { major: version.major, minor: version.minor, git_version: version.git_version }
        };
        self.version.get_or_init(ask).clone()
    }

    fn is_served(&self, api_version: &str, kind: &str) -> Result<bool, String> {
        let question = (api_version.to_owned(), kind.to_owned());
        if let Some(&answer) = self.served.borrow().get(&question) {
            return Ok(answer);
        }
        let answer = self.reads.is_served(api_version, kind).map_err(|error| self.refused(error))?;
        self.served.borrow_mut().insert(question, answer);
        Ok(answer)
    }

    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>, String> {
        let key = self.check(api_version, kind, namespace, name)?;
        // Helm renders a revision once, before it writes. Were the chart now shown what it has made, it could restart
        // Pods, or drop an object that it makes only while there is none.
        if self.own.contains_key(&key) && self.not_found.borrow().contains(&key.to_string()) {
            return Ok(None);
        }
        let question = (api_version.to_owned(), key.clone());
        let known = self.found.borrow().get(&question).cloned();
        let answer = match known {
            Some(answer) => answer,
            None => self.read(api_version, &key).map_err(|error| self.refused(error))?,
        };
        if answer.is_none() && DeclaredKind::find(&self.child_kinds, api_version, kind).is_some() {
            self.not_found.borrow_mut().insert(key.to_string());
        }
        self.found.borrow_mut().insert(question, answer.clone());
        Ok(answer)
    }
}
