//! The host's side of the contract's imports.

use pintle_model::{
    call::{Call, Event, Fault, ReadError, ServerVersion, User},
    credentials::{ClientIdentity, Tls, TokenRequest},
};
use rand::{Rng, SeedableRng, rngs::ChaCha20Rng};
use wasmtime::Result;

use crate::{
    contract::{attachments, cluster, context, credentials, discovery, review, types},
    limits::{Limit, RANDOM_BYTES, size},
    state::{CallKind, State},
};

impl State {
    fn current_call(&self, import: &str) -> Result<&Call, Fault> {
        self.call().ok_or_else(|| Fault::Trap(format!("it called `{import}`, and `describe` may call no import")))
    }

    fn begin_read(&mut self, import: &str) -> Result<&Call, Fault> {
        self.reads += 1;
        if self.reads > self.limits.reads {
            return Err(Limit::Reads.exceeded(format!("it made more than {} reads", self.limits.reads)));
        }
        self.current_call(import)
    }

    fn end_read<T>(
        &mut self,
        answer: Result<T, ReadError>,
        bytes: impl FnOnce(&T) -> usize,
    ) -> Result<Result<T, types::Problem>> {
        self.read_bytes += answer.as_ref().map_or(0, bytes);
        if self.read_bytes > self.limits.read_bytes || answer.as_ref().is_err_and(|it| *it == ReadError::too_large()) {
            let detail = format!("its reads returned more than {}", size(self.limits.read_bytes));
            return Err(Limit::ReadBytes.exceeded(detail).into());
        }
        match answer {
            Ok(found) => Ok(Ok(found)),
            Err(ReadError::Refused(problem)) => Ok(Err(problem.into())),
            Err(ReadError::Unavailable(cause)) => Err(Fault::Unavailable(cause).into()),
        }
    }
}

/// The next `count` bytes of a stream.
pub fn take_random_bytes(random: &mut ChaCha20Rng, count: u64) -> Result<Vec<u8>> {
    if count > RANDOM_BYTES as u64 {
        let detail = format!("it asked for more than {} of random bytes at once", size(RANDOM_BYTES));
        return Err(Limit::Random.exceeded(detail).into());
    }
    let mut bytes = vec![0; count as usize];
    random.fill_bytes(&mut bytes);
    Ok(bytes)
}

impl types::Host for State {}

impl context::Host for State {
    fn now_ms(&mut self) -> Result<u64> {
        Ok(self.current_call("now-ms")?.circumstances.now_ms)
    }

    fn dry_run(&mut self) -> Result<bool> {
        Ok(self.current_call("dry-run")?.circumstances.dry_run)
    }

    fn config(&mut self) -> Result<Option<String>> {
        Ok(self.current_call("config")?.circumstances.config.as_deref().map(str::to_owned))
    }

    fn secret(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.current_call("secret")?.imports.secret(&key))
    }

    fn random_bytes(&mut self, count: u32) -> Result<Vec<u8>> {
        let seed = self.current_call("random-bytes")?.circumstances.seed;
        take_random_bytes(self.random.get_or_insert_with(|| Box::new(ChaCha20Rng::from_seed(seed))), count.into())
    }

    fn write_failures(&mut self) -> Result<Vec<(types::ObjectId, types::Problem)>> {
        let failures = &self.current_call("write-failures")?.circumstances.write_failures;
        Ok(failures.iter().cloned().map(|(id, problem)| (id.into(), problem.into())).collect())
    }

    fn log(&mut self, level: context::Level, message: String) -> Result<()> {
        if self.call().is_none() && level == context::Level::Error {
            // The SDKs log a panic. Its message helps the author more than "`describe` may call no import" would.
            return Err(Fault::Trap(format!("{message:.2000}")).into());
        }
        self.current_call("log")?;
        Ok(self.journal.lock().log(level.into(), message)?)
    }

    fn emit_event(&mut self, r#type: context::EventType, reason: String, message: String) -> Result<()> {
        self.current_call("emit-event")?;
        Ok(self.journal.lock().event(Event { r#type: r#type.into(), reason, message })?)
    }

    fn set_gauge(&mut self, name: String, value: f64) -> Result<()> {
        self.current_call("set-gauge")?;
        let declared = match &self.kind {
            CallKind::Serve(_, manifest) => manifest.gauges.iter().any(|gauge| gauge.name == name),
            CallKind::Describe => false,
        };
        if !declared {
            let name = format!("{name:.100}");
            return Err(Fault::Trap(format!("it set the gauge {name:?}, which its manifest must declare")).into());
        }
        self.journal.lock().gauge(name, value);
        Ok(())
    }
}

impl cluster::Host for State {
    async fn get(&mut self, id: types::ObjectId) -> Result<Result<Option<String>, types::Problem>> {
        let answer = self.begin_read("get")?.imports.get(id.into()).await;
        self.end_read(answer, |found| found.as_ref().map_or(0, String::len))
    }

    async fn list(&mut self, query: cluster::Query) -> Result<Result<Vec<String>, types::Problem>> {
        let answer = self.begin_read("list")?.imports.list(query.into()).await;
        self.end_read(answer, |found| found.iter().map(String::len).sum())
    }
}

impl discovery::Host for State {
    async fn is_served(&mut self, api_version: String, kind: String) -> Result<Result<bool, types::Problem>> {
        let asked = api_version.len() + kind.len();
        let answer = self.begin_read("is-served")?.imports.is_served(api_version, kind).await;
        self.end_read(answer, |_| asked)
    }

    async fn version(&mut self) -> Result<discovery::ServerVersion> {
        let answer = self.begin_read("version")?.imports.version().await;
        let ServerVersion { major, minor, git_version } = answer.map_err(Fault::Unavailable)?;
        Ok(discovery::ServerVersion { major, minor, git_version })
    }
}

impl credentials::Host for State {
    async fn set_tls(
        &mut self,
        authority: Option<String>,
        identity: Option<credentials::ClientIdentity>,
    ) -> Result<Result<(), types::Problem>> {
        let identity = identity.map(|identity| ClientIdentity { certificate: identity.certificate, key: identity.key });
        let tls = Tls { authority, identity };
        // This counts as a read, since the host keeps each key until the call has ended, to redact it.
        let verdict = self.begin_read("set-tls")?.imports.set_tls(&tls);
        if verdict.is_ok() {
            self.use_tls(tls);
        }
        Ok(verdict.map_err(Into::into))
    }

    async fn token(
        &mut self,
        namespace: Option<String>,
        service_account: String,
        audiences: Vec<String>,
    ) -> Result<Result<String, types::Problem>> {
        let request = TokenRequest { namespace, service_account, audiences };
        let answer = self.begin_read("token")?.imports.token(request).await;
        self.end_read(answer, String::len)
    }
}

impl review::Host for State {
    fn requester(&mut self) -> Result<Option<review::User>> {
        let requester = self.current_call("requester")?.circumstances.requester.clone();
        Ok(requester.map(|User { name, uid, groups }| review::User { name, uid, groups }))
    }
}

impl attachments::Host for State {
    fn read(&mut self, name: String) -> Result<Option<Vec<u8>>> {
        let Some(attachments) = &self.attachments else { return Ok(None) };
        Ok(attachments.read(&name).map_err(|error| Fault::Unavailable(format!("the plugin's cached file: {error}")))?)
    }
}
