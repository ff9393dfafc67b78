//! What the wider contract allows, and the walls that it keeps.

mod admit_others;
mod children;
mod imports;
mod kinds;
mod optional_kinds;
mod patches;
