//! Which tokens a plugin may have, whichever cluster answers.

use pintle_model::{
    call::ReadError,
    credentials::TokenRequest,
    id::{Kind, Name, is_dns_label},
    reply::Problem,
};

use crate::reads::ReadRules;

/// What previews, hooks and tests get in the place of a token. A preview runs a build that nobody has approved yet,
/// perhaps with a user's own rights, and whoever reaches the webhook port can make a hook run for any namespace.
pub const PLACEHOLDER: &str = "placeholder-for-a-token";

/// A token that the manifest and the registration allow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AllowedToken {
    pub account: Name,
    /// Sorted, and never empty.
    pub audiences: Vec<String>,
}

pub fn service_account_kind() -> Kind {
    Kind::new("v1", "ServiceAccount", "serviceaccounts", true)
}

pub fn check(rules: &ReadRules, request: &TokenRequest) -> Result<AllowedToken, ReadError> {
    let account = &request.service_account;
    let refuse = |cause: String| denied(&format!("{account:.253}"), &cause);
    let declared = rules.manifest.tokens.iter().filter(|declared| declared.service_account == *account);
    let declared: Vec<&String> = declared.flat_map(|declared| &declared.audiences).collect();
    if declared.is_empty() {
        return Err(refuse("the manifest does not list it among its tokens".into()));
    }
    if request.audiences.is_empty() {
        return Err(refuse(format!("name at least one of the audiences {declared:?}")));
    }
    if let Some(audience) = request.audiences.iter().find(|audience| !declared.contains(audience)) {
        return Err(refuse(format!(
            "the manifest's tokens give it the audiences {declared:?}, not \"{audience:.253}\""
        )));
    }

    let home = rules.parent.namespace();
    let namespace = request.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(home);
    if namespace.is_empty() {
        return Err(refuse("name its namespace, since the parent has none".into()));
    }
    if !is_dns_label(namespace) {
        return Err(refuse(format!("\"{namespace:.253}\" cannot be a namespace's name")));
    }
    let account = Name::new(namespace, account);
    if !home.is_empty() && namespace != home {
        return Err(denied(&account, &format!("a parent in {home} gets tokens only in its own namespace")));
    }
    if let Some(cause) = rules.scope.excludes(&service_account_kind(), namespace, account.name()) {
        return Err(denied(&account, &cause));
    }
    let mut audiences = request.audiences.clone();
    audiences.sort_unstable();
    audiences.dedup();
    Ok(AllowedToken { account, audiences })
}

pub fn denied(account: &impl std::fmt::Display, cause: &str) -> ReadError {
    ReadError::Refused(Problem::new("TokenDenied", format!("no token of ServiceAccount {account}: {cause}")))
}
