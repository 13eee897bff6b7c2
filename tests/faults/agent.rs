//! A host process: a scripted agent behind the real SDK, with a ledger on disk. The test binary
//! runs itself again to be one.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::Mutex,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use wakeline_client::{
    Answer, Client, ConversationId, Delivery, DeliveryId, Host, HostName, HostOptions, Ledger,
    Refusal, TurnReporter, TurnState, Wake,
};
use wakeline_harness::TOKEN;

use crate::{
    history::{Event, Journal, Turn},
    stack::CLAIM_LEASE,
};

/// Holds a [`Brief`] as JSON.
pub const BRIEF_VARIABLE: &str = "FAULT_RUN_HOST";
/// Few enough that a long run prunes each ledger many times.
const LEDGER_KEEPS: usize = 2000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Brief {
    pub name: HostName,
    pub url: String,
    pub ledger: PathBuf,
    pub history: PathBuf,
    pub window: Duration,
    pub can_search: bool,
    pub seed: u64,
}

impl Brief {
    /// Lists each delivery for which the SDK has called the agent's `start`.
    pub fn calls(&self) -> PathBuf {
        self.ledger.with_added_extension("calls")
    }
}

/// How a conversation answers. Its id begins with the word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Temper {
    Usual,
    Flaky,
    Broken,
    Closed,
}

impl Temper {
    pub fn conversation(self, number: usize) -> ConversationId {
        format!("{self:?}-{number}").parse().unwrap()
    }

    pub fn of(conversation: &ConversationId) -> Self {
        let named = |temper: &Self| conversation.as_str().starts_with(&format!("{temper:?}-"));
        [Self::Flaky, Self::Broken, Self::Closed].into_iter().find(named).unwrap_or(Self::Usual)
    }

    fn refusal(self, percentile: u8) -> Option<Refusal> {
        match (self, percentile) {
            (_, ..5) => Some(Refusal::NotNow),
            (Self::Usual, 5..8) | (Self::Flaky, ..45) | (Self::Broken, _) => Some(Refusal::Failed),
            (Self::Flaky, 45..70) | (Self::Closed, _) => Some(Refusal::Refused),
            _ => None,
        }
    }
}

struct Agent {
    brief: Brief,
    journal: Journal,
    calls: File,
    dice: Mutex<fastrand::Rng>,
    asked: Mutex<HashSet<DeliveryId>>,
}

impl Agent {
    fn dice(&self) -> fastrand::Rng {
        self.dice.lock().unwrap().fork()
    }

    fn file_of(&self, conversation: &ConversationId) -> PathBuf {
        self.brief.history.join(format!("conversation-{}-{conversation}.jsonl", self.brief.name))
    }

    fn begin_turn(&self, wake: &Wake) {
        let conversation = Journal::open(&self.file_of(&wake.delivery.conversation_id));
        conversation.note(Event::Turn(Turn::of(&self.brief.name, wake)));
    }
}

impl Host for Agent {
    async fn start(&self, wake: &Wake) -> Answer {
        (&self.calls).write_all(format!("{}\n", wake.delivery.id).as_bytes()).unwrap();
        let mut dice = self.dice();
        // A start takes time on both sides of the write, and now and then outlasts its claim.
        let pause = |dice: &mut fastrand::Rng| match dice.u32(..2000) {
            0 => CLAIM_LEASE.mul_f32(1.5),
            _ => Duration::from_millis(dice.u64(..15)),
        };
        sleep(pause(&mut dice)).await;
        if let Some(refusal) = Temper::of(&wake.delivery.conversation_id).refusal(dice.u8(..100)) {
            let members = wake.members.iter().map(|member| member.continuation_id).collect();
            self.journal.note(Event::NotStarted { delivery: wake.delivery.id, members, refusal });
            return Answer::NotStarted(refusal, "as scripted".into());
        }
        self.begin_turn(wake);
        sleep(pause(&mut dice)).await;
        Answer::Accepted
    }

    async fn find(&self, delivery: &Delivery) -> bool {
        let (ledger, can_search) = (delivery.ledger_id, self.brief.can_search);
        if self.asked.lock().unwrap().insert(delivery.id) {
            self.journal.note(Event::Asked { delivery: delivery.id, ledger, can_search });
        }
        can_search
            && fs::read_to_string(self.file_of(&delivery.conversation_id))
                .is_ok_and(|turns| turns.contains(&delivery.id.marker()))
    }

    async fn ready(&self, _: &ConversationId) {
        sleep(Duration::from_millis(self.dice().u64(..200))).await;
    }

    async fn follow(&self, _: &Delivery, turn: TurnReporter) {
        // Only some, because a report of the turn also stands in for a lost answer.
        if self.dice().u8(..10) == 0 {
            turn.report(TurnState::Started, "");
            sleep(Duration::from_millis(100)).await;
            turn.report(TurnState::Finished, "");
        }
    }
}

/// Serves until standard input closes, which is when the run is gone.
pub async fn serve(brief: Brief) {
    let client = Client::new(&brief.url, TOKEN).unwrap();
    let options = HostOptions::new(brief.name.clone()).gathering_window(brief.window);
    let ledger = Ledger::open(&brief.ledger).unwrap().keep(LEDGER_KEEPS);
    let agent = Agent {
        journal: Journal::open(&brief.history.join(format!("host-{}.jsonl", brief.name))),
        calls: File::options().create(true).append(true).open(brief.calls()).unwrap(),
        dice: Mutex::new(fastrand::Rng::with_seed(brief.seed)),
        asked: Mutex::default(),
        brief,
    };
    let (orphaned, is_orphaned) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || orphaned.send(io::copy(&mut io::stdin(), &mut io::sink()).is_ok()));
    client.attach(options, ledger, agent, async { _ = is_orphaned.await }).await.unwrap();
}
