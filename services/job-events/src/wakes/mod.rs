//! What job-events does to continuations, apart from making them pending at their job's end.

pub mod cancel;
pub mod defer;
pub mod register;
