//! What the members' and the Jobs' Pods have in common.

use pintle_sdk::prelude::*;

use crate::{
    api::{SampleDb, SecurityContext},
    names::Names,
};

/// The stock image's postgres user.
const IMAGE_USER: SecurityContext =
    SecurityContext { run_as_user: Some(999), run_as_group: Some(999), fs_group: Some(999) };

/// A Pod that runs one of the scripts, within the restricted Pod Security profile.
pub struct ScriptPod(pub Value);

impl ScriptPod {
    pub fn new(db: &SampleDb, image: &str, script: &str) -> Self {
        let names = Names(db.name());
        let mut security_context = json!(db.spec.security_context.as_ref().unwrap_or(&IMAGE_USER));
        security_context["runAsNonRoot"] = true.into();
        security_context["fsGroupChangePolicy"] = "OnRootMismatch".into();
        security_context["seccompProfile"] = json!({ "type": "RuntimeDefault" });
        let password = |secret: String, path| {
            let items = json!([{ "key": "password", "path": path }]);
            json!({ "secret": { "name": secret, "items": items } })
        };
        let passwords = [password(names.credentials(), "app"), password(names.superuser(), "system")];
        Self(json!({
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": security_context,
            "containers": [{
                "name": "postgres",
                "image": image,
                "command": command(script),
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": { "drop": ["ALL"] },
                },
            }],
        }))
        .env("DB", names.0)
        .mount("scripts", "/sampledb/scripts", json!({ "configMap": { "name": names.scripts() } }))
        .mount("secrets", "/sampledb/secrets", json!({ "projected": { "defaultMode": 0o440, "sources": passwords } }))
        .mount("run", "/run/sampledb", json!({ "emptyDir": {} }))
        .mount("tmp", "/tmp", json!({ "emptyDir": {} }))
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        // The kubelet would expand $(NAME).
        let variable = json!({ "name": name, "value": value.to_string().replace('$', "$$") });
        push(&mut self.container()["env"], variable);
        self
    }

    pub fn mount(mut self, name: &str, path: &str, mut source: Value) -> Self {
        source["name"] = name.into();
        push(&mut self.0["volumes"], source);
        push(&mut self.container()["volumeMounts"], json!({ "name": name, "mountPath": path }));
        self
    }

    pub fn mount_claim(self, name: &str, claim: &str) -> Self {
        self.mount(name, &format!("/{name}"), json!({ "persistentVolumeClaim": { "claimName": claim } }))
    }

    pub fn container(&mut self) -> &mut Value {
        &mut self.0["containers"][0]
    }
}

pub fn command(script: &str) -> Vec<String> {
    vec!["bash".into(), format!("/sampledb/scripts/{script}.sh")]
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}
