//! One get or list, and how the API server is asked it.

use std::{collections::BTreeMap, sync::Arc};

use pintle_model::{
    id::{Kind, Name},
    object::Object,
    scope::NamespaceScope,
    selector::{Operator, Selector},
};

use crate::{
    Api, ApiError, answer,
    api::{PAGE_SIZE, Request},
    discovery,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    /// At the version that was asked for.
    pub kind: Arc<Kind>,
    /// The object of a get. For a list the name is empty, and so is the namespace if it covers all.
    pub place: Name,
    pub labels: Selector,
    pub fields: String,
    pub metadata_only: bool,
}

/// How much an answer may hold, and how many objects one request asks for.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub max_bytes: usize,
    pub page_size: usize,
}

impl Bounds {
    pub fn of(max_bytes: usize) -> Self {
        Self { max_bytes, page_size: PAGE_SIZE }
    }
}

#[derive(Default)]
pub(super) struct Answer {
    pub objects: Vec<Arc<Object>>,
    /// The answer shows every change up to this resource version. It is empty where the server names none.
    pub version: String,
}

impl Question {
    pub fn get(kind: Arc<Kind>, name: Name) -> Self {
        Self { kind, place: name, labels: Selector::default(), fields: String::new(), metadata_only: false }
    }

    pub fn is_list(&self) -> bool {
        self.place.name().is_empty()
    }

    /// What the answer holds of an object.
    pub fn part_of(&self, object: &Arc<Object>) -> Arc<Object> {
        if self.metadata_only { Arc::new(object.metadata_only()) } else { object.clone() }
    }

    /// The labels that must have one certain value.
    pub fn equalities(&self) -> BTreeMap<String, String> {
        let pairs = self.labels.expressions().filter_map(|term| match (term.operator, term.values.as_slice()) {
            (Operator::In, [value]) => Some((term.key.to_owned(), value.clone())),
            _ => None,
        });
        pairs.collect()
    }

    /// A list stops once a page, or all of them together, pass `max_bytes`.
    pub async fn ask(
        &self,
        api: &Api,
        scope: &NamespaceScope,
        Bounds { max_bytes, page_size }: Bounds,
    ) -> Result<Answer, ApiError> {
        let Self { kind, place, labels, fields, metadata_only } = self;
        if !self.is_list() {
            let Some(found) = api.get(kind, place).await? else { return Ok(Answer::default()) };
            return Ok(Answer { version: found.version().into(), objects: vec![self.part_of(&found)] });
        }
        let request = Request::list(kind, place.namespace())
            .with("labelSelector", &labels.to_string())
            .with("fieldSelector", fields)
            .with("limit", &page_size.to_string())
            .for_plugin(max_bytes);
        let request = if *metadata_only { request.metadata_only() } else { request };
        let (mut objects, mut bytes, mut after) = (Vec::new(), 0, String::new());
        loop {
            let mut page = match api.page(kind, &request, &after).await {
                Err(error) if discovery::explains(api, kind, &error).await => return Ok(Answer::default()),
                page => page?,
            };
            page.objects.retain(|object| !scope.hides(kind, object.name().namespace(), object.name().name()));
            bytes += size_of_all(&page.objects);
            if bytes > max_bytes {
                return Err(answer::too_large());
            }
            objects.extend(page.objects.iter().map(|object| self.part_of(object)));
            if page.next.is_empty() {
                return Ok(Answer { objects, version: page.version });
            }
            after = page.next;
        }
    }
}

pub(super) fn size_of_all(objects: &[Arc<Object>]) -> usize {
    objects.iter().map(|object| object.json().len()).sum()
}
