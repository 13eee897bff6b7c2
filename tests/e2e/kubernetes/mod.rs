//! The watcher and workload identity, against a real API server and Job controller.

mod control_plane;
mod identity;
mod jobs;
mod node;
mod scene;
