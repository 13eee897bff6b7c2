//! Reports Kubernetes Jobs to Wakeline, through its public API.
//!
//! It keeps nothing of its own. A Job's uid is its job's id, a finalizer keeps the Job until its end
//! has been reported, and an annotation says what has been done. Every step is safe to repeat, so any
//! number of replicas may run, and any may die at any moment.

mod asks;
mod cluster;
mod ending;
mod follower;
mod logs;
mod mark;
mod namespace;
mod pods;
mod seen;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::select_all;
use wakeline_client::Client;

pub struct Namespace {
    pub name: String,
    /// Its token decides the tenant and the hosts that the namespace's Jobs can wake.
    pub token_file: PathBuf,
}

/// Goes on for ever, in the cluster that `KUBECONFIG` or the pod's service account leads to. `services`
/// needs no token of its own.
pub async fn watch(
    services: Client,
    namespaces: Vec<Namespace>,
    start_patience: Duration,
) -> Result<()> {
    ensure!(!namespaces.is_empty(), "there is no namespace to watch");
    let kubernetes =
        kube::Client::try_default().await.context("cannot find a Kubernetes cluster")?;
    let watches = namespaces.into_iter().map(|namespace| {
        Box::pin(namespace::watch(kubernetes.clone(), services.clone(), namespace, start_patience))
    });
    select_all(watches).await.0
}
