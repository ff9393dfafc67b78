use crate::Function;
pub(crate) const GROUPS: &[&[Function]] = &[];
