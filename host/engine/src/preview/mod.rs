//! What a pass did or would do, as a person reads it.

mod change;
mod forecast;
mod patch;
mod status;
mod view;

pub use change::{FieldChange, changes};
pub use forecast::{ChildForecast, Forecast, NOT_ALLOWED};
pub use patch::PatchForecast;
pub use status::status_changes;
pub use view::{ChildView, PatchView, View};
