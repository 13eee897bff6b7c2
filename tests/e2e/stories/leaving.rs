//! The stories in which the agent is gone when its job ends. They begin with an empty home.

use wakeline_harness::{Promise, Workbench};

use super::{agents::Agent, scene::Scene};

pub async fn all(agent: Agent) {
    let mut scene = Scene::begin(agent, Workbench::with_an_empty_home(agent.name()).await).await;
    closed(&mut scene).await;
    killed(&mut scene).await;
    rebooted(&mut scene).await;
}

async fn is_idle_with_a_job(scene: &Scene) -> Promise {
    let wake = scene.is_promised_a_wake().await;
    scene.speaks().await;
    // To leave Codex in mid-turn is to interrupt it, and it then holds its queue for the next message.
    if scene.agent == Agent::Codex {
        scene.codex_ends_its_turn().await;
    }
    wake
}

async fn closed(scene: &mut Scene) {
    let wake = is_idle_with_a_job(scene).await;
    scene.terminal.submit(scene.agent.quit()).await;
    if scene.agent == Agent::Claude {
        scene.terminal.shows("Exit and stop tasks").await;
        scene.terminal.answers("Exit and stop tasks", "Enter").await;
    }
    scene.terminal.exits().await;
    scene.let_check_end();
    scene.holds_back(&wake).await;
    scene.resume(&wake.session);
    scene.is_woken_once(&wake, "total: 41").await;
}

async fn killed(scene: &mut Scene) {
    let wake = is_idle_with_a_job(scene).await;
    scene.terminal.kill().await;
    scene.let_check_end();
    scene.holds_back(&wake).await;
    scene.resume(&wake.session);
    scene.is_woken_once(&wake, "total: 41").await;
}

/// Nobody types a `wakeline` command between the reboot and the wake.
async fn rebooted(scene: &mut Scene) {
    let wake = is_idle_with_a_job(scene).await;
    scene.user.reboots().await;
    scene.resume(&wake.session);
    scene.is_woken_once(&wake, "unknown").await;
}
