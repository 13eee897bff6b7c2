//! The commands that a person types: finding jobs by name, watching them, and following advice.

mod advice;
mod help;
mod names;
mod ps;

/// A script that runs until it is stopped, or its home has gone.
const ENDLESS: &str = "while [ -d \"$HOME\" ]; do sleep 0.05; done";
