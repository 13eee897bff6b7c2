//! `wakeline conversation`.

use serde_json::json;
use wakeline_client::{Conversation, ConversationId, ConversationStatus};

use crate::{
    Exit, Globals,
    output::{ago, print, span, until},
    wake::with_real_name,
};

#[derive(clap::Subcommand)]
pub enum ConversationCommand {
    /// Show whether a conversation is paused, over its budget, or succeeded by another
    Show(Named),
    /// Hold its wakes back. Nothing is dropped
    Pause(Named),
    /// End its pause and start its budget afresh, so that what was held back comes now
    Resume(Named),
    /// Say that its history is gone, and cancel its open wakes
    Reset(Named),
    /// Say that it goes on under another id, which gets its wakes, its pause and its budget
    Successor {
        #[command(flatten)]
        named: Named,
        /// The new id, on the same host
        successor: ConversationId,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// The conversation, such as codex:ID
    #[arg(value_name = "HOST:ID")]
    conversation: Conversation,
}

impl ConversationCommand {
    pub async fn run(self, globals: &Globals) -> Exit {
        let client = globals.client().await?;
        let real = |named: &Named| with_real_name(named.conversation.clone(), globals);
        let status = match &self {
            Self::Show(named) => client.conversation(&real(named)?).await?,
            Self::Pause(named) => client.pause_conversation(&real(named)?).await?,
            Self::Resume(named) => client.resume_conversation(&real(named)?).await?,
            Self::Reset(named) => client.reset_conversation(&real(named)?).await?,
            Self::Successor { named, successor } => {
                client.name_successor(&real(named)?, successor).await?
            }
        };
        let value = json!({
            "host": status.conversation.host,
            "conversation_id": status.conversation.id,
            "paused_at": status.paused_at,
            "budget_returns_at": status.budget_returns_at,
            "successor_id": status.successor,
            "host_offline": status.host_offline,
        });
        let cancelled =
            if let Self::Reset(_) = self { "Its open wakes are cancelled. " } else { "" };
        print(globals, value, format!("{cancelled}{}", describe(&status)))
    }
}

fn describe(status: &ConversationStatus) -> String {
    let name = &status.conversation;
    match (&status.successor, status.paused_at, status.budget_returns_at) {
        (Some(next), ..) => {
            format!("{name} goes on as {}:{next}, which gets its wakes.", name.host)
        }
        (None, Some(at), _) => format!("{name} was paused {}. Its wakes wait.", ago(at)),
        (None, None, Some(at)) => {
            format!("{name} has spent its budget. Its wakes wait for {}.", span(until(at)))
        }
        (None, None, None) if status.host_offline => {
            format!(
                "{name} is not paused. Its wakes wait for a host named {} to attach.",
                name.host
            )
        }
        (None, None, None) => format!("{name} is woken as usual."),
    }
}
