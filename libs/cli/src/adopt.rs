//! Making jobs of an agent's own shell commands, and following them.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use wakeline_adapters::{Adoption, Enlisted, Follower};
use wakeline_client::{Conversation, JobId, NewJob, limits};
use wakeline_evidence::{Secrets, line};

use crate::{Globals, wake};

/// What a follower reads on its standard input. The variables hold secrets.
type Orders = (Follower, Vec<(OsString, OsString)>);

/// `session` is under its host's short name.
pub async fn all(adoptions: Vec<Adoption>, session: Conversation, globals: &Globals) -> Result<()> {
    let session = wake::under_a_bridge(Some(session.clone())).unwrap_or(session);
    let Enlisted { conversation, obstacle } =
        wake::enlist(&session, &env::current_dir()?, globals).await?;
    let (client, home) = (globals.stack().await?.client()?, globals.home()?);
    for Adoption { key, command, folder, mut variables, follower } in adoptions {
        variables.extend(env::vars_os().chain(home.secrets()));
        let secrets = Secrets::from_env(variables.clone());
        let job = NewJob {
            command: line(&command, limits::LINE_BYTES, &secrets),
            folder: line(&folder.to_string_lossy(), limits::LINE_BYTES, &secrets),
            // The command is spelt in one way while it runs, and in another once it has ended.
            fingerprint: b"adopted".into(),
            lease: Some(Follower::LEASE),
            ..NewJob::new(key.parse()?).wake(conversation.clone())
        };
        let job = client.create_job(job).await?.job;
        // Also for a job that an earlier turn made, whose follower may have died.
        if !job.state.is_final() {
            let mut process = Command::new(wakeline_runner::this_program()?);
            process.args(["internal", "follow", &job.id.to_string(), &conversation.to_string()]);
            process.env("WAKELINE_HOME", home.path()).current_dir("/");
            process.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let input = process.spawn()?.stdin.context("its follower has no input")?;
            serde_json::to_writer::<_, Orders>(io::BufWriter::new(input), &(follower, variables))?;
        }
    }
    match obstacle {
        Some(why) => bail!(why),
        None => Ok(()),
    }
}

/// Does nothing if the job has a follower already.
pub async fn follow(job: JobId, conversation: &Conversation, globals: &Globals) -> Result<()> {
    // It must outlive the agent, and its terminal.
    rustix::process::setsid()?;
    let (follower, variables): Orders = serde_json::from_reader(io::stdin().lock())?;
    let home = globals.home()?;
    let locks = home.hosts_dir().join("followed");
    fs::create_dir_all(&locks)?;
    let path = locks.join(job.to_string());
    let lock = File::create(&path)?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let connect = async || {
        _ = wakeline_local::revive(&home).await;
        globals.running_client().ok()
    };
    follower.follow(job, conversation, &Secrets::from_env(variables), connect).await;
    Ok(fs::remove_file(path)?)
}
