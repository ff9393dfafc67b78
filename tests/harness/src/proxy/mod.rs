//! A loopback proxy in front of the API server, which records requests and stages faults.
//!
//! It speaks plain HTTP to its client and passes credentials and impersonation on as they are.

mod request;
mod serve;
mod state;
mod watch;

use std::{sync::Arc, time::Duration};

use pintle_devtools::localstack::{Api, runtime};
pub use request::Request;
use state::{Action, Order, Shared, Trigger};
use tokio::task::JoinHandle;

use crate::eventually;

/// What happens to the requests that [`Proxy::inject`] matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this status and does not forward. A 429 says to retry after a second.
    Status(u16),
    /// Closes the connection and does not forward. It ends open watches too.
    Cut,
    /// Forwards, then closes the connection in place of the answer.
    LoseAnswer,
    /// Forwards late. On a watch, open ones too, it is each event that comes late.
    Delay(Duration),
    /// Forwards only once the fault is lifted. On a watch, open ones too, the events pile up until then.
    Stall,
}

pub struct Proxy {
    url: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

impl Proxy {
    pub fn start(api: &Api) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        listener.set_nonblocking(true).expect("a socket can be made non-blocking");
        let url = format!("http://{}", listener.local_addr().expect("it is bound"));
        let shared = Arc::new(Shared::new(api.clone()));
        Self { url, server: runtime().spawn(serve::accept(listener, shared.clone())), shared }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every request since the last [`Proxy::clear`], in order of arrival, whether or not it was forwarded.
    pub fn requests(&self) -> Vec<Request> {
        self.matching(|_| true)
    }

    /// Those of them that are [writes](Request::is_write), Events and PluginStatus included.
    pub fn writes(&self) -> Vec<Request> {
        self.matching(Request::is_write)
    }

    pub fn matching(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.shared.state.lock().log.values().filter(|request| matches(request)).cloned().collect()
    }

    pub fn clear(&self) {
        self.shared.state.lock().log.clear();
    }

    /// Waits for a matching request, which may have come already.
    #[track_caller]
    pub fn wait_request(&self, claim: &str, matches: impl Fn(&Request) -> bool) -> Request {
        eventually(claim, || self.matching(&matches).into_iter().next().ok_or("no such request came"))
    }

    /// The watches that are open now.
    pub fn watches(&self) -> Vec<Request> {
        self.shared.state.lock().watches.values().map(|(request, _)| request.clone()).collect()
    }

    /// Stages a fault until the result is dropped. Of several that match a request, the oldest applies.
    pub fn inject(&self, fault: Fault, matches: impl Fn(&Request) -> bool + Send + 'static) -> Injected {
        let injected = self.add(Action::Fault(fault), matches);
        if fault == Fault::Cut {
            self.shared.change(|state| state.cut_watches_of(injected.id));
        }
        injected
    }

    /// Holds back the next matching request, so that the test can act just before it lands.
    pub fn hold(&self, matches: impl Fn(&Request) -> bool + Send + 'static) -> Held {
        Held(self.add(Action::Hold, matches))
    }

    /// Ends the matching watches that are open now. New ones work.
    pub fn cut_watches(&self, matches: impl Fn(&Request) -> bool) {
        self.shared.change(|state| state.order(Order::Cut, matches));
    }

    /// The matching watches that are open now stay open, and never say anything again. New ones work.
    pub fn silence_watches(&self, matches: impl Fn(&Request) -> bool) {
        self.shared.change(|state| state.order(Order::Silence, matches));
    }

    /// Every matching watch, open now or resumed later, gets 410 Gone until its client lists again.
    pub fn expire_watches(&self, matches: impl Fn(&Request) -> bool) {
        self.shared.change(|state| state.expire(matches));
    }

    pub(crate) fn arm(
        &self,
        count: usize,
        matches: impl Fn(&Request) -> bool + Send + 'static,
        fire: impl FnOnce() + Send + 'static,
    ) {
        assert!(count > 0, "writes are counted from 1");
        let trigger = Trigger { left: count, matches: Box::new(matches), fire: Some(Box::new(fire)) };
        self.shared.state.lock().trigger = Some(trigger);
    }

    pub(crate) fn disarm(&self) {
        self.shared.state.lock().trigger = None;
    }

    fn add(&self, action: Action, matches: impl Fn(&Request) -> bool + Send + 'static) -> Injected {
        let id = self.shared.change(|state| state.add_rule(action, Box::new(matches)));
        Injected { shared: self.shared.clone(), id }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// A fault in force. Dropping it lifts the fault.
#[must_use = "dropping it lifts the fault"]
pub struct Injected {
    shared: Arc<Shared>,
    id: u64,
}

impl Injected {
    /// The new requests that it has met so far.
    pub fn hits(&self) -> Vec<Request> {
        self.shared.state.lock().rules[&self.id].hits.clone()
    }

    /// Waits until it has met so many.
    #[track_caller]
    pub fn wait_hits(&self, count: usize) -> Vec<Request> {
        eventually(&format!("{count} requests meet the fault"), || match self.hits() {
            hits if hits.len() >= count => Ok(hits),
            hits => Err(format!("so far: {hits:#?}")),
        })
    }
}

impl Drop for Injected {
    fn drop(&mut self) {
        self.shared.change(|state| state.rules.remove(&self.id));
    }
}

/// A trap for one request. Dropping it lets the request go on.
#[must_use = "dropping it releases the request"]
pub struct Held(Injected);

impl Held {
    /// Waits until the request has come and is held.
    #[track_caller]
    pub fn wait(&self) -> Request {
        self.0.wait_hits(1).remove(0)
    }

    /// Lets it go on, and returns the API server's status for it.
    #[track_caller]
    pub fn release(self) -> u16 {
        let (received, shared) = (self.wait().received, self.0.shared.clone());
        drop(self);
        eventually("the held request is answered", || {
            let state = shared.state.lock();
            state.log.values().find(|request| request.received == received).and_then(|held| held.status).ok_or("")
        })
    }
}
