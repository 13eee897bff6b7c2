//! A runtime's rules, each as the story that would break it.

use std::{collections::HashMap, time::Duration};

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};
use wakeline_domain::{
    AgentStage, CloseId, CloseOrder, FenceId, FenceOrder, JobId, Orders, SessionReport,
};

use super::{scene::Scene, service::Seen};
use crate::{Play, Played, Rule};

const AN_HOUR: Duration = Duration::from_secs(3600);

macro_rules! rules {
    ($($name:literal, $play:ident: $demand:literal;)*) => {
        &[$(Rule { name: $name, demand: $demand, play: Play::Runtime(|scene| Box::pin($play(scene))) }),*]
    };
}

pub const RUNTIME_RULES: &[Rule] = rules! {
    "reports-work", reports_work: "A turn and a hold are reported as they begin and end";
    "closes-idle", closes_idle: "An idle session is closed when that is asked";
    "keeps-work", keeps_work: "A close is refused while the session has a turn or a hold, unless it is forced";
    "stale-close", stale_close: "A close is refused after a turn that it has not seen";
    "one-turn", one_turn: "A wake is not admitted during a turn";
    "explicit-grant", explicit_grant: "A session is restored for a wake only if a receipt grants that";
    "fence", fence: "A fence admits no prompt, and has drained only when all work has ended";
    "reconnects", reconnects: "After a broken stream the runtime connects again as the same process, and reports its work";
    "goodbye", goodbye: "Nothing is admitted after the goodbye";
    "replaced", replaced: "Nothing is admitted once a later process has the runtime's id";
    "obeyed-abort", obeyed_abort: "An agent that stops when it is aborted is reported as having obeyed";
    "void-abort", void_abort: "An abort is ignored if the agent has made progress since";
    "ignored-abort", ignored_abort: "An agent that does not stop is reported so, and still holds its session";
};

async fn reports_work(scene: &mut Scene) -> Played {
    scene.does(&["prompt chat"]).await?;
    scene.reports_session("the turn", |it| it.prompts == 1).await?;
    scene.does(&["hold chat", "finish chat"]).await?;
    scene.reports_session("the hold", |it| it.prompts == 0 && !it.holds.is_empty()).await?;
    scene.does(&["free chat"]).await?;
    scene.reports_session("the hold's end", |it| it.holds.is_empty()).await.map(drop)
}

/// A session that has had one turn.
async fn used(scene: &mut Scene) -> Played<SessionReport> {
    scene.does(&["prompt chat", "finish chat"]).await?;
    scene.reports_session("the turn's end", |it| it.prompts == 0 && it.activity > 0).await
}

/// Says whether the session was closed.
async fn close(scene: &mut Scene, session: &SessionReport, force: bool) -> Played<bool> {
    let SessionReport { id: conversation_id, load_id, activity, .. } = session.clone();
    let order = CloseOrder {
        id: CloseId::random(),
        conversation_id,
        load_id,
        activity,
        force,
        timeout: AN_HOUR,
    };
    let id = order.id;
    scene.order(Orders { closes: vec![order], ..Orders::default() }).await?;
    let outcome = |seen: &Seen| {
        let is_closed = seen.snapshot.as_ref()?.sessions.is_empty();
        (is_closed || seen.refusals.iter().any(|it| it.id == id)).then_some(is_closed)
    };
    scene.until("close the session or refuse to", outcome).await
}

async fn keeps(scene: &mut Scene, session: &SessionReport, that: &str) -> Played {
    match close(scene, session, false).await? {
        true => Err(format!("it closed a session that {that}")),
        false => Ok(()),
    }
}

async fn closes_idle(scene: &mut Scene) -> Played {
    let session = used(scene).await?;
    close(scene, &session, false)
        .await?
        .then_some(())
        .ok_or("it refused to close an idle session".into())
}

async fn keeps_work(scene: &mut Scene) -> Played {
    scene.does(&["prompt chat"]).await?;
    let session = scene.reports_session("the turn", |it| it.prompts == 1).await?;
    keeps(scene, &session, "had a turn").await?;
    scene.does(&["hold chat", "finish chat"]).await?;
    keeps(scene, &session, "had a hold").await?;
    close(scene, &session, true).await?.then_some(()).ok_or("it refused a forced close".into())
}

async fn stale_close(scene: &mut Scene) -> Played {
    let session = used(scene).await?;
    used(scene).await?;
    keeps(scene, &session, "had been used since the order was made").await
}

async fn one_turn(scene: &mut Scene) -> Played {
    scene.does(&["prompt chat"]).await?;
    scene.refuses("wake chat", "during a turn").await?;
    scene.does(&["finish chat", "wake chat"]).await
}

