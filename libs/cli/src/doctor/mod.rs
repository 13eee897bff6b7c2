//! `wakeline doctor`. It starts no stack, and changes nothing.

mod wakes;

use std::{env, fs, os::unix::fs::PermissionsExt, process::ExitCode, time::Duration};

use serde_json::json;
use wakeline_adapters::{Finding, diagnose_only};
use wakeline_client::{Client, Code, ContinuationFilter, Error, JobFilter, PageRequest};
use wakeline_local::{
    Disk, Home, Stack,
    postgres::{Cluster, Search},
};

use crate::{
    Exit, Globals,
    connect::{caller_env, leave_sandbox},
    output::{columns, print, state},
    setup::Profile,
};

pub async fn doctor(globals: &Globals) -> Exit {
    leave_sandbox()?;
    let home = globals.home()?;
    let settings = globals.stack_settings();
    let stack = wakeline_local::status(&home);

    let mut findings = Vec::new();
    if settings.has_private_postgres() {
        findings.push(postgres(&home));
    }
    findings.extend(token(&home));
    findings.extend(disk(&home));
    findings.push(processes(stack.as_ref(), &home).await);
    if stack.is_some() || settings.remote.is_some() {
        let is_shared = stack.as_ref().is_none_or(|stack| stack.socket_url.is_none());
        let client = globals.running_client().map(|it| it.with_timeout(Duration::from_secs(5)));
        findings.extend(services(&client).await);
        if let Ok(client) = &client {
            let own = is_shared.then(|| wakes::Own::of(&home, globals)).transpose()?;
            findings.extend(wakes::check(client, own.as_ref()).await);
        }
    }
    findings.extend(wakeline_adapters::diagnose(&caller_env(), &env::current_dir()?).await);
    findings.extend(other_profiles(&home).await?);

    let mut rows = Vec::new();
    for Finding { subject, healthy, detail, remedy } in &findings {
        let verdict = state(match (healthy, remedy) {
            (true, None) => "ok",
            (true, Some(_)) => "note",
            (false, _) => "problem",
        });
        rows.push([verdict, subject.to_string(), detail.clone()]);
        let remedy = remedy.iter().flat_map(|remedy| remedy.lines());
        rows.extend(remedy.map(|line| [String::new(), String::new(), line.to_owned()]));
    }
    print(globals, json!(findings), columns(&rows))?;
    Ok(if findings.iter().all(|found| found.healthy) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn fine(subject: &'static str, detail: impl Into<String>) -> Finding {
    Finding { subject, healthy: true, detail: detail.into(), remedy: None }
}

fn problem(subject: &'static str, detail: impl ToString, remedy: impl Into<String>) -> Finding {
    Finding { subject, healthy: false, detail: detail.to_string(), remedy: Some(remedy.into()) }
}

/// The profiles that were set up, and that this shell's variables do not name.
async fn other_profiles(home: &Home) -> anyhow::Result<Vec<Finding>> {
    let (mut findings, cwd) = (Vec::new(), env::current_dir()?);
    for profile in Profile::remembered(home)? {
        if profile != Profile::of_this_shell(&profile.agent)? {
            let with = profile.assignment()?;
            let found = diagnose_only(&profile.agent, &profile.variables()?, &cwd).await?;
            findings.extend(found.into_iter().map(|it| Finding {
                detail: format!("with {with}: {}", it.detail),
                remedy: it.remedy.map(|remedy| format!("after `export {with}`: {remedy}")),
                ..it
            }));
        }
    }
    Ok(findings)
}

fn postgres(home: &Home) -> Finding {
    let (dir, search) = (home.postgres_dir(), Search::from_env());
    match Cluster::binaries_for(&dir, &search) {
        Ok(found) => Finding {
            remedy: Cluster::destination(&dir, &found, &search).map(|newer| {
                format!(
                    "`wakeline down` and then `wakeline up` move the database to version {newer}. If they have tried, {} says why they could not.",
                    home.log_file("keeper").display()
                )
            }),
            ..fine("postgres", format!("version {} in {}", found.major, found.dir.display()))
        },
        Err(wakeline_local::Error::NoPostgres { problem: detail, install }) => {
            problem("postgres", detail, format!("Install it: {install}"))
        }
        Err(error @ wakeline_local::Error::PostgresGone { .. }) => problem(
            "postgres",
            "the version that made this home's database is gone",
            error.to_string(),
        ),
        Err(error) => problem("postgres", error, "Or set WAKELINE_DATABASE_URL."),
    }
}

fn token(home: &Home) -> Option<Finding> {
    let path = home.token_file();
    let is_private = fs::metadata(&path).ok()?.permissions().mode() & 0o077 == 0;
    let path = path.display();
    Some(match is_private {
        true => fine("token", format!("{path}, which only you can read")),
        false => problem("token", format!("others can read {path}"), format!("chmod 600 {path}")),
    })
}

fn disk(home: &Home) -> Option<Finding> {
    let Disk { used, budget, free, needed, .. } = Disk::of(home).ok()?;
    let detail = format!("{free} free; the home takes {used} of its budget of {budget}");
    Some(if free < needed {
        let remedy = format!("Free some space. Below {needed}, jobs' logs are not kept whole.");
        problem("disk", format!("only {detail}"), remedy)
    } else {
        fine("disk", detail)
    })
}

async fn processes(stack: Option<&Stack>, home: &Home) -> Finding {
    match stack {
        None if !home.adapters().unwrap_or_default().is_empty() || home.jobs_dir().exists() => {
            let detail = "not running, so no job is reported and no wake comes";
            Finding { healthy: true, ..problem("stack", detail, "Run `wakeline up`.") }
        }
        None => fine("stack", "not running; `wakeline run` starts it"),
        Some(stack) if stack.is_locked_out().await => problem(
            "stack",
            "its token is refused, so no job's result is reported",
            "Run `wakeline up` with a new WAKELINE_TOKEN.",
        ),
        Some(stack) if stack.missing.is_empty() => {
            fine("stack", format!("version {}, for {}", stack.version, stack.grpc_url))
        }
        Some(stack) => problem(
            "stack",
            format!("not running: {}", stack.missing.join(", ")),
            format!("Run `wakeline up`. The logs are in {}.", home.logs_dir().display()),
        ),
    }
}

async fn services(client: &anyhow::Result<Client>) -> Vec<Finding> {
    const REMEDY: &str = "Run `wakeline up`, or check WAKELINE_URL and WAKELINE_TOKEN.";
    let client = match client {
        Ok(client) => client,
        Err(error) => return vec![problem("services", error, REMEDY)],
    };
    let one = || PageRequest::first(1);
    let judge = |service, answer: Result<(), Error>| match answer {
        Ok(()) => fine(service, "answers"),
        Err(error) if error.code() == Some(Code::PermissionDenied) => {
            fine(service, "answers; your token has no scope for it")
        }
        Err(error) => problem(service, error, REMEDY),
    };
    let jobs = judge("job-events", client.jobs(JobFilter::default(), one()).await.map(drop));
    let dispatcher = client.continuations(ContinuationFilter::default(), one()).await;
    let sessions = judge("session-health", client.health(None).await.map(drop));
    vec![jobs, judge("dispatcher", dispatcher.map(drop)), sessions]
}
