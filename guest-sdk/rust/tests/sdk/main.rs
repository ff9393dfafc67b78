//! The SDK as a plugin's author meets it.

mod controllers;
mod kit;
mod parents;
mod patterns;
mod reach;
mod schemas;

/// Defines an operator whose spec is any JSON, from the rest of its manifest and its reconciler.
macro_rules! operator {
    ($name:ident, |$manifest:ident| $more:expr, |$spec:pat_param, $cx:pat_param| $body:expr) => {
        struct $name;

        impl Operator for $name {
            type Parent = Object<Value>;

            fn manifest() -> Manifest<Self::Parent> {
                let $manifest = Manifest::owner(Crd::new("example.com/v1", "Test", "tests"));
                $more
            }

            fn reconcile(Object { spec: $spec, .. }: &Self::Parent, $cx: &Context) -> Result<Desired> {
                $body
            }
        }
    };
}
use operator;

fn lines(writes: pintle_sdk::Result<Vec<pintle_sdk::testing::Write>>) -> Vec<String> {
    writes.unwrap().iter().map(|write| write.to_string().replace("default/", "")).collect()
}
