//! The same stories for every agent, each in its real terminal UI and with a real model's name. Each
//! checks what the model was promised, and then counts the turns that reach it.

mod agents;
mod background;
mod leaving;
mod one_turn;
mod scene;
mod staying;

use agents::Agent;

macro_rules! every_story_for {
    ($($name:ident: $agent:expr),* $(,)?) => {$(
        mod $name {
            use super::*;

            #[tokio::test]
            async fn idle_mid_turn_sub_agent_lost_answer_and_failed_wake() {
                staying::all($agent).await;
            }

            #[tokio::test]
            async fn quick_ready_quiet_grouped_and_overrun() {
                background::all($agent).await;
            }

            #[tokio::test]
            async fn closed_killed_and_rebooted() {
                leaving::all($agent).await;
            }
        }
    )*};
}

every_story_for! {
    claude_code: Agent::Claude,
    codex_cli: Agent::Codex,
    opencode_1: Agent::Opencode,
    opencode_2: Agent::Opencode2,
    pi: Agent::Pi,
    qwen_code: Agent::Qwen,
}
