//! Conversion between versions, derived from conversions between their types.

use std::fmt::Display;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    error::{Error, Result},
    json::{self, Misfit},
    object::parse_status,
};

/// Converts objects between the main version and one other, in place.
pub(super) struct Bridge {
    pub to_main: fn(&mut Value) -> Result<()>,
    pub from_main: fn(&mut Value) -> Result<()>,
}

impl Bridge {
    pub fn between<Spec, Status, S, T>() -> Self
    where
        Spec: Serialize + DeserializeOwned + TryFrom<S, Error: Display>,
        Status: Serialize + DeserializeOwned + TryFrom<T, Error: Display>,
        S: Serialize + DeserializeOwned + TryFrom<Spec, Error: Display>,
        T: Serialize + DeserializeOwned + TryFrom<Status, Error: Display>,
    {
        Self { to_main: convert::<S, T, Spec, Status>, from_main: convert::<Spec, Status, S, T> }
    }
}

fn convert<FromSpec, FromStatus, ToSpec, ToStatus>(object: &mut Value) -> Result<()>
where
    FromSpec: DeserializeOwned,
    FromStatus: DeserializeOwned,
    ToSpec: Serialize + TryFrom<FromSpec, Error: Display>,
    ToStatus: Serialize + TryFrom<FromStatus, Error: Display>,
{
    if let Some(spec) = object.get_mut("spec").filter(|spec| !spec.is_null()) {
        let typed: FromSpec = json::parse(&json::text(spec)).map_err(|misfit| failed(misfit.under("spec")))?;
        *spec = converted::<_, ToSpec>(typed, "spec")?;
    }
    if let Some(status) = object.get_mut("status").filter(|status| !status.is_null())
        && let Some(typed) = parse_status(&json::text(status)).map_err(|misfit| failed(misfit.under("status")))?
    {
        let mut old = std::mem::replace(status, converted::<FromStatus, ToStatus>(typed, "status")?);
        // These are the host's, and the same in every version.
        for field in ["observedGeneration", "conditions"] {
            if let Some(value) = old.get_mut(field) {
                status[field] = value.take();
            }
        }
    }
    Ok(())
}

fn converted<A, B: Serialize + TryFrom<A, Error: Display>>(from: A, path: &str) -> Result<Value> {
    let to = B::try_from(from).map_err(|error| failed(Misfit { path: path.into(), cause: error.to_string() }))?;
    let mut value = json::tree(&json::text(&to));
    json::drop_nulls(&mut value);
    Ok(value)
}

fn failed(misfit: Misfit) -> Error {
    Error::invalid("ConversionFailed", misfit)
}
