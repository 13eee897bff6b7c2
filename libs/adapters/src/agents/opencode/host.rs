//! The host for one opencode profile. It never runs opencode: it only asks those that are running.

use std::{path::PathBuf, time::Duration};

use tokio::time::timeout;
use wakeline_client::{Client, Host, HostOptions, Ledger, TurnReporter};
use wakeline_domain::{Answer, ConversationId, Delivery, Wake};

use super::{
    NAME, follow,
    link::{Link, LinkError},
    presence::{Millis, Presence},
    profile::Profile,
    second,
    session::{self, Sent, Session, Settings},
};
use crate::{
    Result,
    adapter::GATHERING_WINDOW,
    heading::heading,
    host_record::HostRecord,
    postponed::{Postponed, pause},
};

const CAPABILITY_REVISION: u32 = 1;
/// How long a message that opencode took may stay unseen. After that it is left to reconciliation.
const STORING: Duration = Duration::from_secs(10);

pub async fn serve(
    record: HostRecord,
    client: Client,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    let sockets = record.read::<Profile>()?.sockets();
    let host = OpencodeHost { sockets, client: client.clone(), postponed: Postponed::default() };
    let options = HostOptions::new(record.name().clone())
        .adapter(NAME, CAPABILITY_REVISION)
        .gathering_window(GATHERING_WINDOW);
    Ok(client
        .attach(options, Ledger::open_or_replace(record.ledger_path())?, host, shutdown)
        .await?)
}

struct OpencodeHost {
    sockets: PathBuf,
    client: Client,
    postponed: Postponed,
}

/// A process in which a turn may start.
enum Opening {
    /// With what that turn must run with.
    First {
        link: Link,
        at: Option<Millis>,
        settings: Settings,
    },
    Second(Link),
}

/// For a read, which starts nothing however it fails.
fn unread(problem: LinkError) -> Answer {
    match problem {
        LinkError::Gone | LinkError::Silent(_) => Answer::not_now(problem.to_string()),
        LinkError::Plugin(_) => Answer::failed(problem.to_string()),
    }
}

impl OpencodeHost {
    /// Finds where a wake could go now, or else why none starts. This only reads.
    async fn opening(&self, id: &ConversationId) -> Result<Opening, Answer> {
        if let Some(why) = session::misnamed(id) {
            return Err(Answer::refused(why));
        }
        let presence = Presence::of(id.as_str(), &self.sockets).await;
        let (link, report) =
            presence.holder().ok_or_else(|| Answer::not_now(presence.why_no_holder(id)))?;
        if presence.is_busy() {
            return Err(Answer::not_now(
                "the session is in a turn, or waiting for the user in one",
            ));
        }

        let session = Session { link, id };
        let summary = session.summary().await.map_err(unread)?;
        let summary = summary.ok_or_else(|| Answer::refused("opencode has no such session"))?;
        if let Some(parent) = summary.parent {
            let why = format!("it is a sub-agent's session; wake opencode:{parent} instead");
            return Err(Answer::refused(why));
        }
        if summary.revert.is_some() {
            return Err(Answer::not_now(
                "the user has undone messages, and a wake would delete them for good; it follows \
                 their next message, or /redo",
            ));
        }

        if report.is_from_opencode_2() {
            return Ok(Opening::Second(link.clone()));
        }

        let no_prompt = || Answer::not_now("the session has no prompt yet, and so no agent");
        let newest = session.latest(1).await.map_err(unread)?.pop().ok_or_else(no_prompt)?;
        if newest.time.completed.is_none() && presence.may_miss_a_turn_from(newest.time.created) {
            return Err(Answer::not_now(
                "an opencode that Wakeline cannot reach may be in a turn; if it has exited, send \
                 the session a message or reopen it",
            ));
        }
        let settings = session.settings_of(newest).await.map_err(unread)?.ok_or_else(no_prompt)?;
        // opencode would say OK to this, and store nothing.
        if !session.agents().await.map_err(unread)?.contains(&settings.agent) {
            return Err(Answer::failed(format!(
                "opencode no longer has the session's agent, `{}`; send the session a message \
                 with another",
                settings.agent
            )));
        }
        Ok(Opening::First { link: link.clone(), at: report.at, settings })
    }

    /// Sends a wake to OpenCode 2 until one has taken it, even if that is after a restart.
    async fn insist(&self, link: Link, wake: &Wake) -> Answer {
        let (id, mut link) = (&wake.delivery.conversation_id, link);
        for tries in 0..u32::MAX {
            match second::send(
                &Session { link: &link, id },
                &wake.delivery,
                &wake.text,
                &heading(wake),
            )
            .await
            {
                Ok(()) => break,
                Err(gone @ LinkError::Gone) if tries == 0 => {
                    return Answer::not_now(gone.to_string());
                }
                Err(LinkError::Plugin(why)) => return Answer::cannot_tell(why),
                Err(_) => pause(tries).await,
            }
            if let Ok(Opening::Second(next)) = self.opening(id).await {
                link = next;
            }
        }
        Answer::Accepted
    }
}

async fn until_stored(session: &Session<'_>, delivery: &Delivery) {
    let mut looks = 0;
    while !session.holds(delivery).await.unwrap_or(false) {
        looks += 1;
        pause(looks).await;
    }
}

impl Host for OpencodeHost {
    async fn start(&self, wake: &Wake) -> Answer {
        let id = &wake.delivery.conversation_id;
        let (link, at, settings) = match self.opening(id).await {
            Ok(Opening::First { link, at, settings }) => (link, at, settings),
            Ok(Opening::Second(link)) => return self.insist(link, wake).await,
            Err(answer) => return self.postponed.give(id, answer).await,
        };
        let session = Session { link: &link, id };
        let doubt = match session.prompt(wake, settings, at).await {
            Ok(Sent::Outdated) => return Answer::not_now("another turn has just begun"),
            Err(gone @ LinkError::Gone) => return Answer::not_now(gone.to_string()),
            Ok(Sent::Rejected(status @ 400..500)) => {
                return Answer::failed(format!("opencode rejected the message ({status})"));
            }
            Ok(Sent::Rejected(status)) => format!("opencode said {status}"),
            Ok(Sent::Taken) => "opencode said OK".to_owned(),
            Err(problem) => problem.to_string(),
        };
        match timeout(STORING, until_stored(&session, &wake.delivery)).await {
            Ok(()) => Answer::Accepted,
            Err(_) => {
                Answer::cannot_tell(format!("{doubt}, and the message is not in the session"))
            }
        }
    }

    async fn find(&self, delivery: &Delivery) -> bool {
        let id = &delivery.conversation_id;
        // Any other process would load the session's project, plugins and all, to answer.
        let presence = Presence::of(id.as_str(), &self.sockets).await;
        let Some((link, report)) = presence.holder() else { return false };
        if report.is_from_opencode_2() {
            return follow::send_again(&Session { link, id }, delivery, &self.client).await;
        }
        Session { link, id }.holds(delivery).await.unwrap_or_else(|problem| {
            tracing::warn!(delivery = %delivery.id, "cannot look for the wake: {problem}");
            false
        })
    }

    async fn ready(&self, id: &ConversationId) {
        self.postponed.until_changed(id, || async { self.opening(id).await.err() }).await;
    }

    async fn follow(&self, delivery: &Delivery, reporter: TurnReporter) {
        follow::follow(delivery, &self.sockets, &self.client, reporter).await;
    }
}
