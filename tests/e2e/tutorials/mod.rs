//! The tutorials, followed block by block in real terminals. A page that goes stale fails here.

mod claude;
mod host;
mod operator;
mod page;
mod shell;
