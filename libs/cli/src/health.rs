//! `wakeline health`.

use std::process::ExitCode;

use wakeline_client::{Grade, Health, RuntimeId};

use crate::{
    Exit, Globals,
    output::{fields, print, span, state},
    session,
};

#[derive(clap::Args)]
pub struct HealthArgs {
    /// Count only this runtime. One that is unknown is busy
    #[arg(long, value_name = "ID")]
    runtime: Option<RuntimeId>,

    /// Exit with 1 if it is busy, as it does when it cannot ask
    #[arg(long)]
    check: bool,
}

pub async fn health(args: HealthArgs, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let health = client.health(args.runtime.as_ref()).await?;
    print(globals, serde_json::to_value(health)?, describe(&health))?;
    if args.runtime.is_none() {
        session::note_what_is_left_out(&client, globals).await;
    }
    Ok(if args.check && health.busy { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn describe(health: &Health) -> String {
    let reporting = match health.active_work_reporting {
        _ if *health == Health::UNKNOWN => "none: that runtime has never connected".into(),
        Grade::Full if health.sessions == 0 => "full".into(),
        Grade::Full => format!("full, at most {} old", span(health.active_work_staleness)),
        Grade::Partial => "partial: some session may have work that is not reported".into(),
        Grade::None => "none: no session's runtime reports its work".into(),
    };
    let runtimes = match health.silent_runtimes {
        0 => health.runtimes.to_string(),
        silent => format!("{}, of which {silent} silent", health.runtimes),
    };
    fields([
        ("State", state(if health.busy { "busy" } else { "idle" })),
        ("Running turns", health.active_prompts.to_string()),
        ("Other work", if health.active_work { "yes" } else { "no" }.into()),
        ("Reporting", reporting),
        ("Sessions", health.sessions.to_string()),
        ("Runtimes", runtimes),
    ])
}
