//! `wakeline session`.

mod coverage;
mod view;
mod why;

use std::process::ExitCode;

use anyhow::{Result, bail};
pub use coverage::note_what_is_left_out;
use wakeline_client::{
    Client, Conversation, ConversationId, HostName, PageRequest, RuntimeId, Session, SessionFilter,
};
pub use why::why;

use crate::{
    Exit, Globals, Usage,
    lists::Limit,
    output::{note, print},
    wake::{real_name, with_real_name},
};

#[derive(clap::Subcommand)]
pub enum SessionCommand {
    /// List sessions, with what holds each
    List(ListArgs),
    /// Show a session, and every hold with its age
    Show(Named),
    /// Close a session if nothing holds it, and otherwise exit with 1. A wake restores it
    Close {
        #[command(flatten)]
        named: Named,
        /// Close it whatever it is doing, and pause its conversation
        #[arg(long)]
        force: bool,
    },
    /// Record that a job or a wake no longer holds a session. Neither is stopped
    Release {
        #[command(flatten)]
        named: Named,
        /// The hold's id, or the start of it
        hold: String,
        /// Who decided, for the record
        #[arg(
            long,
            env = "USER",
            default_value = "",
            hide_default_value = true,
            value_name = "NAME"
        )]
        by: String,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// Its id, the start of it, or HOST:ID
    session: String,
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only this runtime's
    #[arg(long, value_name = "ID")]
    runtime: Option<RuntimeId>,

    /// Only this host's
    #[arg(long)]
    host: Option<HostName>,

    /// Those that are closed too
    #[arg(long)]
    closed: bool,

    #[command(flatten)]
    limit: Limit,
}

impl SessionCommand {
    pub async fn run(self, globals: &Globals) -> Exit {
        let client = globals.client().await?;
        let session = match self {
            Self::List(args) => return list(args, &client, globals).await,
            Self::Show(named) => named.find(&client, globals).await?,
            Self::Close { named, force } => {
                return close(&named.find(&client, globals).await?, force, &client, globals).await;
            }
            Self::Release { named, hold, by } => {
                release(&named.find(&client, globals).await?, &hold, &by, &client).await?
            }
        };
        print(globals, view::json(&session), view::show(&session))
    }
}

impl Named {
    async fn find(&self, client: &Client, globals: &Globals) -> Result<Session> {
        let found = find(&self.session, client, globals).await?;
        let typed = &self.session;
        found.ok_or_else(|| {
            anyhow::anyhow!("no session is named {typed:?}; see `wakeline session list`")
        })
    }
}

/// An id may have a colon of its own, so `HOST:ID` is only tried first.
pub async fn find(typed: &str, client: &Client, globals: &Globals) -> Result<Option<Session>> {
    if let Ok(conversation) = typed.parse::<Conversation>() {
        match client.session(&with_real_name(conversation, globals)?).await {
            Err(error) if error.is_not_found() => {}
            found => return Ok(Some(found?)),
        }
    }
    let Ok(prefix) = typed.parse::<ConversationId>() else { return Ok(None) };
    let filter =
        SessionFilter { id_prefix: Some(prefix), include_closed: true, ..Default::default() };
    let page = client.sessions(filter, PageRequest { size: 500, ..PageRequest::default() }).await?;
    let mut found: Vec<_> = page.items.into_iter().map(|session| session.conversation).collect();
    if found.iter().any(|it| it.id.as_str() == typed) {
        found.retain(|it| it.id.as_str() == typed);
    }
    found.sort();
    found.dedup();
    match &found[..] {
        [] => Ok(None),
        [only] => Ok(Some(client.session(only).await?)),
        [one, other, ..] => bail!(Usage(format!(
            "{typed:?} names more than one session, such as {one} and {other}; type more of it"
        ))),
    }
}

async fn list(args: ListArgs, client: &Client, globals: &Globals) -> Exit {
    let is_of_everything = args.host.is_none() && args.runtime.is_none();
    let filter = SessionFilter {
        host: args.host.map(|host| real_name(&host, globals)).transpose()?,
        runtime_id: args.runtime,
        id_prefix: None,
        include_closed: args.closed,
    };
    let sessions =
        args.limit.fetch(async |page| client.sessions(filter.clone(), page).await).await?;
    let printed = print(globals, sessions.iter().map(view::json).collect(), view::list(&sessions));
    if is_of_everything {
        note_what_is_left_out(client, globals).await;
    }
    printed
}

async fn close(session: &Session, force: bool, client: &Client, globals: &Globals) -> Exit {
    let which = &session.conversation;
    let closing = match force {
        true => client.force_close_session(which).await?,
        false => client.close_session(which).await?,
    };
    let mut value = view::json(&closing.session);
    (value["closed"], value["problem"]) =
        (closing.problem.is_none().into(), closing.problem.clone().into());
    let words = match &closing.problem {
        None if force => format!("Closed {which}, and paused its conversation."),
        None => format!("Closed {which}. A wake restores it."),
        Some(_) => view::show(&closing.session),
    };
    print(globals, value, words)?;
    let Some(problem) = closing.problem else { return Ok(ExitCode::SUCCESS) };
    note(format!("error: the session was kept, because {problem}; --force closes it anyway"));
    Ok(ExitCode::FAILURE)
}

async fn release(session: &Session, typed: &str, by: &str, client: &Client) -> Result<Session> {
    let holds = session.holds.iter().map(|status| &status.hold);
    let named: Vec<_> = holds
        .filter(|it| it.id().starts_with(typed) || it.to_string().starts_with(typed))
        .collect();
    match named[..] {
        [hold] => Ok(client.release_hold(&session.conversation, hold.clone(), by).await?),
        [] => bail!(
            "no hold of the session starts with {typed:?}; `wakeline session show` lists them"
        ),
        _ => bail!(Usage(format!("more than one hold starts with {typed:?}; type more of it"))),
    }
}
