use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde_json::json;

use crate::{
    child::{Child, Removal},
    context::Context,
    error::Result,
};

const ALPHABET: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
/// 190 bits.
const PASSWORD_LENGTH: usize = 32;

/// A Secret whose random values are made once and then kept, while its other keys follow the spec.
///
/// ```
/// # use pintle_sdk::{patterns::GeneratedSecret, prelude::*};
/// # fn reconcile(cx: &Context) -> Result<Desired> {
/// let mut secret = GeneratedSecret::new(cx, "shop-credentials")?;
/// let password = secret.password("password");
/// secret.set("uri", format!("postgresql://shop:{password}@shop/shop"));
/// Ok(Desired::new().child(secret.child()))
/// # }
/// ```
pub struct GeneratedSecret<'a> {
    cx: &'a Context<'a>,
    name: String,
    resource_version: Option<String>,
    data: BTreeMap<String, ByteString>,
    stored: BTreeMap<String, ByteString>,
}

impl<'a> GeneratedSecret<'a> {
    /// Starts from the child Secret of this name, if it exists.
    pub fn new(cx: &'a Context<'a>, name: &str) -> Result<Self> {
        let (resource_version, stored) = match cx.child::<Secret>(name) {
            Some(secret) => (Some(secret.resource_version()?), secret.field("/data")?.unwrap_or_default()),
            None => (None, BTreeMap::new()),
        };
        Ok(Self { cx, name: name.into(), resource_version, data: BTreeMap::new(), stored })
    }

    /// The stored value of a key, even if somebody has changed it, or else 32 new random letters and digits.
    pub fn password(&mut self, key: &str) -> String {
        let value = self.generate(key, new_password);
        String::from_utf8_lossy(&value).into_owned()
    }

    /// The stored value of a key, or else a new one from `make`.
    pub fn generate(&mut self, key: &str, make: impl FnOnce(&Context) -> Vec<u8>) -> Vec<u8> {
        let value = self.stored.entry(key.into()).or_insert_with(|| ByteString(make(self.cx))).0.clone();
        self.set(key, value.clone());
        value
    }

    /// Sets a key that is not generated.
    pub fn set(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.data.insert(key.into(), ByteString(value.into()));
    }

    /// The Secret, with the keys named in this call. It is never pruned, and never written on a stale view.
    pub fn child(self) -> Child {
        let body = json!({ "metadata": { "resourceVersion": self.resource_version }, "data": self.data });
        Child::of::<Secret>(&self.name, body).removal(Removal::WithParent)
    }
}

fn new_password(cx: &Context) -> Vec<u8> {
    // Bytes that fall outside the alphabet are skipped, since wrapping them round would favour some letters.
    let bytes = std::iter::repeat_with(|| cx.random_bytes(64)).flatten();
    bytes.filter_map(|byte| ALPHABET.get(usize::from(byte % 64)).copied()).take(PASSWORD_LENGTH).collect()
}
