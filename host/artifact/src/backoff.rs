//! Keeps a host from repeating a pull that a registry has refused, which would spend its quota or lock its account.
//!
//! The caller may ask as often as it likes, and gets the last failure until the delay has passed. A pull is known by all
//! that it depends on, so an edit or a rotated login makes a new one, which is tried at once.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    Access, Reference,
    digest::Digest,
    failure::{Failure, Reason},
};

const FIRST_DELAY: Duration = Duration::from_secs(2 * 60);
const MAX_DELAY: Duration = Duration::from_secs(15 * 60);
/// A registry that asks for more than this has probably got its clock or its units wrong.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// All that a request to a registry depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    image: Reference,
    /// The digest to fetch, or none to look up the tag.
    digest: Option<Digest>,
    settings: u64,
    /// Only a digest of the login is kept.
    login: Option<Digest>,
}

impl Key {
    /// There is none for a caller that has not asked for a backoff.
    pub fn new(image: &Reference, digest: Option<&Digest>, access: &Access) -> Option<Self> {
        Some(Self {
            image: image.clone(),
            digest: digest.cloned(),
            settings: access.backoff_key?,
            login: access.docker_config.as_deref().map(Digest::of),
        })
    }
}

#[derive(Default)]
pub struct Backoff(Mutex<HashMap<Key, FailedPull>>);

#[derive(Clone)]
struct FailedPull {
    failure: Failure,
    failing_since: Instant,
    retry_at: Instant,
}

impl Backoff {
    /// Runs `pull`, unless it failed too recently.
    pub async fn run(
        &self,
        key: Option<Key>,
        pull: impl Future<Output = Result<Digest, Failure>>,
    ) -> Result<Digest, Failure> {
        let Some(key) = key else { return pull.await };
        let last = self.0.lock().get(&key).cloned();
        let failed = match last {
            Some(last) if Instant::now() < last.retry_at => last,
            last => match pull.await {
                Ok(digest) => {
                    self.0.lock().remove(&key);
                    return Ok(digest);
                }
                Err(failure) => FailedPull::new(failure, last.map(|last| last.failing_since)),
            },
        };
        let mut pulls = self.0.lock();
        // A pull that is long overdue is no longer wanted.
        pulls.retain(|_, failed| Instant::now() < failed.retry_at + MAX_DELAY);
        // The tag's look-up waits with the fetch. A wait that it already has is never extended, so it gets its turn.
        pulls.entry(Key { digest: None, ..key.clone() }).or_insert_with(|| failed.clone());
        pulls.insert(key, failed.clone());
        Err(failed.failure)
    }
}

impl FailedPull {
    fn new(mut failure: Failure, failing_since: Option<Instant>) -> Self {
        let now = Instant::now();
        let failing_since = failing_since.unwrap_or(now);
        let delay = delay(&failure, now - failing_since);
        if delay >= Duration::from_secs(60) {
            let minutes = delay.as_secs().div_ceil(60);
            failure.message +=
                &format!(". The next try is in {minutes} min, or once the registration or its pullSecret changes");
        }
        Self { failure, failing_since, retry_at: now + delay }
    }
}

fn delay(failure: &Failure, failing_for: Duration) -> Duration {
    if let Some(asked) = failure.retry_after {
        return asked.min(MAX_RETRY_AFTER);
    }
    match failure.reason {
        // Only a person can mend these, and each try is a failed login or a download.
        Reason::Unauthorized | Reason::NotAPlugin | Reason::TooLarge | Reason::DigestMismatch => {
            failing_for.clamp(FIRST_DELAY, MAX_DELAY)
        }
        // A pipeline often pushes and signs just after the registration is applied, so these start with no delay.
        Reason::ImageNotFound | Reason::SignatureMissing | Reason::SignatureInvalid | Reason::RegistryError => {
            (failing_for / 4).min(MAX_DELAY)
        }
        // These cost the registry nothing, and a plugin should be back as soon as an outage ends.
        Reason::RegistryUnreachable
        | Reason::PullStalled
        | Reason::BadCertificate
        | Reason::CacheFailed
        | Reason::InvalidImage
        | Reason::InvalidPullSecret
        | Reason::InvalidPublicKey => Duration::ZERO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;

    fn key(digest: Option<&Digest>, settings: &str, login: &str) -> Option<Key> {
        let Ok(Source::Registry(image)) = Source::parse("example.com/plugin") else { panic!("it is an image") };
        let access = Access { docker_config: Some(login.into()), ..Access::default() };
        Key::new(&image, digest, &access.with_backoff(settings))
    }

    /// The seconds at which a pull that always fails is tried, when it is asked for every ten seconds for an hour.
    async fn tries(failure: Failure) -> Vec<u64> {
        let (backoff, start) = (Backoff::default(), Instant::now());
        let mut tries = Vec::new();
        for _ in 0..360 {
            let pull = async {
                tries.push(start.elapsed().as_secs());
                Err(failure.clone())
            };
            assert_eq!(backoff.run(key(None, "", ""), pull).await.unwrap_err().reason, failure.reason);
            tokio::time::advance(Duration::from_secs(10)).await;
        }
        tries
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_waits_minutes_a_rate_limit_as_long_as_it_asks_and_an_outage_not_at_all() {
        assert_eq!(tries(Reason::Unauthorized.because("")).await, [0, 120, 240, 480, 960, 1860, 2760]);
        let outage = Reason::RegistryUnreachable.because("");
        let limited = Failure { retry_after: Some(Duration::from_secs(1500)), ..outage.clone() };
        assert_eq!(tries(limited).await, [0, 1500, 3000]);
        assert_eq!(tries(outage).await.len(), 360);
    }

    #[tokio::test(start_paused = true)]
    async fn a_missing_image_is_looked_for_often_at_first_and_then_seldom() {
        let tries = tries(Reason::ImageNotFound.because("")).await;
        assert_eq!(tries[..5], [0, 10, 20, 30, 40]);
        assert!(tries.len() < 30, "{tries:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn an_edit_or_another_login_is_tried_at_once() {
        let backoff = Backoff::default();
        let succeed = || async { Ok(Digest::of(b"")) };
        let refuse = async { Err(Reason::Unauthorized.because("")) };
        backoff.run(key(None, "first", "stale"), refuse).await.unwrap_err();
        backoff.run(key(None, "edited", "stale"), succeed()).await.unwrap();
        backoff.run(key(None, "first", "rotated"), succeed()).await.unwrap();
        assert!(backoff.run(key(None, "first", "stale"), succeed()).await.unwrap_err().message.contains("in 2 min"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_tag_waits_with_its_refused_digest_and_is_still_looked_up_once_in_each_round() {
        let (backoff, digest) = (Backoff::default(), Digest::of(b""));
        let mut look_ups = 0;
        for _ in 0..360 {
            let refuse = async { Err(Reason::NotAPlugin.because("")) };
            backoff.run(key(Some(&digest), "", ""), refuse).await.unwrap_err();
            if backoff.run(key(None, "", ""), async { Ok(digest.clone()) }).await.is_ok() {
                look_ups += 1;
            }
            tokio::time::advance(Duration::from_secs(10)).await;
        }
        assert_eq!(look_ups, 6);
    }
}
