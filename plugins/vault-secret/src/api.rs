//! The kind.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

const NAME: &str = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$";

pub type VaultSecret = Object<Spec, Status>;

/// Keys of a Secret that follow Vault.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Where the keys come from. No two may give the same key.
    #[schemars(length(min = 1, max = 1000))]
    pub sources: Vec<Source>,
    /// Where they go.
    #[serde(default)]
    pub target: Target,
    /// How often Vault is asked.
    #[serde(default = "five_minutes")]
    #[schemars(range(min = 10, max = 86_400))]
    pub refresh_seconds: u32,
}

fn five_minutes() -> u32 {
    300
}

#[derive(Deserialize, JsonSchema)]
pub struct Source {
    /// A path below the folder that has the namespace's name, such as `payments/stripe`.
    #[schemars(length(min = 1, max = 512))]
    pub path: String,
    /// For each key of the Secret, the field that it comes from. The default is every field, under its own name.
    pub keys: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Target {
    /// The Secret's name. The default is the VaultSecret's.
    #[schemars(length(max = 253), pattern(NAME))]
    pub name: Option<String>,
    /// The Secret's type. The default is `Opaque`.
    pub r#type: Option<String>,
    /// Whether to add the keys to a Secret that somebody else makes.
    #[serde(default)]
    pub merge: bool,
}

/// What Vault last gave.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// The names of the keys.
    pub keys: Vec<String>,
}

impl Spec {
    pub fn check(&self) -> Result<()> {
        for (index, source) in self.sources.iter().enumerate() {
            if source.path.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
                let message = "must stay in the namespace's folder, so no part of it may be empty, . or ..";
                return Err(Error::invalid_field(&format!("spec.sources[{index}].path"), message));
            }
        }
        if self.target.merge && self.target.r#type.is_some() {
            return Err(Error::invalid_field("spec.target.type", "with merge, whoever makes the Secret sets its type"));
        }
        Ok(())
    }
}
