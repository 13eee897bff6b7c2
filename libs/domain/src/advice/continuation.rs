use super::{Advice, Quote, Step, built_in, short};
use crate::{Continuation, ContinuationState, Conversation, Reason, TurnState};

impl Continuation {
    /// `due_in` is the time until `due_at`, in words.
    pub fn advice(&self, quote: Quote, due_in: &str) -> Advice {
        Advice::new(meaning(self, due_in), self.steps(quote))
    }

    /// The first leads to a wake, where any can.
    fn steps(&self, quote: Quote) -> Vec<Step> {
        use ContinuationState::*;
        let (id, job) = (short(self.id), short(self.job_id));
        let name = quote(self.conversation.to_string());
        let cancel = Step::new(
            format!("continuation cancel {id}"),
            "Drops this wake for good. The job's result is kept.",
        );
        let elsewhere = Step::new(
            format!("continuation add {job} --wake HOST:CONVERSATION"),
            "Wakes another conversation with the result. This wake stays until you cancel it.",
        );
        let retry = |effect| Step::new(format!("continuation retry {id}"), effect);
        match (self.state, self.known_reason()) {
            (Waiting, _) => vec![Step::look(format!("why {job}"))],
            (Pending, Some(Reason::HostOffline)) if !self.detail.is_empty() => {
                vec![Step::look(format!("why {name}")), elsewhere, cancel]
            }
            (Pending, Some(Reason::HostOffline)) if built_in(&self.conversation.host).is_some() => {
                let up = "Starts the host. Run it on the agent's machine.";
                vec![Step::on_a_machine("up", up), elsewhere, cancel]
            }
            (Pending, Some(Reason::HostOffline | Reason::Busy | Reason::Backoff)) => {
                vec![elsewhere, cancel]
            }
            (Pending, Some(Reason::EarlierDelivery)) => vec![Step::look(format!(
                "continuation list --state claimed,delivery_unknown --conversation {name}"
            ))],
            (Pending, Some(Reason::Paused | Reason::OverBudget)) => {
                vec![self.conversation.resuming(quote)]
            }
            (Pending, Some(Reason::Group)) => {
                vec![Step::look(format!("continuation list --state waiting --conversation {name}"))]
            }
            (Failed, Some(Reason::Refused | Reason::HostUnsupported)) => {
                vec![elsewhere, cancel, retry("Fails again, unless you have mended the cause.")]
            }
            (Failed, _) => vec![retry("Offers it to its host again."), elsewhere, cancel],
            (DeliveryUnknown, _) => vec![
                Step::new(
                    format!("continuation resolve {id} --delivered"),
                    "For when the message is there. If it is not, this loses the wake.",
                ),
                Step::new(
                    format!("continuation resolve {id} --not-delivered --force"),
                    "For when the message is not there. If it is, this starts a second turn.",
                ),
            ],
            (Delivered, _) if self.troubled_turn().is_some() => {
                vec![Step::look(format!("job show {job}"))]
            }
            _ => Vec::new(),
        }
    }

    /// Its reason, unless that is one of a later release.
    pub fn known_reason(&self) -> Option<Reason> {
        self.reason.as_deref()?.parse().ok()
    }
}

impl Conversation {
    pub fn resuming(&self, quote: Quote) -> Step {
        let resume = format!("conversation resume {}", quote(self.to_string()));
        Step::new(resume, "Lets all of its wakes come now.")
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
                "The agent has it, and its turn has not begun. Open the conversation to let it."
            }
            Some(turn) if turn.state == TurnState::Queued => {
                return format!("The agent has it, and its turn has not begun: {}", turn.detail);
            }
            Some(turn) if turn.state == TurnState::Errored => {
                "The agent has it. Its turn ended in an error. It is never sent again, so tell the \
                 agent to go on."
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
            return format!("No host named {host} is attached. Start it, and the wake comes.");
        }
        (_, Some(Reason::Busy)) => {
            "Its conversation cannot take a turn yet. It comes when it can, so open it if it is closed."
        }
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
