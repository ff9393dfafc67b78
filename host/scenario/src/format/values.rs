//! Values that a scenario writes in more than one way.

use std::time::Duration;

use pintle_model::registration::values;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// A hundred years.
const LONGEST: Duration = Duration::from_secs(100 * 31_557_600);

/// One item, or a list of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Many<T>(pub Vec<T>);

impl<T> From<T> for Many<T> {
    fn from(item: T) -> Self {
        Self(vec![item])
    }
}

impl<T: Serialize> Serialize for Many<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] => only.serialize(serializer),
            all => all.serialize(serializer),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            only => vec![only],
        };
        if items.is_empty() {
            return Err(D::Error::custom("it names no object"));
        }
        items.into_iter().map(|item| T::deserialize(item).map_err(D::Error::custom)).collect::<Result<_, _>>().map(Self)
    }
}

/// A length of time, such as `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        values::duration(&text, Duration::ZERO..=LONGEST).map(Self).map_err(D::Error::custom)
    }
}

/// Decides the plugin's random bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seed {
    Number(u64),
    /// The seed of the first pass itself, as a recording has it.
    Exact([u8; 32]),
}

impl Seed {
    /// The seed of the call that follows so many others.
    pub(crate) fn of_call(self, earlier_calls: u64) -> [u8; 32] {
        let hash = |seed: &[u8]| Sha256::digest([seed, &earlier_calls.to_le_bytes()].concat()).into();
        match self {
            Self::Number(number) => hash(&number.to_le_bytes()),
            Self::Exact(bytes) if earlier_calls == 0 => bytes,
            Self::Exact(bytes) => hash(&bytes),
        }
    }
}

impl Default for Seed {
    fn default() -> Self {
        Self::Number(0)
    }
}

impl From<u64> for Seed {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl Serialize for Seed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => serializer.serialize_u64(*number),
            Self::Exact(bytes) => serializer.serialize_str(&hex::encode(bytes)),
        }
    }
}

impl<'de> Deserialize<'de> for Seed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let exact = value.as_str().and_then(|text| hex::FromHex::from_hex(text).ok()).map(Self::Exact);
        let seed = value.as_u64().map(Self::Number).or(exact);
        seed.ok_or_else(|| D::Error::custom("must be a whole number, or 64 hexadecimal digits"))
    }
}
