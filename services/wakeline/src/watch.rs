//! Wires `watch-kubernetes`.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use wakeline_cli::{Exit, Globals, Usage};
use wakeline_server::{duration_setting, telemetry, termination};
use wakeline_watcher::Namespace;

#[derive(clap::Args)]
pub struct WatchArgs {
    /// A namespace to watch, and the file with the token that its Jobs are reported with. That token
    /// decides the tenant and the hosts that they can wake. May be repeated
    #[arg(long, required = true, value_name = "NAME=TOKEN_FILE", value_parser = name_and_file)]
    namespace: Vec<(String, PathBuf)>,

    /// How long a pod's image or settings may keep it from starting before its Job fails. A Job that
    /// waits this long for any other reason checks in
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = duration_setting)]
    start_patience: Duration,
}

fn name_and_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, file)| !name.is_empty() && !file.is_empty());
    let (name, file) = parts.ok_or("write NAME=TOKEN_FILE, such as builds=/etc/tokens/builds")?;
    Ok((name.into(), file.into()))
}

pub async fn watch(args: WatchArgs, globals: &Globals) -> Exit {
    telemetry::logs_only()?;
    let nowhere = || Usage("the watcher needs the services' address; set WAKELINE_URL".into());
    let services = globals.remote().ok_or_else(nowhere)?.client("")?;
    let namespaces =
        args.namespace.into_iter().map(|(name, token_file)| Namespace { name, token_file });
    tokio::select! {
        watched = wakeline_watcher::watch(services, namespaces.collect(), args.start_patience) => watched?,
        () = termination()? => {}
    }
    Ok(ExitCode::SUCCESS)
}
