//! The example of the guides: a password that is made once, and children that wait for one another.

use pintle_sdk::{
    k8s::{apps::v1::Deployment, batch::v1::Job, core::v1::Secret},
    patterns::{GeneratedSecret, checksum},
    prelude::*,
};

type Shop = Object<Spec>;

/// A web shop.
#[derive(Deserialize, JsonSchema)]
struct Spec {
    /// The image, which migrates the database when it is given the argument `migrate`.
    #[schemars(length(min = 1))]
    image: String,
}

struct Shops;

impl Operator for Shops {
    type Parent = Shop;

    fn manifest() -> Manifest<Shop> {
        let crd = Crd::new("example.com/v1", "Shop", "shops");
        Manifest::owner(crd).child::<Secret>().child::<Job>().child::<Deployment>()
    }

    fn reconcile(shop: &Shop, cx: &Context) -> Result<Desired> {
        let login = login(shop, cx)?;
        let migration = migration(shop).after(login.id());
        let web = web(shop).after(migration.id());
        Ok(Desired::new().children([login, migration, web]))
    }
}

pintle_sdk::export!(Shops);

fn login(shop: &Shop, cx: &Context) -> Result<Child> {
    let mut secret = GeneratedSecret::new(cx, &login_name(shop))?;
    let password = secret.password("PASSWORD");
    secret.set("DATABASE_URL", format!("postgresql://shop:{password}@db/shop"));
    Ok(secret.child())
}

fn login_name(shop: &Shop) -> String {
    shop.child_name::<Secret>("-login")
}

/// A Job cannot be changed, so each image gets one with a name of its own.
fn migration(shop: &Shop) -> Child {
    let name = shop.child_name::<Job>(&format!("-migrate-{}", &checksum(&shop.spec.image)[..8]));
    let pod = json!({ "restartPolicy": "Never", "containers": [container(shop, "migrate")] });
    Child::of::<Job>(&name, json!({ "spec": { "template": { "spec": pod } } }))
}

fn web(shop: &Shop) -> Child {
    let labels = json!({ "example.com/shop": label_value(shop.name()) });
    let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": [container(shop, "serve")] } });
    let body = json!({ "spec": { "selector": { "matchLabels": labels }, "template": template } });
    Child::of::<Deployment>(&shop.child_name::<Deployment>(""), body)
}

fn container(shop: &Shop, task: &str) -> Value {
    let login = json!({ "secretRef": { "name": login_name(shop) } });
    json!({ "name": task, "image": shop.spec.image, "args": [task], "envFrom": [login] })
}
