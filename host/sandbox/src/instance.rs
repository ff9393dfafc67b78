//! One call, from the wait for room to the end of its instance.

use std::{future::poll_fn, pin::pin, sync::Arc, time::Duration};

use pintle_budget::{Reservation, Shortage};
use pintle_model::call::{Called, Fault};
use wasmtime::{
    Store, UpdateDeadline,
    component::{ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Lower},
};

use crate::{
    attachments::Attachments,
    footprint::{Footprint, Weigh},
    limits::{LARGE_INSTANCE, Limit, MIB, out_of_memory},
    processors::end_poll,
    replies,
    schedule::{Share, Slot},
    state::{CallKind, State},
    ticker::Ticker,
};

/// An allowance for what an instance takes besides its memories: its stack, tables and log.
const OVERHEAD: usize = MIB;
/// What a call read may stay until its pass ends, once for a recording and once for the redactor.
const COPIES_OF_READS: usize = 2;

/// Makes an instance, calls one function and discards the instance. The clock starts once there is a slot and memory.
pub async fn call<Arguments, Reply>(
    linked: &InstancePre<State>,
    attachments: Option<Arc<Attachments>>,
    share: &Share,
    kind: CallKind,
    export: ComponentExportIndex,
    arguments: Arguments,
) -> Called<Reply>
where
    Arguments: ComponentNamedList + Lower + 'static,
    Reply: Lift + Weigh + 'static,
{
    // Waiting for memory while holding some could leave two tasks waiting for each other.
    replies::release();
    let slot = share.slot().await;
    let memory = share.memory.reserve().await;
    let mut store = State::store(linked.engine(), kind, memory.clone());
    store.data_mut().attachments = attachments;
    let timeout = store.data().limits.timeout;
    let instance = Instance { store, _slot: slot, linked: linked.clone(), ticker: share.ticker.clone() };
    let is_large = || memory.used() > LARGE_INSTANCE;
    let Ended { mut called, footprint, read_bytes } = share.cpu.run(instance.run(export, arguments), is_large).await;

    let kept = footprint.total() + COPIES_OF_READS * read_bytes;
    if called.result.is_ok() {
        // A reply beyond its plugin's share can be overtaken for as long as the other plugins stay busy.
        match tokio::time::timeout(timeout, keep(&memory, kept, footprint.text())).await {
            Ok(Ok(())) => replies::hold(memory, &footprint, &share.cpu).await,
            Ok(Err(shortage)) => called.result = Err(out_of_memory(shortage)),
            Err(_) => called.result = Err(waited_in_vain(timeout)),
        }
    }
    called
}

fn waited_in_vain(timeout: Duration) -> Fault {
    out_of_memory(format!(
        "after {timeout:?} it was still waiting for room in the host's memory budget; raise --memory-budget"
    ))
}

/// Trades the instance's memory for that which the reply will take.
async fn keep(memory: &Reservation, bytes: usize, text: usize) -> Result<(), Shortage> {
    // A reply that repeats one string is larger than its instance. It has been copied by now, so it cannot wait.
    if let Some(beyond) = text.checked_sub(memory.used()) {
        memory.owe(beyond);
        if memory.is_waiting() {
            return Err(Shortage::OverShare);
        }
    }
    memory.settle_at(bytes).await
}

struct Instance {
    /// It comes before the slot, so that it is dropped first.
    store: Store<State>,
    _slot: Slot,
    linked: InstancePre<State>,
    ticker: Arc<Ticker>,
}

struct Ended<Reply> {
    called: Called<Reply>,
    footprint: Footprint,
    read_bytes: usize,
}

impl Instance {
    async fn run<Arguments, Reply>(mut self, export: ComponentExportIndex, arguments: Arguments) -> Ended<Reply>
    where
        Arguments: ComponentNamedList + Lower + 'static,
        Reply: Lift + Weigh + 'static,
    {
        let mut footprint = Footprint::default();
        let outcome = self.call_within_limits::<Arguments, Reply>(export, arguments).await.and_then(|reply| {
            reply.weigh(&mut footprint);
            footprint.check()?;
            Ok(reply)
        });
        let state = self.store.data();
        Ended { called: state.finish(outcome), footprint, read_bytes: state.read_bytes }
    }

    async fn call_within_limits<Arguments, Reply>(
        &mut self,
        export: ComponentExportIndex,
        arguments: Arguments,
    ) -> wasmtime::Result<Reply>
    where
        Arguments: ComponentNamedList + Lower + 'static,
        Reply: Lift + 'static,
    {
        let Self { store, linked, ticker, .. } = self;
        let (timeout, memory) = (store.data().limits.timeout, store.data().memory.clone());
        suspend_at_every_tick(store);
        let mut call = pin!(async {
            memory.charge(OVERHEAD).await;
            let instance = linked.instantiate_async(&mut *store).await?;
            let function = instance.get_typed_func::<Arguments, (Reply,)>(&mut *store, export)?;
            Ok(function.call_async(&mut *store, arguments).await?.0)
        });
        let call = poll_fn(|context| ticker.during(|| call.as_mut().poll(context)));
        // Dropping the future also ends a guest that is asleep in an import, which no epoch would reach.
        let fault: Fault = match tokio::time::timeout(timeout, memory.during(call)).await {
            Ok(Ok(outcome)) => return outcome,
            Ok(Err(shortage)) => out_of_memory(shortage),
            Err(_) if memory.is_waiting() => waited_in_vain(timeout),
            Err(_) => Limit::Timeout.exceeded(format!("it did not return within {timeout:?}")),
        };
        Err(fault.into())
    }
}

fn suspend_at_every_tick(store: &mut Store<State>) {
    // The first deadline is two ticks away, because the next tick may come at once. A short call that yielded to it
    // would hold its slot, and keep that slot's pages resident, for as long as the runtime has other work.
    store.set_epoch_deadline(2);
    store.epoch_deadline_callback(|store| {
        let memory = store.data().memory.clone();
        let pause = async move {
            end_poll().await;
            // Some imports cannot wait for the memory that they take.
            memory.granted().await;
        };
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(pause)))
    });
}
