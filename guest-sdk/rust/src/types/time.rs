use std::{borrow::Cow, fmt, ops::Add, str::FromStr, time::Duration};

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

/// An instant. It is written as Kubernetes writes times: in UTC, to the second.
///
/// ```
/// # use pintle_sdk::prelude::*;
/// let start: Time = "2030-01-01T01:00:00.5+01:00".parse()?;
/// assert_eq!((start + Duration::from_secs(60)).to_string(), "2030-01-01T00:01:00Z");
/// # Ok::<(), pintle_sdk::jiff::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Time(pub Timestamp);

impl Time {
    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    /// Stops at the end of the year 9999.
    fn add(self, duration: Duration) -> Self {
        Self(self.0.checked_add(duration).unwrap_or(Timestamp::MAX))
    }
}

impl From<k8s_openapi::apimachinery::pkg::apis::meta::v1::Time> for Time {
    fn from(time: k8s_openapi::apimachinery::pkg::apis::meta::v1::Time) -> Self {
        Self(time.0)
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}
