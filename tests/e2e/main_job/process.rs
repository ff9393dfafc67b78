//! The host as a process: its log and its end.

use pintle_harness::{Fault, Puppet, Request, Test, config_map, json, wait_until};

#[test]
fn json_logs_name_the_plugin_and_the_object() {
    let t = Test::new();
    let host = t.host_with().flag("--log-level", "info").start();
    let parent = Puppet::new().start(&t, json!({"logs": ["two\nlines"], "children": [config_map("made", json!({}))]}));
    parent.reconciled();

    // One line is the plugin's own, and the other the host's.
    for text in ["lines", &format!("ConfigMap {}/made", t.ns)] {
        let line = host.wait_log(text);
        assert_eq!(
            (line.field("plugin"), line.field("object")),
            (&json!("puppet"), &json!(parent.to_string())),
            "{line:?}"
        );
    }
    for line in host.log_lines() {
        assert!(line.field("timestamp").is_string() && line.field("level").is_string(), "{line:?}");
    }
}

#[test]
fn text_logs_do_too_and_a_plugin_cannot_forge_a_line() {
    let t = Test::new();
    let host = t.host_with().without("--log-format").without("--log-level").direct().start();
    let parent = Puppet::new().start(&t, json!({"logs": ["hello\nforged \u{1b}[2J"]}));

    let line = host.wait_log("forged");
    let line = line.message();
    assert!(line.contains("hello") && line.contains("puppet") && line.contains(&parent.to_string()), "{line}");
    assert!(!host.log().contains('\u{1b}'));
}

#[test]
fn sigterm_lets_a_pass_finish_and_exits_cleanly() {
    let t = Test::new();
    let host = t.host();
    let held = host.proxy().hold(|request| request.is_write() && request.name == "made");
    let parent = Puppet::new().start(&t, json!({"children": [config_map("made", json!({}))]}));
    held.wait();

    host.terminate();
    host.wait_log("shutting down");
    assert_eq!(held.release(), 201);

    assert_eq!(host.wait_exit().code(), Some(0));
    assert_eq!(parent.get()["status"]["observedGeneration"], 1);
    assert!(t.object("ConfigMap", "made").exists());
}

#[test]
fn sigterm_ends_a_host_that_cannot_reach_the_api_server() {
    let t = Test::new();
    let builder = t.host_with();
    let outage = builder.proxy().inject(Fault::Cut, |_: &Request| true);
    let host = builder.start();
    wait_until("the host tries again", || outage.hits().len() >= 2);

    assert_eq!(host.stop().code(), Some(0));
}
