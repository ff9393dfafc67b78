//! What a plugin would do, found out without writing anything.

mod change;
mod forecast;
mod mask;
mod shadow;
mod survey;
mod trial;
mod view;

pub use change::FieldChange;
pub use forecast::{ChildForecast, Forecast, NOT_ALLOWED};
pub use mask::{MASK, Mask, is_secret};
pub use shadow::Shadow;
pub use survey::{children_by_parent, list_all};
pub use view::{ChildView, View};
