//! The sandbox on real components: the `rogue` fixture, and hand-written modules for shapes that no compiler makes.

mod attachments;
mod contract;
mod fairness;
mod http;
mod limits;
mod loading;
mod memory;
mod shapes;
mod support;
mod wasi;
