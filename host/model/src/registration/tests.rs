use super::*;

fn parse(pairs: &[(&str, &str)]) -> Result<Registration, Problem> {
    let pairs = [("image", "example.com/a:1\n")].iter().chain(pairs);
    Registration::parse(&pairs.map(|&(key, value)| (key.into(), value.into())).collect())
}

fn with(key: &str, value: &str) -> Registration {
    parse(&[(key, value)]).unwrap()
}

#[test]
fn an_image_is_enough_and_an_empty_value_means_the_default() {
    assert_eq!(parse(&[]).unwrap(), Registration::new("example.com/a:1"));
    for key in KEYS.into_iter().filter(|key| !["image", "publicKey", "namespaces"].contains(key)) {
        assert_eq!(with(key, " \n"), Registration::new("example.com/a:1"), "{key}");
    }
}

#[test]
fn values_take_their_usual_spellings() {
    for text in ["true", "True", "TRUE\r\n", "yes", "on", "1"] {
        assert!(with("paused", text).paused && with("plainHTTP", text).plain_http, "{text}");
    }
    assert!(!with("installCRD", "False").install_crd);
    for text in ["90s", "1m30s", "1.5m", "90 seconds", "90S\n"] {
        assert_eq!(with("timeout", text).limits.timeout, Duration::from_secs(90), "{text}");
    }
    assert_eq!(with("pollInterval", "5M").poll_interval, Some(Duration::from_secs(300)));
    assert_eq!(with("pollInterval", "0").poll_interval, None);
    for text in ["64Mi", "64 MiB", "65536Ki", "0.0625Gi", "67108864", "64mi"] {
        assert_eq!(with("memoryLimit", text).limits.memory, 64 << 20, "{text}");
    }
    assert_eq!(with("memoryLimit", "64e6").limits.memory, with("memoryLimit", "64M").limits.memory);
    for text in ["b,a", "a, b,", "a\r\nb\r\n", "- a # ours\n# - c\n- b", "[\"a\", \"b\"]", "a b a"] {
        assert_eq!(with("namespaces", text).namespaces, ["a", "b"], "{text}");
    }
    assert_eq!(with("selector", "a=1,\nb in (x, y)\n").selector.to_string(), "a=1,b in (x,y)");
    assert!(with("allowedHosts", "[::1]").allowed_hosts.check("https://[::1]/").is_ok());
    assert_eq!(with("config", "  a: yes\n  b: 1\n").config.as_deref(), Some(r#"{"a":true,"b":1}"#));
    assert_eq!(with("concurrency", "4\n").concurrency, 4);
    assert_eq!(with("serviceAccount", "a.b\n").service_account.as_deref(), Some("a.b"));
}

#[test]
fn a_mistake_is_reported_with_its_fix() {
    for (key, value, expected) in [
        ("imgae", "x", "unknown key \"imgae\"; did you mean \"image\"?"),
        ("plain_http", "x", "did you mean \"plainHTTP\"?"),
        ("serviceAccountName", "x", "did you mean \"serviceAccount\"?"),
        ("imagePullSecret", "x", "did you mean \"pullSecret\"?"),
        ("weather", "x", "the keys are image, "),
        ("image", "", "image is missing"),
        ("paused", "ture", "did you mean \"true\"?"),
        ("timeout", "30", "did you mean \"30s\"?"),
        ("timeout", "1h", "between 10ms and 5m"),
        ("memoryLimit", "64m", "did you mean \"64Mi\"?"),
        ("memoryLimit", "64", "did you mean \"64Mi\"?"),
        ("memoryLimit", "8Gi", "between 1Mi and 2048Mi"),
        ("concurrency", "0", "from 1 to 256"),
        ("httpRequestLimit", "5000", "from 1 to 1024"),
        ("caBundle", "ca.crt", "-----BEGIN CERTIFICATE-----"),
        ("allowedHosts", "10.1.2.3/8", "did you mean \"10.0.0.0/8\"?"),
        ("requestsPerSecond", "0", "from 1 to 10000"),
        ("namespaces", "*", "leave the key out"),
        ("namespaces", "", "names no namespace"),
        ("namespaces", "[]", "names no namespace"),
        ("namespaces", "# - shop", "names no namespace"),
        ("pullSecret", "other/login", "host's own namespace"),
        ("publicKey", "", "cosign.pub"),
        ("config", "a: 1\na: 2", "config:2: "),
        ("selector", "app: web", "app=web"),
    ] {
        let problem = parse(&[(key, value)]).unwrap_err();
        assert_eq!(problem.reason, "InvalidRegistration");
        assert!(problem.message.contains(expected), "{problem}");
    }
}

#[test]
fn every_mistake_is_reported_at_once_and_a_private_key_is_not_repeated() {
    let problem = parse(&[("timeout", "x"), ("publicKey", "-----BEGIN PRIVATE KEY-----\nhunter2")]).unwrap_err();
    assert!(problem.message.contains("timeout: ") && problem.message.contains("publicKey: "), "{problem}");
    assert!(!problem.message.contains("hunter2"));
}
