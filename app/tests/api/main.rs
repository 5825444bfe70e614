//! Tests of the whole server through its router. `support::TestApp` starts one in a line.

mod support;

mod functions;
mod recovery;
mod store;
mod turns;
