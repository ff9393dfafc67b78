use pintle_harness::{Host, Object, Test, Value, condition, json, plugin, wait_until};

/// A SampleDB named `db`, and the host that serves it.
pub struct Database {
    pub host: Host,
    pub t: Test,
    pub parent: Object,
}

impl Database {
    pub fn create(spec: Value) -> Self {
        let t = Test::new();
        let host = t.host();
        t.install(&plugin("sampledb"));
        let parent = t.apply(
            json!({"apiVersion": "example.com/v1", "kind": "SampleDB", "metadata": {"name": "db"}, "spec": spec}),
        );
        Self { host, t, parent }
    }

    /// With every member's Pod ready, and the first order proven.
    pub fn running(spec: Value) -> Self {
        let db = Self::create(spec.clone());
        for member in 0..spec["size"].as_u64().unwrap() {
            let template = db.t.object("StatefulSet", &format!("db-{member}")).wait_exists()["spec"]["template"].take();
            let mut pod =
                json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
            pod["metadata"]["name"] = format!("db-{member}-0").into();
            db.t.apply(pod);
            db.set_ready(member, true);
        }
        db.complete_job("db-order-");
        db.parent.wait_condition("Ready", "True");
        db
    }

    pub fn set_ready(&self, member: u64, ready: bool) {
        let conditions = json!([{"type": "Ready", "status": if ready { "True" } else { "False" }}]);
        self.t
            .object("Pod", &format!("db-{member}-0"))
            .patch_status(json!({"phase": "Running", "conditions": conditions}));
    }

    /// Waits for an unfinished Job whose name starts so, and lets it succeed.
    pub fn complete_job(&self, prefix: &str) {
        let mut found = None;
        wait_until("the Job exists", || {
            let unfinished = self.t.list("Job").into_iter().filter(|job| condition(job, "Complete").is_null());
            found = unfinished.map(|job| name(&job)).find(|name| name.starts_with(prefix));
            found.is_some()
        });
        self.t.object("Job", &found.unwrap()).complete_job();
    }

    pub fn names(&self, kind: &str) -> Vec<String> {
        self.t.list(kind).iter().map(name).collect()
    }

    pub fn record(&self) -> String {
        self.t.object("ConfigMap", "db-record").get()["data"]["record"].as_str().unwrap().to_owned()
    }

    pub fn wait_served_by(&self, member: &str) {
        self.t
            .object("Service", "db-rw")
            .wait_for(json!({"spec": {"selector": {"sampledb.example.com/member": member}}}));
    }
}

fn name(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}
