use pintle_model::call::{Call, Fault, Level};
use serde_json::json;

use crate::support::{call, run, saw};

fn seeded(seed: u8) -> Call {
    let mut call = call();
    (call.circumstances.seed, call.circumstances.now_ms) = ([seed; 32], 1_700_000_000_250);
    call
}

#[tokio::test]
async fn there_are_no_files_sockets_names_or_environment() {
    let seen = saw(run(call(), json!({"mode": "wasi"})).await);
    let nothing = json!({
        "environment": [], "arguments": [], "folders": 0, "stdin": false, "tcp": false, "udp": false, "dns": false,
    });
    for (key, value) in nothing.as_object().unwrap() {
        assert_eq!(&seen[key], value, "{key}");
    }
}

#[tokio::test]
async fn clocks_and_randomness_follow_from_the_circumstances_alone() {
    let look = async |seed| saw(run(seeded(seed), json!({"mode": "wasi"})).await);
    let first = look(1).await;
    assert_eq!(first["wall"], json!([1_700_000_000, 250_000_000]));
    assert_eq!(first["monotonic"], json!([0, 1000]));
    assert_eq!(look(1).await, first);
    let other = look(2).await;
    assert!((0..3).all(|source| other["random"][source] != first["random"][source]));
}

/// Recordings depend on it. The bytes are those of the first ChaCha20 test vector in RFC 8439, appendix A.1.
#[tokio::test]
async fn random_bytes_are_the_chacha20_stream_of_the_seed_and_wasi_has_another() {
    let stream = json!([0x76, 0xb8, 0xe0, 0xad, 0xa0, 0xf1, 0x3d, 0x90]);
    assert_eq!(saw(run(seeded(0), json!({"mode": "random", "count": 8})).await), stream);
    assert_ne!(saw(run(seeded(0), json!({"mode": "wasi-random", "count": 8})).await), stream);
}

#[tokio::test]
async fn a_sleep_moves_the_monotonic_clock_by_exactly_its_length() {
    assert_eq!(saw(run(call(), json!({"mode": "sleep", "count": 20})).await), 20);
}

#[tokio::test]
async fn standard_output_becomes_log_lines() {
    let called = run(call(), json!({"mode": "print", "count": 2, "text": "one\r\n\ntwo, "})).await;
    let lines = ["one", "two, one", "two,"].map(|line| (Level::Info, line.to_owned()));
    assert_eq!(called.effects.logs, lines);
}

#[tokio::test]
async fn a_crash_quotes_the_end_of_standard_error() {
    let called = run(call(), json!({"mode": "abort", "text": "Traceback\nKeyError: 'size'\n"})).await;
    assert_eq!(called.result, Err(Fault::Trap("Traceback\nKeyError: 'size'".into())));
    assert_eq!(called.effects.logs[0], (Level::Warn, "Traceback".into()));

    let long = run(call(), json!({"mode": "abort", "text": format!("{}the end", "é".repeat(2000))})).await.result;
    assert!(matches!(long, Err(Fault::Trap(words)) if words.len() < 2100 && words.ends_with("éthe end")));
}

#[tokio::test]
async fn an_exit_ends_only_the_call() {
    assert_eq!(run(call(), json!({"mode": "exit"})).await.result, Err(Fault::Trap("it exited with status 1".into())));
}
