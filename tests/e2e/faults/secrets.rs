use super::support::*;

const PASSWORD: &str = "correct-horse-battery";
const ENCODED: &str = "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5";

#[test]
fn a_secrets_value_reaches_no_log_event_or_condition() {
    let (t, host, parent) = start(json!({"children": [secret("source", json!({"password": PASSWORD}))]}));
    let value = "${/children/Secret/source/data/password}";
    let fails = |mut spec: Value, reason: &str| {
        spec["keep"] = json!(["Secret/source"]);
        set_spec(&parent, spec);
        let shown = parent.wait_reason("Reconciled", reason);
        parent.wait_event(json!({"reason": reason}));
        assert!(!shown.contains(ENCODED), "{shown}");
        shown
    };
    let talkative = json!({"logs": [value], "events": [{"reason": "Said", "message": value}], "trap": value});
    assert_says(&fails(talkative, "PluginTrapped"), &["[redacted]"]);
    assert_says(&fails(json!({"retry": {"reason": "Denied", "message": value}}), "Denied"), &["[redacted]"]);

    // The server quotes the value in each of these refusals.
    let mut mistyped = secret("copy", json!({}));
    mistyped["data"] = json!({"password": [value]});
    assert_says(&fails(json!({"children": [mistyped]}), "WriteRefused"), &["Secret", "withheld"]);
    let mut leaky = note("leaky");
    leaky["metadata"]["labels"] = json!({"password": format!("{value}!")});
    assert_says(&fails(json!({"children": [leaky]}), "WriteRefused"), &["leaky", "[redacted]"]);
    assert_says(&fails(json!({"children": [note(&format!("{value}/"))]}), "InvalidReply"), &["[redacted]"]);

    let everything =
        [host.log(), host.metrics(), json!([parent.events(), t.plugin_status("puppet").get()]).to_string()].concat();
    assert!(!everything.contains(ENCODED) && !everything.contains(PASSWORD));
}

#[test]
fn the_value_of_a_secret_that_was_read_is_redacted_where_the_server_quotes_it() {
    let (t, host, parent) = start(json!({}));
    // The second key does not look sensitive.
    t.apply(secret("theirs", json!({"password": PASSWORD, "value": "plain-looking"})));
    let mut leaky = note("leaky");
    leaky["metadata"]["labels"] =
        json!({"a": "${/get/0/object/data/password}!", "b": "${/parent/metadata/annotations/b}!"});
    parent.annotate("b", "plain-looking");
    set_spec(&parent, json!({"get": ["Secret/theirs"], "children": [leaky]}));

    let shown = parent.wait_reason("Reconciled", "WriteRefused");
    assert_says(&shown, &["leaky", "[redacted]"]);
    parent.wait_event(json!({"reason": "WriteRefused"}));
    let everything = [shown, host.log(), json!(parent.events()).to_string()].concat();
    assert!(!everything.contains(ENCODED) && !everything.contains("plain-looking"), "{everything}");
}
