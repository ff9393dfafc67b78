//! Relays a watch event by event, so that faults fall between events as they do on a real server.

use std::{collections::VecDeque, io, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::json;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{
    Fault,
    serve::{Body, cut, status},
    state::{Order, Shared},
};

/// Keeps a watch in the list of open ones.
pub struct Open {
    pub shared: Arc<Shared>,
    pub id: u64,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.shared.state.lock().watches.remove(&self.id);
    }
}

impl Open {
    /// The standing order, and how late events are to be; None for not at all.
    fn treatment(&self) -> (Order, Option<Duration>) {
        let state = self.shared.state.lock();
        let (request, order) = &state.watches[&self.id];
        match state.lag(request) {
            _ if *order == Order::Silence => (*order, None),
            Some(Fault::Delay(delay)) => (*order, Some(delay)),
            Some(_) => (*order, None),
            None => (*order, Some(Duration::ZERO)),
        }
    }
}

type Client = mpsc::UnboundedSender<io::Result<Frame<Bytes>>>;

pub fn relay(open: Open, upstream: reqwest::Response) -> Body {
    let (client, mut frames) = mpsc::unbounded_channel();
    tokio::spawn(pump(open, upstream, client));
    StreamBody::new(futures::stream::poll_fn(move |context| frames.poll_recv(context))).boxed_unsync()
}

enum Item {
    Event(Bytes),
    End,
    Broken,
}

async fn pump(open: Open, mut upstream: reqwest::Response, client: Client) {
    let mut changed = open.shared.changed.subscribe();
    let (mut partial, mut queue, mut reading) = (BytesMut::new(), VecDeque::<(Instant, Item)>::new(), true);
    loop {
        // The order is read after an event is queued and before it is sent, so nothing that happens after a fault
        // is staged slips through.
        let (order, delay) = open.treatment();
        match order {
            Order::Cut => return drop(client.send(Err(cut()))),
            Order::Expire => {
                let event = json!({"type": "ERROR", "object": status(410)});
                return drop(client.send(Ok(Frame::data(format!("{event}\n").into()))));
            }
            Order::Relay | Order::Silence => {}
        }
        let due = queue.front().zip(delay).map(|((arrived, _), delay)| *arrived + delay);
        if let Some((_, item)) = queue.pop_front_if(|_| due.is_some_and(|due| due <= Instant::now())) {
            match item {
                Item::Event(line) => drop(client.send(Ok(Frame::data(line)))),
                Item::End => return,
                Item::Broken => return drop(client.send(Err(cut()))),
            }
            continue;
        }
        tokio::select! {
            chunk = upstream.chunk(), if reading => match chunk {
                Ok(Some(chunk)) => {
                    partial.extend_from_slice(&chunk);
                    while let Some(end) = partial.iter().position(|&byte| byte == b'\n') {
                        queue.push_back((Instant::now(), Item::Event(partial.split_to(end + 1).freeze())));
                    }
                }
                last => {
                    reading = false;
                    queue.push_back((Instant::now(), if last.is_ok() { Item::End } else { Item::Broken }));
                }
            },
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            _ = changed.changed() => {}
            () = client.closed() => return,
        }
    }
}
