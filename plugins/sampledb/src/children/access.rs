//! How clients and members find the database and log in.

use pintle_sdk::{k8s::core::v1::Service, patterns::GeneratedSecret, prelude::*};

use super::Builder;
use crate::record::Stage;

impl Builder<'_> {
    pub(super) fn secrets(&self) -> Result<[Child; 2]> {
        Ok([self.login(&self.names.credentials(), "app")?, self.login(&self.names.superuser(), "postgres")?])
    }

    fn login(&self, name: &str, user: &str) -> Result<Child> {
        let host = format!("{}.{}.svc", self.names.read_write(), self.db.namespace());
        let mut secret = GeneratedSecret::new(self.cx, name)?;
        let password = percent_encode(&secret.password("password"));
        secret.set("uri", format!("postgresql://{user}:{password}@{host}:5432/app"));
        secret.set("username", user);
        secret.set("host", host);
        secret.set("port", "5432");
        secret.set("database", "app");
        let labels = self.names.labels("credentials");
        let labels = labels.as_object().into_iter().flatten();
        Ok(labels.fold(secret.child(), |child, (key, value)| child.label(key, value.as_str().unwrap_or_default())))
    }

    pub(super) fn services(&self) -> Vec<Child> {
        let Self { names, record, .. } = *self;
        let (primary, standbys) = match record.stage {
            Stage::Serving => (names.select_member(record.primary), names.select_all_but(record.primary)),
            Stage::New | Stage::Restoring => (names.select_member("none"), names.select_member("none")),
        };
        let for_clients =
            [self.service(&names.read_write(), primary, false), self.service(&names.read_only(), standbys, false)];
        // A cluster IP for each member stays the same when its Pod is replaced, so no DNS cache delays a failover.
        let for_members =
            record.members.iter().map(|&member| self.service(&names.member(member), names.select_member(member), true));
        for_members.chain(for_clients).collect()
    }

    fn service(&self, name: &str, selector: Value, even_if_not_ready: bool) -> Child {
        let spec = json!({
            "selector": selector,
            "ports": [{ "name": "postgres", "port": 5432 }],
            "publishNotReadyAddresses": even_if_not_ready.then_some(true),
        });
        Child::of::<Service>(name, json!({ "metadata": { "labels": self.names.labels("service") }, "spec": spec }))
    }
}

/// A user may put a password of their own in the Secret.
fn percent_encode(text: &str) -> String {
    let encode = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("%{byte:02X}") };
    text.bytes().map(encode).collect()
}
