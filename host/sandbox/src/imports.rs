//! The host's side of the contract's `context` and `cluster`.

use pintle_model::call::{Call, Event, Fault, ReadError};
use rand::{Rng, SeedableRng, rngs::ChaCha20Rng};
use wasmtime::Result;

use crate::{
    contract::{cluster, context, types},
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
        match answer {
            Ok(found) => {
                self.read_bytes += bytes(&found);
                if self.read_bytes > self.limits.read_bytes {
                    let detail = format!("its reads returned more than {}", size(self.limits.read_bytes));
                    return Err(Limit::ReadBytes.exceeded(detail).into());
                }
                Ok(Ok(found))
            }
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
