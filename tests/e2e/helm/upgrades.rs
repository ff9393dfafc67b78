//! A new version of a chart: previewed, replayed, rolled out and rolled back.

use pintle_harness::{Test, json};

use super::{Project, assert_holds, parent, secret_text, wait_deployed};

#[test]
fn a_new_chart_is_previewed_and_keeps_a_password_that_it_asks_for_in_another_way() {
    let t = Test::new();
    let host = t.host();
    let project = Project::of_shop(&t);
    t.install(&project.build());
    let mut recorded = parent(&t, "one", json!({}));
    recorded["metadata"]["annotations"] = json!({"pintle.dev/record": "true"});
    let shop = t.apply(recorded);
    wait_deployed(&shop, 1);
    host.settle();
    let password = secret_text(&t, "one", "password");

    let recording = t.dir().join("calls.json").display().to_string();
    let subject = format!("shops.{}/one", super::group(&t));
    let explain = ["explain", &subject, "--host-namespace", &t.host_ns];
    assert_holds(&t.pintle(&explain).ok(), &["Plugin shop 1.0.0", "Deployment"]);
    t.pintle(&[&explain[..], &["--save-recording", &recording]].concat()).ok();
    let replayed = t.pintle(&["replay", &recording]).ok();
    assert!(
        replayed.lines().count() >= 2 && replayed.lines().all(|line| line.ends_with("the same reply")),
        "{replayed}"
    );

    shop.annotate("pintle.dev/record", json!(null));
    project.edit("chart/Chart.yaml", "1.0.0", "2.0.0");
    project.edit("chart/templates/secret.yaml", "$password := randAlphaNum 20", "$password := include \"new\" .");
    project.write("chart/templates/_new.tpl", "{{ define \"new\" }}{{ randAlpha 32 }}{{ end }}");
    project.edit("chart/templates/server.yaml", "-p 8080", "-v -p 8080");
    project.edit("chart/values.schema.json", "\"type\": \"integer\", \"minimum\": 0", "\"type\": \"number\"");
    let candidate = project.build();
    let diff = t.pintle(&["diff", "shop", candidate.path(), "-n", &t.host_ns]).exits(1).stdout;
    assert_holds(&diff, &["would be configured, which restarts its Pods", "httpd -f -v -p 8080", "shop-2.0.0"]);
    assert!(!diff.contains(&password) && !diff.contains("data.password"), "{diff}");

    t.install(&candidate);
    wait_deployed(&shop, 2);
    host.assert_quiet(&[&shop]);
    assert_eq!(secret_text(&t, "one", "password"), password);
    let compiles = host.log_lines().iter().filter(|line| line.message() == "compiling").count();
    assert!(compiles <= 1, "the two builds have one engine, and it was compiled {compiles} times");
}

#[test]
fn a_chart_with_hooks_passes_the_shadow_and_is_rolled_back_when_its_hook_never_ends() {
    let t = Test::new();
    let _host = t.host();
    let project = Project::of_shop(&t);
    t.install(&project.build());
    let shop = t.apply(parent(&t, "one", json!({"hooks": true, "replicas": 0})));
    let (migrate, announce) = (t.object("Job", "one-migrate"), t.object("Job", "one-announce"));
    migrate.complete_job();
    announce.complete_job();
    t.object("Deployment", "one").patch_status(json!({"observedGeneration": 1}));
    shop.wait_condition("Ready", "True");
    announce.wait_gone();

    project.edit("chart/Chart.yaml", "1.0.0", "2.0.0");
    project.edit("chart/values.yaml", "message: Hello", "message: Broken");
    let image = t.push(&project.build(), "candidate");
    t.register("shop", json!({"image": image.reference, "rollout": "{steps: [100%], deadline: 2s, dwell: 1s}"}));
    t.plugin_status("shop").wait_for(json!({"status": {"rollout": {"phase": "RolledBack"}}}));

    let run = json!({"sdk.pintle.dev/helm-hook-run": "3/pre-upgrade"});
    migrate.wait_for(json!({"metadata": {"annotations": run}}));
    migrate.complete_job();
    announce.complete_job();
    wait_deployed(&shop, 3);
    assert_eq!(shop.get()["status"]["chart"], "shop-1.0.0");
    assert_eq!(t.object("ConfigMap", "one").get()["data"]["index.html"], "Hello");
}
