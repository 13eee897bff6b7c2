//! Tenants on one deployment: their tokens, their quotas, and the TLS that carries their calls.

mod audit;
mod calls;
mod commands;
mod identities;
mod isolation;
mod operators;
mod quotas;
mod revoking;
mod rotation;
pub mod scene;
mod scopes;
mod tls;
mod tokens;
mod wire;
