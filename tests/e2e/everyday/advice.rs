//! For each cause of a missing wake, what `why` advises leads to one turn. The console gives the same
//! advice, and `codex::` follows it for a built-in agent.

use wakeline_client::{Answer, ContinuationState::*, HostOptions, advice::short};
use wakeline_harness::{Deployment, Platform, Script, TestHost, Ticket, User};

struct Scene {
    stack: Deployment,
    user: User,
    host: TestHost,
}

impl Scene {
    async fn with(settings: &[(&str, &str)]) -> Self {
        let stack = Deployment::with(settings).await;
        Self { user: stack.user(), host: stack.host("bot"), stack }
    }

    async fn waits_for(&self, ticket: Ticket, reason: &str) -> Ticket {
        self.stack
            .becomes(ticket.continuation, reason, |it| it.reason.as_deref() == Some(reason))
            .await;
        ticket
    }

    async fn stuck(&self, conversation: &str, reason: &str) -> Ticket {
        self.waits_for(self.stack.ended_job_waking(conversation).await, reason).await
    }

    /// Runs the nth command of the advice, with `heir` as the conversation that it asks for.
    async fn follows(&self, subject: impl ToString, nth: usize, heir: &str) -> String {
        let advice = self.user.json(&["why", &short(subject)]).await;
        let command = advice["commands"][nth].as_str().unwrap().replace("HOST:CONVERSATION", heir);
        self.user.wakeline(&Vec::from_iter(command.split(' ').skip(1))).await.ok().stdout
    }

    async fn has_one_turn(&self, conversation: &str, Ticket { job, .. }: Ticket) {
        self.host.woken(conversation, 1).await;
        self.stack.flush(&format!("bot:after-{conversation}")).await;
        let turns = self.host.turns();
        let carriers =
            turns.iter().filter(|it| it.members.iter().any(|it| it.envelope.job_id == job));
        assert_eq!(
            Vec::from_iter(carriers.map(|it| it.delivery.conversation_id.as_str())),
            [conversation]
        );
    }

    /// The first step wakes another conversation, and the second drops the wake, and says so.
    async fn goes_elsewhere(&self, ticket: Ticket, heir: &str) {
        let told = self.user.wakeline(&["why", &short(ticket.continuation)]).await.ok().stdout;
        assert!(told.contains("Drops this wake for good") && !told.contains("doctor"), "{told}");
        assert!(!told.replace("wakeline continuation", "").contains("continuation"), "{told}");
        self.follows(ticket.continuation, 0, &format!("bot:{heir}")).await;
        self.follows(ticket.continuation, 1, "").await;
        self.stack.reaches(ticket.continuation, Cancelled).await;
        self.has_one_turn(heir, ticket).await;
    }
}

#[tokio::test]
async fn a_wake_that_its_host_cannot_take() {
    let scene = Scene::with(&[("WAKELINE_BACKOFF", "10ms"), ("WAKELINE_ATTEMPTS", "2")]).await;
    let absent = scene.stuck("late:chat", "host_offline").await;
    let doctor = scene.user.wakeline(&["doctor"]).await.stdout;
    assert!(doctor.contains("for late, which is not attached"), "{doctor}");
    let advice = scene.user.json(&["why", &short(absent.continuation)]).await;
    assert_eq!(advice["why"], "No host named late is attached. Start it, and the wake comes.");
    let late = scene.stack.host("late");
    scene.stack.reaches(absent.continuation, Delivered).await;
    assert_eq!(late.turns().len(), 1);

    scene.goes_elsewhere(scene.stuck("retired:chat", "host_offline").await, "heir-1").await;
    let unable = HostOptions::new("unable".parse().unwrap()).unsupported("it cannot resume");
    let _unable = scene.stack.host_with(unable, Script::default());
    scene.goes_elsewhere(scene.stuck("unable:chat", "host_unsupported").await, "heir-2").await;
    for (answer, reason) in
        [(Answer::refused("archived"), "refused"), (Answer::not_now("closed"), "busy")]
    {
        late.always(answer);
        scene.goes_elsewhere(scene.stuck("late:chat", reason).await, reason).await;
    }

    scene.host.always(Answer::failed("restarting"));
    let exhausted = scene.stuck("bot:flaky", "attempts_exhausted").await;
    scene.host.always(Answer::Accepted);
    scene.follows(exhausted.continuation, 0, "").await;
    scene.has_one_turn("flaky", exhausted).await;
}

