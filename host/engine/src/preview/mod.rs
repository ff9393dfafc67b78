//! What a pass did or would do, as a person reads it.

mod change;
mod forecast;
mod status;
mod view;

pub use change::{FieldChange, changes};
pub use forecast::{ChildForecast, Forecast, NOT_ALLOWED};
pub use status::status_changes;
pub use view::{ChildView, View};
