//! Calls that a host recorded, run again natively.

use std::{cell::RefCell, marker::PhantomData, path::Path};

use chacha20::{
    ChaCha20Rng,
    rand_core::{Rng, SeedableRng},
};
use pintle_engine::{
    Guest, Reply,
    recording::{self, RecordedCall},
};
use serde_json::{Value, json};

use super::{
    checks::diff,
    native::{Native, checked_manifest, finish},
};
use crate::operator::Operator;

/// A file from `pintle explain --save-recording`, as a regression test. It holds every Secret that the plugin saw,
/// so record a throwaway object if the file is to be committed.
///
/// ```no_run
/// # fn test<Shops: pintle_sdk::Operator>() {
/// pintle_sdk::testing::Recording::load("tests/outage.json").assert_same::<Shops>();
/// # }
/// ```
pub struct Recording {
    calls: Vec<RecordedCall>,
}

impl Recording {
    /// Reads a file, given from the crate's root.
    #[track_caller]
    pub fn load(path: impl AsRef<Path>) -> Self {
        let name = path.as_ref().display().to_string();
        let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{name}: {error}"));
        let file = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .unwrap_or_else(|error| panic!("the recording is damaged: {name}: {error}"));
        Self { calls: recording::Recording::from_value(file, &name).unwrap_or_else(|error| panic!("{error}")).calls }
    }

    /// The operator's reply to each call, oldest first: `{"desired": {"children": [{"object": …}], "status": …}}`,
    /// `{"failure": …}`, or `"done"` from `finalize`. Use it to assert what a mended plugin does instead.
    #[track_caller]
    pub fn replay<O: Operator>(&self) -> Vec<Value> {
        self.calls.iter().map(|recorded| parsed(&call_again::<O>(recorded))).collect()
    }

    /// Asserts that the operator gives every recorded reply again.
    #[track_caller]
    pub fn assert_same<O: Operator>(&self) {
        for (index, (call, reply)) in self.calls.iter().zip(self.replay::<O>()).enumerate() {
            let recorded = parsed(&call.reply);
            assert!(recorded == reply, "the reply to call {} differs:\n{}", index + 1, diff(&recorded, &reply));
        }
    }
}

fn call_again<O: Operator>(recorded: &RecordedCall) -> Reply {
    let manifest = checked_manifest::<O>();
    let call = recorded.to_call(&manifest);
    let stream = RefCell::new(ChaCha20Rng::from_seed(call.circumstances.seed));
    let random = |count| {
        let mut bytes = vec![0; count];
        stream.borrow_mut().fill_bytes(&mut bytes);
        bytes
    };
    let guest = Native::<O> {
        manifest: &manifest,
        random: &random,
        #[cfg(feature = "http")]
        server: None,
        tls: RefCell::default(),
        operator: PhantomData,
    };
    finish(guest.call(recorded.function, call, &recorded.parent, &recorded.children)).0
}

/// A reply carries its objects as text, in which the order of keys does not matter.
fn parsed(reply: &Reply) -> Value {
    let count = if let Reply::Desired(desired) = reply { desired.children.len() } else { 0 };
    let mut reply = json!(reply);
    let of_children =
        (0..count).flat_map(|index| ["object", "extensions"].map(|key| format!("children/{index}/{key}")));
    for place in of_children.chain(["status", "metadata", "extensions"].map(String::from)) {
        if let Some(value) = reply.pointer_mut(&format!("/desired/{place}"))
            && let Some(Ok(tree)) = value.as_str().map(serde_json::from_str)
        {
            *value = tree;
        }
    }
    reply
}
