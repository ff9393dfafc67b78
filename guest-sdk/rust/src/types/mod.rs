//! Types for the fields of specs and statuses.

mod condition;
mod quantity;
mod time;

pub use condition::Condition;
pub use quantity::Quantity;
pub use time::Time;
