//! What stands between a conversation and its wakes: a pause, its budget, or a successor.

use chrono::TimeDelta;

use crate::{Conversation, ConversationId, Timestamp};

/// How many turns a conversation's wakes may start. Zero is no limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    pub per_hour: u32,
    pub per_day: u32,
}

impl Budget {
    /// How many of a conversation's latest turns can matter.
    pub fn turns_to_know(self) -> u32 {
        self.per_hour.max(self.per_day)
    }

    /// When it next allows a turn after these, or `None` if it does now.
    pub fn returns_at(self, mut turns: Vec<Timestamp>, now: Timestamp) -> Option<Timestamp> {
        turns.sort_unstable_by(|a, b| b.cmp(a));
        let limits = [(self.per_hour, TimeDelta::hours(1)), (self.per_day, TimeDelta::days(1))];
        let leaves_window =
            |(most, window): (u32, _)| Some(*turns.get(most.checked_sub(1)? as usize)? + window);
        limits.into_iter().filter_map(leaves_window).max().filter(|&at| at > now)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConversationStatus {
    pub conversation: Conversation,
    pub paused_at: Option<Timestamp>,
    /// The name of the token that paused it. Empty if that is not known.
    pub paused_by: String,
    /// Absent while the budget allows a turn.
    pub budget_returns_at: Option<Timestamp>,
    pub successor: Option<ConversationId>,
    /// No host of its name is attached.
    pub host_offline: bool,
}

/// What becomes of a conversation's pending wakes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gate<'a> {
    Open,
    Paused,
    OverBudget { until: Timestamp },
    Moved { to: &'a ConversationId },
}

impl ConversationStatus {
    pub fn gate(&self) -> Gate<'_> {
        match (&self.successor, self.paused_at, self.budget_returns_at) {
            (Some(to), ..) => Gate::Moved { to },
            (None, Some(_), _) => Gate::Paused,
            (None, None, Some(until)) => Gate::OverBudget { until },
            (None, None, None) => Gate::Open,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(n: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + TimeDelta::minutes(n)
    }

    #[test]
    fn the_budget_returns_when_enough_turns_have_left_every_window() {
        let budget = Budget { per_hour: 2, per_day: 3 };
        let returns = |turns: &[i64], now| {
            budget.returns_at(turns.iter().copied().map(minute).collect(), minute(now))
        };
        assert_eq!(returns(&[0], 1), None);
        assert_eq!(returns(&[10, 0], 59), Some(minute(60)));
        assert_eq!(returns(&[0, 10], 60), None);
        assert_eq!(returns(&[0, 10, 60], 61), Some(minute(24 * 60)));
    }

    #[test]
    fn zero_is_no_limit() {
        let turns = vec![minute(0); 5];
        assert_eq!(Budget { per_hour: 0, per_day: 0 }.returns_at(turns.clone(), minute(0)), None);
        let hourly = Budget { per_hour: 5, per_day: 0 };
        assert_eq!(hourly.returns_at(turns, minute(0)), Some(minute(60)));
    }
}
