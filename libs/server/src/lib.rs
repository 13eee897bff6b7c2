//! What every service shares: settings, authentication, errors, telemetry, health and shutdown.

mod accept;
mod access;
mod background;
mod dead_entries;
mod due;
mod error;
mod health;
mod nudges;
mod peers;
mod ports;
mod reflection;
mod serve;
mod settings;
mod shutdown;
pub mod telemetry;
mod tls;

pub use access::{Caller, Credential, DeploymentToken, Secret, Tokens};
pub use background::{Background, Role};
pub use dead_entries::DeadEntries;
pub use due::DueFeed;
pub use error::{ApiError, OrStatus};
pub use nudges::{Nudges, Subscription};
pub use peers::{Peer, Peers};
pub use ports::Ports;
pub use serve::{Context, Service, serve, serve_page};
pub use settings::{Listen, Listening, Settings, Timings, duration_setting, given_as_flags};
pub use shutdown::termination;

/// The responses of a streaming call.
pub type Responses<T> = futures::stream::BoxStream<'static, Result<T, tonic::Status>>;