async fn explicit_grant(scene: &mut Scene) -> Played {
    scene.refuses("wake chat", "though no receipt had granted the session").await?;
    scene.seen.send_modify(|seen| seen.grants = true);
    scene.does(&["wake chat"]).await
}

async fn fence(scene: &mut Scene) -> Played {
    scene.does(&["prompt chat", "hold chat"]).await?;
    let id = FenceId::random();
    scene
        .order(Orders { fence: Some(FenceOrder { id, remaining: AN_HOUR }), ..Orders::default() })
        .await?;
    scene.refuses("prompt other", "behind a fence").await?;
    scene.does(&["finish chat"]).await?;
    if scene
        .reports("the turn's end", |it| (it.sessions.first()?.prompts == 0).then_some(it.drained))
        .await?
        .is_some()
    {
        return Err("it said that it had drained, with a hold".into());
    }
    scene.does(&["free chat"]).await?;
    scene.reports("that it has drained", |it| it.drained.filter(|fence| *fence == id)).await?;
    scene.order(Orders::default()).await?;
    scene.does(&["prompt other"]).await
}

async fn reconnects(scene: &mut Scene) -> Played {
    scene.does(&["prompt chat"]).await?;
    scene.seen.borrow().send(Err(Status::unavailable("session-health is restarting")));
    let is_the_same = |seen: &Seen| {
        let (first, second) = (seen.hellos.first()?, seen.hellos.get(1)?);
        Some(second.reconnecting && second.instance_id == first.instance_id)
    };
    if !scene.until("connect again", is_the_same).await? {
        return Err(
            "it came back as a new process; keep `instance_id`, and set `reconnecting`".into()
        );
    }
    scene.reports_session("its turn again", |it| it.prompts == 1).await.map(drop)
}

async fn goodbye(scene: &mut Scene) -> Played {
    scene.does(&["goodbye"]).await?;
    scene.until("say goodbye", |seen| seen.has_said_goodbye.then_some(())).await?;
    scene.refuses("prompt chat", "after its goodbye").await
}

async fn replaced(scene: &mut Scene) -> Played {
    let details = ErrorDetails::with_error_info(
        "RUNTIME_REPLACED",
        wakeline_proto::ERROR_DOMAIN,
        HashMap::new(),
    );
    let rejection = Status::with_error_details(Code::FailedPrecondition, "it is replaced", details);
    // As session-health does, since a stream that ends under a write may lose its status.
    scene.seen.send_modify(|seen| seen.rejection = Some(rejection.clone()));
    scene.seen.borrow().send(Err(rejection));
    // Nothing shows when it has read that, so it has the whole of the patience.
    scene.comes_to_refuse("prompt chat", "after a later process had taken its id").await
}

/// Starts an agent that makes no progress, and gives its clock's stamp.
async fn stalled(scene: &mut Scene, kind: &str) -> Played<u64> {
    scene
        .does(&["prompt chat", &format!("{kind} chat {}", JobId::random()), "finish chat"])
        .await?;
    scene.reports("the agent's clock", |it| Some(it.agents.first()?.silences.first()?.stamp)).await
}

async fn obeyed_abort(scene: &mut Scene) -> Played {
    let stamp = stalled(scene, "agent").await?;
    scene.propose(stamp).await?;
    scene
        .until("report that the agent obeyed", |seen| {
            seen.stages.contains(&AgentStage::Obeyed).then_some(())
        })
        .await?;
    scene.reports_session("that its session is free", |it| it.holds.is_empty()).await.map(drop)
}

async fn void_abort(scene: &mut Scene) -> Played {
    let stamp = stalled(scene, "agent").await?;
    scene.does(&["tick chat"]).await?;
    scene.propose(stamp).await?;
    scene.does(&["prompt chat"]).await?;
    scene.reports_session("the turn", |it| it.prompts == 1).await?;
    let was_left_alone = scene.seen.borrow().stages == [AgentStage::Running];
    was_left_alone.then_some(()).ok_or("it aborted an agent that had made progress".into())
}

async fn ignored_abort(scene: &mut Scene) -> Played {
    let stamp = stalled(scene, "deaf-agent").await?;
    scene.propose(stamp).await?;
    let holds = scene.reports("that the agent ignored its abort", |it| {
        (it.agents.first()?.stage == AgentStage::Ignored)
            .then_some(it.sessions.first()?.holds.len())
    });
    (holds.await? > 0)
        .then_some(())
        .ok_or("it reported no hold for an agent that may still be acting".into())
}
