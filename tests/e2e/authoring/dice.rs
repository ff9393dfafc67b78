//! The source of the plugin that `randomness.rs` builds. It draws from each version of getrandom.

use p256::{SecretKey, elliptic_curve::Generate};
use pintle_sdk::{k8s::core::v1::ConfigMap, prelude::*};

#[derive(Deserialize, JsonSchema)]
struct Spec {}

struct Dice;

impl Operator for Dice {
    type Parent = Object<Spec>;

    fn manifest() -> Manifest<Self::Parent> {
        Manifest::owner(Crd::new("example.com/v1", "Dice", "dice")).child::<ConfigMap>()
    }

    fn reconcile(parent: &Self::Parent, _: &Context) -> Result<Desired> {
        // This is more than the host gives at once.
        let mut many = vec![0; 100_000];
        getrandom02::getrandom(&mut many).unwrap();
        let data = json!({
            "getrandom-0.2": format!("{:?}", &many[many.len() - 16..]),
            "getrandom-0.3": getrandom03::u64().unwrap().to_string(),
            "getrandom-0.4": getrandom04::u64().unwrap().to_string(),
            "rand": rand::random::<u128>().to_string(),
            "p256": format!("{:?}", SecretKey::generate().to_bytes()),
        });
        let drawn = Child::of::<ConfigMap>(parent.name(), json!({ "data": data }));
        Ok(Desired::new().child(drawn.update(Update::CreateOnly)))
    }
}

pintle_sdk::export!(Dice);
