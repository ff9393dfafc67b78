//! Answers a plugin's imports from files.

use std::sync::Arc;

use pintle_cluster::reads::admit;
use pintle_model::{
    call::{BoxFuture, HttpError, HttpRequest, HttpResponse, Imports, Query, ReadError, Scope},
    id::{Name, ObjectId},
    manifest::Manifest,
    object::Object,
    registration::Registration,
    reply::Problem,
    selector::Selector,
    territory::Territory,
};
use serde_json::Value;

use crate::{cli::preview::terminal, outbound, preview::Mask};

/// All that there is besides a parent and its children.
pub struct World {
    pub manifest: Manifest,
    pub registration: Registration,
    pub secrets: Vec<(String, Vec<u8>)>,
    pub readable: Vec<Arc<Object>>,
}

impl World {
    pub fn teach(&self, mask: &mut Mask) {
        self.secrets.iter().for_each(|(_, value)| mask.learn_value(value));
        self.readable.iter().for_each(|object| mask.learn_json(object.json()));
    }
}

pub struct Offline {
    pub world: Arc<World>,
    pub parent: Name,
}

impl Offline {
    /// What the host would let the plugin see of a kind.
    fn visible(&self, api_version: &str, kind: &str, scope: &Scope) -> Result<Vec<&Arc<Object>>, ReadError> {
        let (kind, namespace) =
            admit(&self.world.manifest, &Territory::default(), &self.parent, api_version, kind, scope)?;
        let there = |object: &&Arc<Object>| namespace.is_empty() || object.name().namespace() == namespace;
        Ok(self
            .world
            .readable
            .iter()
            .filter(|object| object.kind().is(api_version, &kind.kind))
            .filter(there)
            .collect())
    }
}

impl Imports for Offline {
    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        self.world.secrets.iter().rfind(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    fn get(&self, id: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(async move {
            let namespace = id.namespace.clone().filter(|namespace| !namespace.is_empty());
            let visible =
                self.visible(&id.api_version, &id.kind, &namespace.map_or(Scope::ParentNamespace, Scope::InNamespace))?;
            let found = visible.into_iter().find(|object| object.name().name() == id.name);
            if found.is_none() {
                terminal::note(format!("the plugin looked for {id}, which no file holds"));
            }
            Ok(found.map(|object| object.json().to_string()))
        })
    }

    fn list(&self, query: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        Box::pin(async move {
            let mut found = self.visible(&query.api_version, &query.kind, &query.scope)?;
            let malformed = |cause| ReadError::Refused(Problem::new("MalformedRead", cause));
            let labels = Selector::parse(&query.label_selector).map_err(malformed)?;
            let fields = field_terms(&query.field_selector).map_err(malformed)?;
            found.retain(|object| {
                let holds = |(pointer, equal, wanted): &Term| (field_text(object, pointer) == *wanted) == *equal;
                labels.matches(&object.meta().labels) && fields.iter().all(holds)
            });
            Ok(found.iter().map(|object| object.json().to_string()).collect())
        })
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        Box::pin(outbound::send(&self.world.registration, true, request))
    }
}

/// A JSON pointer, whether it must equal the value or differ from it, and the value.
type Term<'a> = (String, bool, &'a str);

fn field_terms(selector: &str) -> Result<Vec<Term<'_>>, String> {
    let terms = selector.split(',').filter(|term| !term.is_empty()).map(|term| {
        let split = ["!=", "==", "="].into_iter().find_map(|operator| Some((operator, term.split_once(operator)?)));
        let (operator, (field, value)) = split.ok_or_else(|| format!("{term:?} is not a field selector"))?;
        Ok((format!("/{}", field.trim().replace('.', "/")), operator != "!=", value))
    });
    terms.collect()
}

fn field_text(object: &Object, pointer: &str) -> String {
    match object.value().pointer(pointer) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}
