//! Runs `decide` in a simulated cluster: three replicas in two shards, up to three registrations, and some parents.

mod cases;
mod images;
mod jobs;
mod kinds;
mod orders;
mod replica;
mod things;
mod world;
