//! What the wider contract allows, and the walls that it keeps.

mod children;
mod kinds;
mod imports;
mod patches;
mod admit_others;
mod optional_kinds;
