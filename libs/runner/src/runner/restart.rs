//! Starts a restartable job again, after its supervisor or its machine has died.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Read, Seek},
    os::unix::ffi::OsStringExt,
    process::Stdio,
    time::Duration,
};

use memchr::memmem;
use nix::unistd::{User, getuid};
use tokio::{process::Command, runtime::Handle, time::timeout};
use wakeline_domain::JobId;

use crate::{
    Launch, Spool,
    launch::start_supervisor,
    processes,
    spool::{
        if_found,
        stored::{Recipe, Started, Stored, StoredJob},
    },
    this_program,
};

/// More in one boot means that something keeps killing it.
const MOST_IN_A_BOOT: u32 = 5;
const SHELL_PATIENCE: Duration = Duration::from_secs(20);
/// A profile may print anything before this.
const MARK: &str = "WAKELINE-ENVIRONMENT-FOLLOWS";

/// It blocks, and needs the runner's runtime to be running on another thread.
pub fn restart(spool: &Spool, id: JobId, mut recipe: Recipe) -> io::Result<()> {
    let (dir, boot) = (spool.job(id), processes::boot());
    recipe.restarts = if recipe.boot == boot { recipe.restarts + 1 } else { 1 };
    recipe.boot = boot;
    if recipe.restarts > MOST_IN_A_BOOT {
        return Err(io::Error::other(format!(
            "it has been {MOST_IN_A_BOOT} times since the machine started"
        )));
    }
    // The binary may have moved since.
    let program = this_program()?.into_os_string();
    let by_this_program =
        |words: &[OsString]| [std::slice::from_ref(&program), &words[1..]].concat();
    let has_run_for = recipe.first_at.elapsed().unwrap_or_default();
    let launch = Launch {
        env: Handle::current().block_on(login_environment())?,
        withheld: recipe.withheld.clone(),
        tty: recipe.tty,
        timeout: recipe.timeout.map(|limit| limit.saturating_sub(has_run_for)),
        check_ins: recipe.check_ins.clone(),
        artifacts: recipe.artifacts.iter().map(Into::into).collect(),
        junit: recipe.junit.iter().map(Into::into).collect(),
        no_tail: dir.read::<StoredJob>()?.intact().is_none_or(|record| record.no_tail),
        log_cap: recipe.log_cap,
        on_end: recipe.on_end.as_deref().map(by_this_program),
        is_restartable: true,
        ..Launch::new(
            recipe.argv.clone(),
            recipe.cwd.clone().into(),
            by_this_program(&recipe.supervisor),
        )
    };
    let lock = dir.lock()?;
    dir.commit(&recipe)?;
    if_found(fs::remove_file(dir.path().join(Started::FILE)))?;
    let mut orders = launch.into_orders(spool, id);
    orders.is_restarted = true;
    Handle::current().block_on(start_supervisor(&orders, lock, Stdio::null()))
}

/// The job's first environment held secrets, and so was not kept.
async fn login_environment() -> io::Result<Vec<(OsString, OsString)>> {
    let shell = User::from_uid(getuid())?.map_or("/bin/sh".into(), |user| user.shell);
    let failed = |how: &str| io::Error::other(format!("the login shell {} {how}", shell.display()));
    // Not a pipe, which a daemon that the profile starts would hold open.
    let mut printed = tempfile::tempfile()?;
    let mut login = Command::new(&shell);
    // Every shell takes a dash before its name to mean a login.
    login.arg0(format!("-{}", shell.file_name().unwrap_or_default().display()));
    login.args(["-c", &format!("echo {MARK}; /usr/bin/env -0")]).env_clear().env("SHELL", &shell);
    login.envs(
        env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"WAKELINE_")),
    );
    login
        .stdin(Stdio::null())
        .stdout(printed.try_clone()?)
        .stderr(Stdio::null())
        .kill_on_drop(true);
    timeout(SHELL_PATIENCE, login.status()).await.map_err(|_| failed("took over 20 s"))??;

    let mut bytes = Vec::new();
    printed.rewind().and_then(|()| printed.read_to_end(&mut bytes))?;
    let mark = memmem::find(&bytes, format!("{MARK}\n").as_bytes());
    let listed = &bytes[mark.ok_or_else(|| failed("ran no command"))? + MARK.len() + 1..];
    let variables = listed.split_inclusive(|byte| *byte == 0).filter_map(|variable| {
        let variable = variable.strip_suffix(b"\0")?;
        let (name, value) = variable.split_at(memchr::memchr(b'=', variable)?);
        Some((OsString::from_vec(name.into()), OsString::from_vec(value[1..].into())))
    });
    Ok(variables.collect())
}
