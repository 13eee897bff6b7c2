//! A job, from its creation to its end and any news of it.

pub mod create;
pub mod finish;
pub mod list;
pub mod locked;
pub mod logs;
pub mod names;
pub mod news;
mod publish;
pub mod read;
pub mod record;
pub mod stop;
