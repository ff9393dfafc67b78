//! From an empty folder to a running operator.

mod build;
mod cargo_component;
mod dev;
mod from_crd;
mod manual;
mod new;
mod operating;
mod randomness;
mod reference;
mod tutorial;
pub mod workshop;
