//! Compares this crate with the real `helm template`, and tests what that command cannot show.

mod charts;
mod cluster;
mod compare;
mod encodings;
mod folder;
mod language;
mod loading;
mod objects;
mod schemas;
mod subcharts;
mod support;
