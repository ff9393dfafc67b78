use std::{borrow::Cow, cmp::Ordering, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error::Error;

/// The exponent is bounded because Kubernetes' own parser takes minutes over a long one.
const PATTERN: &str = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$";
const MAX_LENGTH: usize = 24;

/// An amount such as `10Gi` or `250m`. It compares by value, and is written as it was spelt.
///
/// ```
/// # use pintle_sdk::prelude::*;
/// let size: Quantity = "1024Mi".parse()?;
/// assert_eq!(size, "1Gi".parse()?);
/// assert!(size > "1G".parse()?);
/// assert_eq!(size.value(), 1 << 30);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Quantity {
    text: String,
    nanos: i128,
}

impl Quantity {
    /// The amount in whole units, such as bytes, rounded away from zero.
    pub fn value(&self) -> i128 {
        self.rounded(1_000_000_000)
    }

    /// The amount in thousandths, such as millicores, rounded away from zero.
    pub fn milli_value(&self) -> i128 {
        self.rounded(1_000_000)
    }

    fn rounded(&self, unit: i128) -> i128 {
        self.nanos / unit + (self.nanos % unit).signum()
    }
}

fn nanos(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    let rank = |prefix: u8, prefixes: &[u8]| prefixes.iter().position(|&known| known == prefix).map(|at| at as i32);
    let (twos, tens) = match *suffix.as_bytes() {
        [] => (0, 0),
        [prefix, b'i'] => (10 * (rank(prefix, b"KMGTPE")? + 1), 0),
        [prefix] => (0, rank(prefix, b"num").map(|at| at - 3).or(rank(prefix, b"kMGTPE").map(|at| at + 1))? * 3),
        [b'e' | b'E', ..] => (0, suffix[1..].parse::<i8>().ok()?.into()),
        _ => return None,
    };
    let scaled = digits.checked_mul(1 << twos)?;
    let tens = tens + 9 - fraction.len() as i32;
    let amount = match 10u128.checked_pow(tens.unsigned_abs()) {
        power if tens >= 0 => scaled.checked_mul(power?)?,
        power => scaled.div_ceil(power.unwrap_or(u128::MAX)),
    };
    i128::try_from(amount).ok().map(|amount| if text.starts_with('-') { -amount } else { amount })
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text.len() <= MAX_LENGTH).then(|| nanos(text)).flatten() {
            Some(nanos) => Ok(Self { text: text.into(), nanos }),
            None => Err(Error::invalid("InvalidSpec", format_args!("{text:?} is not a quantity such as 10Gi or 250m"))),
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Spelling)
    }
}

struct Spelling;

impl de::Visitor<'_> for Spelling {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 10Gi or 250m")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(|error: Error| E::custom(error.message))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-int-or-string": true, "pattern": PATTERN, "maxLength": MAX_LENGTH })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_have_the_values_that_kubernetes_gives_them() {
        let pattern = regex::Regex::new(PATTERN).unwrap();
        for (text, milli) in [
            ("1", 1000),
            ("250m", 250),
            ("+.5k", 500_000),
            ("1.5Ki", 1_536_000),
            ("1.", 1000),
            ("-2e3", -2_000_000),
            ("1E", 10i128.pow(21)),
            ("1E2", 100_000),
            ("1n", 1),
            ("1e-99", 1),
            ("7Ei", (7 << 60) * 1000),
            ("9007199254740993", 9_007_199_254_740_993_000),
        ] {
            assert_eq!(text.parse::<Quantity>().unwrap().milli_value(), milli, "{text}");
            assert!(pattern.is_match(text), "{text}");
        }
        for text in ["", "Gi", ".", "10GB", "10gi", "1K", "1 Gi", "1.2.3", "--1", "1e", "1e999999999", "1é"] {
            assert!(text.parse::<Quantity>().is_err() && !pattern.is_match(text), "{text}");
        }
    }
}
