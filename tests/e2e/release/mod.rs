//! What a release owes its users: their stored data, and a manual that is true.

mod manual;
mod moving;
pub mod pages;
mod stored;
