use super::support::*;

fn reporting_version() -> Value {
    json!({"status": {"version": "${/version}"}, "children": [note("a")]})
}

#[test]
fn a_second_registration_of_a_plugin_or_a_kind_waits_and_says_why_until_the_first_goes() {
    let (t, host, parent) = start(reporting_version());
    let rival = t.push(&puppet().named("rival").version("9.0.0").build(), "1");
    let twin = t.push(&puppet().build(), "twin");
    for (name, image, clash) in
        [("rival", &rival, "the owner of puppets.puppet.example.com"), ("twin", &twin, "the plugin puppet")]
    {
        t.register(name, json!({"image": image.reference}));
        assert_says(
            &t.plugin_status(name).wait_reason("Loaded", "RegistrationConflict"),
            &["registration puppet", clash],
        );
    }
    assert_quiet_after_restart(&host, &[&parent]);

    t.registration("twin").delete();
    t.registration("puppet").delete();
    t.wait_running("rival", &rival);
    parent.wait_for(json!({"status": {"version": "9.0.0"}}));
}

#[test]
fn an_upgrade_that_changes_the_name_or_the_kind_is_refused_and_the_old_version_runs_on() {
    let (t, _host, parent) = start(reporting_version());
    for (tag, other) in [("rival", puppet().named("rival").version("9.0.0")), ("others", puppet().parent_kind("Other"))]
    {
        let image = t.push(&other.build(), tag);
        t.register("puppet", json!({"image": image.reference}));
        assert_eq!(t.plugin_status("puppet").wait_message("Loaded", &format!(" {tag}"))["reason"], "PluginChanged");
        let mut spec = reporting_version();
        spec["status"]["after"] = tag.into();
        assert_contains(&reconcile(&parent, spec)["status"], json!({"version": "1.0.0", "after": tag}));
    }
}

#[test]
fn a_child_kind_that_an_upgrade_drops_is_reported_and_its_objects_stay() {
    let (t, host, parent) = start(json!({"children": [{"if": {"/version": "1.0.0"}, "object": claim("data")}]}));
    t.install(&Puppet::new().version("2.0.0").build());
    t.plugin_status("puppet").wait_message("Ready", "PersistentVolumeClaim (v1) is no longer a child kind");
    host.assert_quiet(&[&parent]);
    assert_alive(&t.object("PersistentVolumeClaim", "data"));
}