#[tokio::test]
async fn a_wake_that_is_held_back_in_doubt_or_never_asked_for() {
    let scene = Scene::with(&[("WAKELINE_WAKES_PER_HOUR", "1")]).await;
    scene.stack.client.pause_conversation(&"bot:paused".parse().unwrap()).await.unwrap();
    let started = scene.user.json(&["run", "--wait", "--wake", "bot:paused", "true"]).await;
    let [job, wake] = ["job_id", "continuation_id"].map(|key| started[key].as_str().unwrap());
    let paused = Ticket { job: job.parse().unwrap(), continuation: wake.parse().unwrap() };
    scene.waits_for(paused, "paused").await;
    assert!(
        scene.user.wakeline(&["doctor"]).await.ok().stdout.contains("1 waited for a pause to end")
    );
    scene.follows(paused.continuation, 0, "").await;
    scene.has_one_turn("paused", paused).await;

    let over = scene.stuck("bot:paused", "over_budget").await;
    scene.follows(over.continuation, 0, "").await;
    scene.stack.reaches(over.continuation, Delivered).await;
    assert_eq!(scene.host.turns_in("paused").len(), 2);

    scene.host.always(Answer::cannot_tell("the agent died"));
    let unknown = scene.stuck("bot:doubt", "cannot_tell").await;
    scene.host.always(Answer::Accepted);
    scene.follows(unknown.continuation, 1, "").await;
    scene.stack.reaches(unknown.continuation, Delivered).await;
    assert_eq!(scene.host.turns_in("doubt").len(), 1);

    let unasked = scene.user.json(&["run", "--wait", "--label", "forgotten", "true"]).await;
    scene.follows(unasked["job_id"].as_str().unwrap(), 0, "bot:after").await;
    assert!(scene.host.woken("after", 1).await[0].text.contains("forgotten"));
}

#[tokio::test]
async fn a_wake_that_outlived_its_life() {
    let scene = Scene::with(&[("WAKELINE_WAKE_LIFE", "2s")]).await;
    let expired = scene.stuck("late:chat", "expired").await;
    let late = scene.stack.host("late");
    scene.stack.flush("late:flush").await;
    scene.follows(expired.continuation, 0, "").await;
    scene.stack.reaches(expired.continuation, Delivered).await;
    assert_eq!(late.turns_in("chat").len(), 1);
}

#[tokio::test]
async fn a_wake_behind_another_or_whose_sessions_runtime_is_away() {
    let scene = Scene::with(&[]).await;
    scene.host.always(Answer::cannot_tell("the agent died"));
    let first = scene.stuck("bot:chat", "cannot_tell").await;
    scene.host.always(Answer::Accepted);
    let behind = scene.stuck("bot:chat", "earlier_delivery").await;
    let in_the_way = scene.follows(behind.continuation, 0, "").await;
    assert!(in_the_way.contains(&short(first.continuation)), "{in_the_way}");
    scene.follows(first.continuation, 0, "").await;
    scene.has_one_turn("chat", behind).await;

    let platform = Platform::detached(&scene.stack.client, "pod", "bot").await;
    platform.open("owned").await;
    let owned = scene.stuck("bot:owned", "host_offline").await;
    assert!(scene.follows(owned.continuation, 0, "").await.contains("loaded in pod"));
    scene.follows(owned.continuation, 1, "bot:heir").await;
    scene.follows(owned.continuation, 2, "").await;
    scene.stack.reaches(owned.continuation, Cancelled).await;
    scene.has_one_turn("heir", owned).await;
}
