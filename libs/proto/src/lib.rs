//! The generated types of `wakeline.v1`, and their conversions to and from the domain's. Also what
//! both ends of a connection must do alike: TLS, and trace context.

#[macro_use]
mod field;

mod agent;
mod continuation;
mod conversation;
mod evidence;
mod host;
mod job;
mod job_event;
mod list;
mod runtime;
mod session;
mod tenant;
mod tls;
pub mod trace;

pub use field::{
    BadField, Field, check_count, check_size, duration, from_duration, if_set, items, optional,
    parse, parse_all, required, required_duration,
};
pub use tls::{TlsFiles, UnusableTls};

#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("wakeline.v1");
}

/// The encoded `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The domain of every `google.rpc.ErrorInfo` that the services send.
pub const ERROR_DOMAIN: &str = "wakeline";

/// The lines of a file that holds a token or a URL, however it was saved, less blanks and comments.
pub fn settings_in(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The metadata that names the tenant which a call is meant for. It is binary, since a name may be any text.
pub const TENANT_METADATA: &str = "wakeline-tenant-bin";
