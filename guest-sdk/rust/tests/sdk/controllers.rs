//! Several controllers in one plugin.

use pintle_sdk::{
    k8s::core::v1::{ConfigMap, Pod},
    prelude::*,
    testing::{self, Simulation},
};

use crate::lines;

#[derive(Deserialize, JsonSchema)]
struct ShopSpec {
    theme: String,
}

#[derive(Deserialize, JsonSchema)]
struct ThemeSpec {
    #[serde(default = "grey")]
    colour: String,
}

fn grey() -> String {
    "grey".into()
}

impl Resource for ThemeSpec {
    const KIND: Kind = Kind::namespaced("example.com/v1", "Theme", "themes");
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct ThemeStatus {
    css: String,
}

type Theme = Object<ThemeSpec, ThemeStatus>;

struct Shops;

impl Operator for Shops {
    type Parent = Object<ShopSpec>;

    fn manifest() -> Manifest<Self::Parent> {
        Manifest::owner(Crd::new("example.com/v1", "Shop", "shops"))
            .child::<ConfigMap>()
            .reads::<Theme>()
            .host("a.example.com")
            .controller::<Themes>()
            .controller::<Signer>()
    }

    fn reconcile(shop: &Self::Parent, cx: &Context) -> Result<Desired> {
        let theme = cx.get::<Theme>(&shop.spec.theme)?.and_then(|theme| theme.status);
        let css = theme.ok_or_else(|| Error::invalid("NoTheme", "the theme is not ready"))?.css;
        Ok(Desired::new().child(Child::of::<ConfigMap>("shop", json!({ "data": { "css": css } }))))
    }
}

struct Themes;

impl Operator for Themes {
    type Parent = Theme;

    fn manifest() -> Manifest<Theme> {
        Manifest::owner(Crd::of()).child::<ConfigMap>().host("a.example.com").host("b.example.com").finalize(
            |theme, cx| {
                cx.event("Retired", theme.name());
                Ok(Progress::Done)
            },
        )
    }

    fn reconcile(theme: &Theme, _: &Context) -> Result<Desired> {
        if theme.spec.colour.is_empty() {
            return Err(Error::invalid_field("spec.colour", "is empty"));
        }
        let status = ThemeStatus { css: format!("color: {}", theme.spec.colour) };
        Ok(Desired::new().child(Child::of::<ConfigMap>(theme.name(), json!({}))).status(&status))
    }
}

struct Signer;

impl Operator for Signer {
    type Parent = Meta<Pod>;

    fn manifest() -> Manifest<Meta<Pod>> {
        Manifest::decorator::<Pod>("app", "").admit(|_, _, cx| {
            let user = cx.requester().ok_or_else(|| Error::invalid("Anonymous", "nobody asks"))?;
            Ok(Admitted::new().label("example.com/by", user.name).annotation("groups", user.groups.join(",")))
        })
    }

    fn reconcile(_: &Meta<Pod>, cx: &Context) -> Result<Desired> {
        assert_eq!(cx.requester(), None);
        Ok(Desired::new())
    }
}

fn theme(name: &str, spec: Value) -> Value {
    json!({ "apiVersion": "example.com/v1", "kind": "Theme", "metadata": { "name": name }, "spec": spec })
}

#[test]
fn each_controller_has_its_own_kinds_and_hooks_and_the_plugin_has_the_rest() {
    let manifest = testing::manifest::<Shops>();
    assert_eq!(manifest["requires"], json!(["admit-others", "controllers"]));
    assert_eq!(manifest["hosts"], json!(["a.example.com", "b.example.com"]));
    let [themes, pods] = [0, 1].map(|index| &manifest["controllers"][index]);
    assert_eq!(
        [&manifest, themes, pods].map(|it| it["hooks"].clone()),
        [json!([]), json!(["finalize"]), json!(["admit"])]
    );
    assert_eq!(themes["crd"]["metadata"]["name"], "themes.example.com");
    assert_eq!(pods["role"], "decorator");
}

#[test]
fn settling_runs_the_parents_of_every_controller() {
    let mut sim = Simulation::<Shops>::new("spec: { theme: plain }");
    assert_eq!(sim.settle().unwrap_err().reason(), "NoTheme");

    sim.put(theme("plain", json!({})));
    assert_eq!(lines(sim.settle()), ["created ConfigMap plain", "configured Theme plain", "created ConfigMap shop"]);
    assert_eq!(sim.child::<ConfigMap>("shop")["data"]["css"], "color: grey");
    assert_eq!(sim.names::<ConfigMap>(), ["shop"]);
    sim.assert_stable();

    sim.patch::<Theme>("plain", "spec: { colour: red }");
    sim.settle().unwrap();
    assert_eq!(sim.child::<ConfigMap>("shop")["data"]["css"], "color: red");

    sim.delete::<Theme>("plain");
    assert_eq!(sim.settle().unwrap_err().reason(), "NoTheme");
    assert!(!sim.exists::<Theme>("plain") && !sim.exists::<ConfigMap>("plain"));
    assert_eq!(sim.events()[0].reason, "Retired");
}

#[test]
fn a_further_parent_that_fails_is_named_and_stops_no_other() {
    let mut sim = Simulation::<Shops>::new("spec: { theme: plain }");
    sim.put(theme("broken", json!({ "colour": "" })));
    sim.put(theme("plain", json!({})));
    assert_eq!(sim.settle().unwrap_err().message(), "Theme default/broken: spec.colour: is empty");
    assert!(sim.is_ready());
}

#[test]
fn a_decorator_admits_and_knows_who_asks() {
    let mut sim = Simulation::<Signer>::new("metadata: { labels: { app: shop } }");
    assert_eq!(sim.admit().unwrap_err().reason(), "Anonymous");
    sim.set_requester("ada", &["admins", "staff"]);
    sim.admit().unwrap();
    assert_eq!(sim.parent()["metadata"]["labels"], json!({ "app": "shop", "example.com/by": "ada" }));
    assert_eq!(sim.parent()["metadata"]["annotations"]["groups"], "admins,staff");
    sim.settle().unwrap();
}
