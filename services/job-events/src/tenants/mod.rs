//! Who may call, and how much each may have open.

pub mod quotas;
pub mod roll;
pub mod tokens;
