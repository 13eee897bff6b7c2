//! What is in `deploy/`, under the real tools that would read it. There is no container engine, so
//! the pods run in namespaces of the test's own, with this build in place of the image.

mod admission;
mod agents;
mod api_server;
pub mod chart;
mod cluster;
mod compose;
mod container;
mod database;
mod example;
mod files;
mod gateway;
mod image;
mod installing;
mod manual;
mod monitoring;
mod network;
mod policies;
mod rotation;
mod values;

use crate::acp::editor;
