//! Whether a wake will come. A model decides from these words whether to end its turn.

use std::time::Duration;

use wakeline_adapters::Speaker;
use wakeline_client::{Client, ContinuationSpec, ContinuationState, Conversation};

/// A job can be started and seen while the dispatcher is down.
pub(crate) const DISPATCHER_PATIENCE: Duration = Duration::from_secs(5);

/// What the agent's adapter says of the one who is asking.
#[derive(Debug, Clone, Default)]
pub struct Prospect {
    /// Why its conversation cannot be woken as things stand.
    pub obstacle: Option<String>,
    pub speaker: Speaker,
    /// Its host is only a name that someone typed, and may not exist.
    pub host_is_unverified: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outlook {
    Coming {
        /// Such as "when it ends".
        when: String,
        speaker: Speaker,
    },
    OnItsWay,
    /// The conversation is being given the result now.
    Read,
    /// Registered, and kept from the conversation for this reason.
    Held(String),
    Never(String),
    Unknown,
}

impl Outlook {
    pub fn coming(wake: &ContinuationSpec, speaker: Speaker) -> Self {
        Self::Coming { when: occasion(wake).into(), speaker }
    }

    pub async fn of(
        wake: &ContinuationSpec,
        state: ContinuationState,
        prospect: Prospect,
        client: &Client,
    ) -> Self {
        use ContinuationState::*;
        match state {
            Waiting | Pending | Claimed if wake.record_only => {
                Self::Never("the result is only recorded, and starts no turn".into())
            }
            Waiting | Pending => match hindrance(&wake.conversation, &prospect, client).await {
                Some(hindered) => hindered,
                None if state == Pending && wake.group.is_none() => Self::OnItsWay,
                None => Self::coming(wake, prospect.speaker),
            },
            Claimed => Self::OnItsWay,
            DeliveryUnknown => Self::Never("its one wake may have arrived already".into()),
            Delivered => Self::Never("its one wake has been delivered".into()),
            Cancelled => Self::Never("its wake was cancelled".into()),
            Failed => Self::Never("its wake could not be delivered".into()),
        }
    }

    /// For a job that has yet to say that it is ready.
    pub fn once_ready_too(self) -> Self {
        match self {
            Self::Coming { when, speaker } => {
                Self::Coming { when: format!("when it is ready, and once {when}"), speaker }
            }
            other => other,
        }
    }

    /// For an answer that holds the job's result, and so cancels a wake that has not left.
    pub fn once_read(self) -> Self {
        match self {
            Self::Coming { .. } | Self::OnItsWay | Self::Held(_) | Self::Unknown => Self::Read,
            other => other,
        }
    }

    pub fn will_wake(&self) -> bool {
        matches!(
            self,
            Self::Coming { speaker: Speaker::Main | Speaker::Either, .. } | Self::OnItsWay
        )
    }

    /// `other` is the conversation to be woken, unless that is the reader's own. `check` is how to
    /// look at the job without a wake, unless it has ended.
    pub fn words(&self, other: Option<&Conversation>, check: Option<&str>) -> String {
        let whom = other.map_or("This conversation".to_owned(), Conversation::to_string);
        let instead = check.map(|how| format!(" Do not wait for a wake: check back with {how}."));
        let instead = instead.unwrap_or_default();
        match self {
            Self::Coming { when, speaker } => {
                let advice = other.map_or(" Do not poll: end your turn, or do other work.", |_| "");
                let promise = format!("{whom} will be woken once {when}.{advice}");
                let for_a_sub_agent = format!(
                    "no wake will come to you. If your task needs the result, check back with {}. \
                     Otherwise say in your report that the job is still running: the main \
                     conversation gets one wake {when}, unless you have read the result.",
                    check.unwrap_or("get_job")
                );
                match speaker {
                    Speaker::Main => promise,
                    Speaker::SubAgent => format!("You are a sub-agent, so {for_a_sub_agent}"),
                    Speaker::Either => {
                        format!("{promise} But if you are a sub-agent, {for_a_sub_agent}")
                    }
                }
            }
            Self::OnItsWay => "Its one wake is already on its way.".into(),
            Self::Read => "You have the result now, so do not wait for its wake.".into(),
            Self::Held(why) => format!("{whom} cannot be woken as things stand: {why}.{instead}"),
            Self::Never(why) => format!("No wake will come: {why}.{instead}"),
            Self::Unknown => {
                format!("Wakeline cannot tell just now whether a wake will come.{instead}")
            }
        }
    }
}

fn occasion(wake: &ContinuationSpec) -> &'static str {
    match (wake.group.is_some(), wake.fail_fast, wake.only_on_failure) {
        (false, _, false) => "when it ends",
        (false, _, true) | (true, true, true) => "if it fails",
        (true, false, false) => "when all the jobs of its group have ended",
        (true, false, true) => "if it fails, when all the jobs of its group have ended",
        (true, true, false) => {
            "when all the jobs of its group have ended, or as soon as this one fails"
        }
    }
}

/// What keeps every wake from the conversation, by its adapter's word or the dispatcher's records.
async fn hindrance(
    conversation: &Conversation,
    prospect: &Prospect,
    client: &Client,
) -> Option<Outlook> {
    if let Some(why) = &prospect.obstacle {
        return Some(Outlook::Held(why.clone()));
    }
    let client = client.clone().with_timeout(DISPATCHER_PATIENCE);
    let Ok(status) = client.conversation(conversation).await else {
        return prospect.host_is_unverified.then_some(Outlook::Unknown);
    };
    let remedy =
        format!("the user can end that with `wakeline conversation resume {conversation}`");
    let why = match (status.paused_at, status.budget_returns_at) {
        (Some(_), _) => Some(format!("it is paused; {remedy}")),
        (None, Some(at)) => {
            Some(format!("its budget is spent until {}; {remedy}", at.format("%F %R UTC")))
        }
        (None, None) => (status.host_offline && prospect.host_is_unverified).then(|| {
            let host = &conversation.host;
            format!("no host named {host} is attached; the wake is kept until one is")
        }),
    };
    why.map(Outlook::Held)
}
