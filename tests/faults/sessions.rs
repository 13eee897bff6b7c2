//! Runtimes whose sessions start work at about the moment when they would be closed as idle.

use std::{
    cell::Cell,
    collections::HashSet,
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use futures::future::join_all;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use wakeline_client::{
    Admission, Answer, Client, Conversation, ConversationId, Hold, HoldCategory, Host, HostOptions,
    Ledger, Outcome, Runtime, RuntimeOptions, Sessions, Wake,
};
use wakeline_harness::{TOKEN, eventually, when};

use crate::{
    history::{Event, Journal, Step, Turn},
    load::Load,
    stack::Stack,
};

const HOST: &str = "platform";
const STORIES_AT_ONCE: usize = 8;

#[derive(Clone)]
struct Platform {
    runtime: Runtime,
    held: Arc<Mutex<HashSet<ConversationId>>>,
    closed: Arc<Mutex<HashSet<ConversationId>>>,
    journal: Arc<Journal>,
}

pub struct Runtimes(Vec<(Platform, AbortOnDropHandle<()>)>);

impl Runtimes {
    pub fn start(stack: &Stack, journal: Journal) -> Self {
        let journal = Arc::new(journal);
        let start = |(number, [dispatcher, health]): (usize, &[crate::stack::Link; 2])| {
            let client = Client::new(&dispatcher.proxy.url(), TOKEN).unwrap();
            let client = client.with_session_health_url(&health.proxy.url()).unwrap();
            let runtime =
                Runtime::new(format!("runtime-{number}").parse().unwrap(), HOST.parse().unwrap());
            let platform = Platform {
                runtime,
                held: Arc::default(),
                closed: Arc::default(),
                journal: journal.clone(),
            };
            (platform.clone(), AbortOnDropHandle::new(tokio::spawn(platform.serve(client))))
        };
        Self(stack.runtime_links.iter().enumerate().map(start).collect())
    }

    pub async fn run(&self, load: &Load<'_>, faults_are_over: &Cell<bool>) {
        let stories = Cell::new(0);
        let teller = async || {
            while !faults_are_over.get() {
                let number = stories.replace(stories.get() + 1);
                let (platform, _) = &self.0[number % self.0.len()];
                let id = format!("session-{number}").parse().unwrap();
                platform.story(&id, load, load.options.dice("session", number)).await;
            }
        };
        join_all((0..STORIES_AT_ONCE).map(|_| teller())).await;
        self.0[0].0.wakes_a_closed_session(load).await;
    }
}

impl Platform {
    async fn serve(self, client: Client) {
        let (seeing, host) =
            (RuntimeOptions::seeing(HoldCategory::REPORTED), HostOptions::of(&self.runtime));
        let ended = tokio::select! {
            ended = client.connect(&self.runtime, seeing, self.clone(), pending()) => ended,
            ended = client.attach(host, Ledger::in_memory(), self.clone(), pending()) => ended,
        };
        self.journal.note(Event::Trouble(format!("a runtime gave up: {ended:?}")));
    }

    fn note(&self, id: &ConversationId, step: Step) {
        self.journal.note(Event::Session { id: id.clone(), step });
    }

    async fn begin_turn(&self, id: &ConversationId) -> Admission {
        let turn = self.runtime.admit(id).await.unwrap();
        if turn.must_load() {
            self.note(id, Step::Loaded);
            // It has no lock of its own, so it must not use a session that the service could give away.
            while !self.runtime.flush().await {
                sleep(Duration::from_millis(50)).await;
            }
        }
        self.note(id, Step::WorkBegan);
        turn
    }

    /// A turn's work goes on as a hold or a job. No turn's end is awaited, to give a stale
    /// cache every chance.
    async fn story(&self, id: &ConversationId, load: &Load<'_>, mut dice: Rng) {
        let mut moment = || sleep(Duration::from_millis(dice.u64(..500)));
        let turn = self.begin_turn(id).await;
        self.held.lock().unwrap().insert(id.clone());
        drop(turn);
        moment().await;
        self.note(id, Step::WorkEnded);
        self.held.lock().unwrap().remove(id);
        self.runtime.changed();

        moment().await;
        let turn = self.begin_turn(id).await;
        let job = load
            .start_job(Conversation { host: self.runtime.host().clone(), id: id.clone() })
            .await;
        drop(turn);
        moment().await;
        self.note(id, Step::WorkEnded);
        load.report(job, &Outcome::exited(1)).await;

        // This wake may find the session closed.
        moment().await;
        self.wake(id, load).await;
    }

    /// The stories leave it to chance, and a short run might have none.
    async fn wakes_a_closed_session(&self, load: &Load<'_>) {
        let id = "session-left-idle".parse().unwrap();
        let turn = self.begin_turn(&id).await;
        self.note(&id, Step::WorkEnded);
        drop(turn);
        let is_closed = async || when(self.closed.lock().unwrap().contains(&id), |it| *it);
        eventually("an idle session closed", is_closed).await;
        self.wake(&id, load).await;
    }

    async fn wake(&self, id: &ConversationId, load: &Load<'_>) {
        let conversation = Conversation { host: self.runtime.host().clone(), id: id.clone() };
        load.report(load.start_job(conversation).await, &Outcome::exited(0)).await;
    }
}

impl Sessions for Platform {
    fn holds(&self, id: &ConversationId) -> Option<Vec<Hold>> {
        let is_held = self.held.lock().unwrap().contains(id);
        Some(Vec::from_iter(is_held.then(|| Hold::new(HoldCategory::Shell, "build"))))
    }

    async fn close(&self, id: &ConversationId, _: bool) -> Result<(), String> {
        self.note(id, Step::Closed);
        self.closed.lock().unwrap().insert(id.clone());
        Ok(())
    }
}

impl Host for Platform {
    async fn start(&self, wake: &Wake) -> Answer {
        let id = &wake.delivery.conversation_id;
        let turn = match self.runtime.admit_wake(id).await {
            Ok(turn) => turn,
            Err(shut) => return shut.into(),
        };
        if turn.must_load() {
            self.note(id, Step::Restored);
        }
        self.journal.note(Event::Turn(Turn::of(self.runtime.host(), wake)));
        Answer::Accepted
    }

    async fn ready(&self, id: &ConversationId) {
        self.runtime.ready(id).await;
    }
}
