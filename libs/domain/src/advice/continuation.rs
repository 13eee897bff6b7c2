use super::{Advice, Quote, short};
use crate::{Continuation, ContinuationState, Reason, TurnState};

impl Continuation {
    /// `due_in` is the time until `due_at`, in words.
    pub fn advice(&self, quote: Quote, due_in: &str) -> Advice {
        use ContinuationState::*;
        let id = short(self.id);
        let commands = match (self.state, self.known_reason()) {
            (Waiting, _) => vec![format!("why {}", short(self.job_id))],
            (Pending, Some(Reason::HostOffline)) => {
                vec!["doctor".into(), format!("continuation cancel {id}")]
            }
            (Pending, Some(Reason::EarlierDelivery)) => {
                vec!["continuation list --state claimed,delivery_unknown".into()]
            }
            (Pending, Some(Reason::Paused | Reason::OverBudget)) => {
                vec![format!("conversation resume {}", quote(self.conversation.to_string()))]
            }
            (Pending, Some(Reason::Group)) => vec!["continuation list --state waiting".into()],
            (Failed, _) => vec![format!("continuation retry {id}")],
            (DeliveryUnknown, _) => ["--delivered", "--not-delivered --force"]
                .map(|word| format!("continuation resolve {id} {word}"))
                .into(),
            _ => Vec::new(),
        };
        Advice::new(meaning(self, due_in), commands)
    }

    /// Its reason, unless that is one of a later release.
    pub fn known_reason(&self) -> Option<Reason> {
        self.reason.as_deref()?.parse().ok()
    }
}

fn meaning(record: &Continuation, due_in: &str) -> String {
    use ContinuationState::*;
    let last = record.attempts.last();
    let turn = last.and_then(|attempt| attempt.turn.as_ref());
    let words = match (record.state, record.known_reason()) {
        (Waiting, _) => "Its job has not ended.",
        (Claimed, _) => "The host has the offer, and has not answered yet.",
        (Delivered, _) => match turn {
            Some(turn) if turn.state == TurnState::Queued && turn.detail.is_empty() => {
                "The agent has it, and its turn has not begun."
            }
            Some(turn) if turn.state == TurnState::Queued => {
                return format!("The agent has it, and its turn has not begun: {}", turn.detail);
            }
            _ => "The agent has it. It is never sent again.",
        },
        (DeliveryUnknown, _) if record.detail == crate::ledger::RESTORED => {
            return format!(
                "It may have had a turn that the backup lacks, under another marker. To settle it, \
                 look in the conversation for a message about job {}.",
                record.job_id
            );
        }
        (DeliveryUnknown, reason) => {
            let marker = last.map(|attempt| attempt.delivery_id.marker()).unwrap_or_default();
            let host = match reason {
                Some(Reason::CannotTell) => "The host cannot tell",
                _ => "The host is asked whenever it is attached",
            };
            return format!(
                "A turn may have begun, so nothing is sent again. {host}. To settle it yourself, \
                 look for {marker} in the conversation."
            );
        }
        (_, Some(Reason::HostOffline)) if !record.detail.is_empty() => {
            "It goes to its session's owner, or to whoever restores the session once that is retired."
        }
        (_, Some(Reason::HostOffline)) => {
            let host = &record.conversation.host;
            return format!("No host named {host} is attached. It is woken when one is.");
        }
        (_, Some(Reason::Busy)) => "Its conversation cannot take a turn yet. It comes when it can.",
        (_, Some(Reason::Backoff)) => "The host failed to start the turn, and will be asked again.",
        (_, Some(Reason::EarlierDelivery)) => "An earlier wake of this conversation is unsettled.",
        (_, Some(Reason::Gathering)) => "It is about to be offered, with any others that end soon.",
        (_, Some(Reason::Paused)) => "Its conversation is paused. The result is kept.",
        (_, Some(Reason::OverBudget)) => {
            return format!(
                "Its conversation has spent its budget of wakes. It comes in {due_in}."
            );
        }
        (_, Some(Reason::NextWake)) => {
            "It is a notice, and comes with the conversation's next wake."
        }
        (_, Some(Reason::Deferred)) => "Its conversation is waiting for the result in a call.",
        (_, Some(Reason::Group)) => {
            "It waits for the other jobs of its group, to share their turn."
        }
        (_, Some(Reason::AlreadyRead)) => "Its conversation has read the result already.",
        (_, Some(Reason::JobStopped)) => "Its conversation stopped the job.",
        (_, Some(Reason::ConversationReset)) => "Its conversation was reset.",
        (_, Some(Reason::Duplicate)) => {
            "Another wake carries this job, after a succession, a late result or a check-in."
        }
        (_, Some(Reason::Refused)) => "The host refused it for good. No turn began.",
        (_, Some(Reason::AttemptsExhausted)) => "The host failed every attempt. No turn began.",
        (_, Some(Reason::HostUnsupported)) => "The host cannot resume conversations.",
        (_, Some(Reason::Expired)) => "It was not delivered within a wake's life. No turn began.",
        (_, Some(Reason::FilteredOut)) => "The job succeeded, and it wakes only on failure.",
        (_, Some(Reason::CancelledByUser)) => "Somebody cancelled it. No turn began.",
        _ => "",
    };
    words.to_owned()
}
