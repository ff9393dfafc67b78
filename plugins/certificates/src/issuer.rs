//! The controller of Issuers, which only says whether one can sign.

use pintle_sdk::{k8s::core::v1::Secret, prelude::*};

use crate::{
    api::{Issuer, IssuerSpec, IssuerStatus},
    x509::Authority,
};

pub struct Issuers;

impl Operator for Issuers {
    type Parent = Issuer;

    fn manifest() -> Manifest<Issuer> {
        Manifest::owner(Crd::of().column(Column::text("Expires", ".status.notAfter"))).reads::<Secret>()
    }

    fn reconcile(issuer: &Issuer, cx: &Context) -> Result<Desired> {
        let not_after = authority(issuer, cx)?.map(|authority| authority.not_after());
        Ok(Desired::new().status(&IssuerStatus { not_after }).requeue_at(not_after))
    }
}

/// The CA that signs for an Issuer, which is none if that is self-signed.
pub fn authority(issuer: &Issuer, cx: &Context) -> Result<Option<Authority>> {
    let IssuerSpec::Ca { secret_name } = &issuer.spec else { return Ok(None) };
    let unusable = |cause: &str| {
        let issuer = issuer.name();
        Error::invalid("UnusableCA", format_args!("the Secret {secret_name} of the Issuer {issuer} {cause}"))
    };
    let secret = cx.get::<Secret>(secret_name)?.ok_or_else(|| unusable("does not exist"))?;
    let authority = Authority::read(&secret).map_err(unusable)?;
    if authority.not_after() <= cx.now() {
        return Err(unusable(&format!("holds a certificate that expired at {}", authority.not_after())));
    }
    Ok(Some(authority))
}
