//! A conversation's pause, budget and successor.

pub mod find;
pub mod gate;
pub mod steer;
mod succession;
