//! One plugin cannot take the host, or the API server, from the others.

mod health;
mod memory;
mod requests;
