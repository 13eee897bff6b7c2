//! The host for one profile. It never runs the agent.

use std::{marker::PhantomData, time::Duration};

use chrono::{DateTime, Utc};
use tokio::{net::UnixStream, time::sleep};
use wakeline_client::{Client, Host, HostOptions, Ledger, TurnReporter};
use wakeline_domain::{Answer, ConversationId, Delivery, Wake};

use super::{
    Profile, Status, Transcribed, follow::follow, open_session::OpenSession, transcript::Cursor,
};
use crate::{
    Result,
    adapter::GATHERING_WINDOW,
    host_record::HostRecord,
    postponed::{Postponed, pause},
};

const CAPABILITY_REVISION: u32 = 1;
/// Longer than Qwen Code holds a message for review, so that its expiry is heard.
const START_DEADLINE: Duration = Duration::from_secs(11 * 60);
/// For the rows and receipts that an agent writes as it leaves a session.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub async fn serve<A: Transcribed>(
    record: HostRecord,
    client: Client,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    let host = TranscribedHost::<A> {
        profile: record.read()?,
        postponed: Postponed::default(),
        agent: PhantomData,
    };
    let options = HostOptions::new(record.name().clone())
        .adapter(A::NAME, CAPABILITY_REVISION)
        .gathering_window(GATHERING_WINDOW)
        .start_deadline(START_DEADLINE);
    Ok(client
        .attach(options, Ledger::open_or_replace(record.ledger_path())?, host, shutdown)
        .await?)
}

struct TranscribedHost<A> {
    profile: Profile,
    postponed: Postponed,
    agent: PhantomData<A>,
}

impl<A: Transcribed> TranscribedHost<A> {
    /// Finds where a wake could go now, or else why none starts. This sends nothing.
    async fn opening(&self, id: &ConversationId) -> Result<OpenSession, Answer> {
        let opened = self.profile.open_session::<A>(id).map_err(Answer::not_now)?;
        let (mut transcript, idle_at) = (Self::transcript(&opened), opened.idle_at);
        let prompted_at = opened.just_prompted(Utc::now());
        let is_mid_turn = match A::status(&self.profile, &opened) {
            Some(Status::InADialog) => {
                return Err(Answer::not_now(format!(
                    "{} is waiting for the user in a dialog",
                    A::TITLE
                )));
            }
            Some(Status::Idle) if prompted_at.is_none() => Ok(false),
            _ => transcript.read(move |it| it.is_mid_turn(prompted_at, idle_at, Utc::now())).await,
        };
        if is_mid_turn.map_err(|problem| Answer::failed(problem.to_string()))? {
            return Err(Answer::not_now(
                "the session is in a turn, or waiting for the user in one",
            ));
        }
        let door = A::door(&self.profile, &opened).map_err(Answer::not_now)?;
        UnixStream::connect(door).await.map_err(|_| Self::not_listening())?;
        Ok(opened)
    }

    fn not_listening() -> Answer {
        let title = A::TITLE;
        Answer::not_now(format!(
            "{title} is not listening; the wake follows the session's next turn"
        ))
    }

    fn transcript(opened: &OpenSession) -> Cursor {
        Cursor::at_start(opened.transcript.clone(), A::row)
    }

    /// The agent's queue is in its memory, so a wake in it is not yet delivered.
    async fn until_stored(
        &self,
        opened: &OpenSession,
        mut unread: Vec<Cursor>,
        delivery: &Delivery,
    ) -> Answer {
        let mut glances = 0;
        while self.profile.open_sessions().is_still_open(opened) {
            for cursor in &mut unread {
                if seek(cursor, delivery).await.is_some() {
                    return Answer::Accepted;
                }
            }
            glances += 1;
            pause(glances).await;
        }
        sleep(LAST_WORDS).await;
        match self.find(delivery).await {
            true => Answer::Accepted,
            false => Answer::cannot_tell(format!(
                "{} left the session with the wake in its queue, and the transcript lacks it",
                A::TITLE
            )),
        }
    }

    /// The place just after the wake, and its time.
    async fn locate(&self, delivery: &Delivery) -> Option<(Cursor, DateTime<Utc>)> {
        for path in self.profile.transcripts::<A>(&delivery.conversation_id) {
            let mut cursor = Cursor::at_start(path, A::row);
            if let Some(at) = seek(&mut cursor, delivery).await {
                return Some((cursor, at));
            }
        }
        None
    }
}

async fn seek(cursor: &mut Cursor, delivery: &Delivery) -> Option<DateTime<Utc>> {
    let marker = delivery.id.marker();
    cursor.read(move |it| it.seek(&marker)).await.unwrap_or_else(|problem| {
        tracing::warn!(delivery = %delivery.id, "cannot look for the wake: {problem}");
        None
    })
}

impl<A: Transcribed> Host for TranscribedHost<A> {
    async fn start(&self, wake: &Wake) -> Answer {
        let id = &wake.delivery.conversation_id;
        let opened = match self.opening(id).await {
            Ok(opened) => opened,
            Err(answer) => return self.postponed.give(id, answer).await,
        };
        // A session that is resumed in another folder first names a transcript that it never writes.
        let mut paths = self.profile.transcripts::<A>(id);
        paths.extend((!paths.contains(&opened.transcript)).then(|| opened.transcript.clone()));
        let unread =
            paths.into_iter().map(|path| Cursor::at_start(path, A::row).at_end()).collect();
        let rejection = match A::send(&self.profile, &opened, wake).await {
            Ok(rejection) => rejection,
            // If the door has shut, the next attempt says why and costs nothing.
            Err(problem) => match self.opening(id).await {
                Ok(_) => return Answer::failed(format!("cannot reach {}: {problem}", A::TITLE)),
                Err(answer) => return self.postponed.give(id, answer).await,
            },
        };
        tokio::select! {
            answer = self.until_stored(&opened, unread, &wake.delivery) => answer,
            answer = rejection => {
                if self.find(&wake.delivery).await { Answer::Accepted } else { answer }
            }
        }
    }

    async fn find(&self, delivery: &Delivery) -> bool {
        self.locate(delivery).await.is_some()
    }

    async fn ready(&self, id: &ConversationId) {
        self.postponed.until_changed(id, || async { self.opening(id).await.err() }).await;
    }

    async fn follow(&self, delivery: &Delivery, reporter: TurnReporter) {
        if let Some((cursor, at)) = self.locate(delivery).await {
            follow(cursor, at, || self.profile.holder::<A>(&delivery.conversation_id), reporter)
                .await;
        }
    }
}
