//! Two versions of one kind: serves a container image at an address.

#[cfg(test)]
mod tests;
mod v1;
mod v2;

use pintle_sdk::{
    k8s::{apps::v1::Deployment, core::v1::Service, networking::v1::Ingress},
    prelude::*,
};

struct Websites;

impl Operator for Websites {
    type Parent = Object<v2::Spec, v2::Status>;

    fn manifest() -> Manifest<Self::Parent> {
        let url = Column::text("URL", ".status.url");
        let crd = Crd::new("example.com/v2", "Website", "websites")
            .column(url)
            .also_serves(Version::<v1::Spec, v2::Status>::new("v1").column(url));
        Manifest::owner(crd).child::<Deployment>().child::<Service>().child::<Ingress>()
    }

    fn reconcile(site: &Self::Parent, _: &Context) -> Result<Desired> {
        let name = site.child_name::<Service>("");
        let (host, path) = (&site.spec.route.host, site.spec.route.path.as_deref().unwrap_or("/"));
        let labels = json!({ "example.com/website": name });
        let deployment = json!({ "spec": {
            "selector": { "matchLabels": labels },
            "template": {
                "metadata": { "labels": labels },
                "spec": { "containers": [{ "name": "site", "image": site.spec.image }] },
            },
        }});
        let service = json!({ "spec": { "selector": labels, "ports": [{ "port": 80, "targetPort": 8080 }] } });
        let backend = json!({ "service": { "name": name, "port": { "number": 80 } } });
        let ingress = json!({ "spec": { "rules": [{
            "host": host,
            "http": { "paths": [{ "path": path, "pathType": "Prefix", "backend": backend }] },
        }]}});
        Ok(Desired::new()
            .child(Child::of::<Deployment>(&name, deployment))
            .child(Child::of::<Service>(&name, service))
            .child(Child::of::<Ingress>(&name, ingress))
            .status(&v2::Status { url: format!("http://{host}{path}") }))
    }
}

pintle_sdk::export!(Websites);
