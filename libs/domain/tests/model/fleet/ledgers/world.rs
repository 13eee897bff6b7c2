//! The state that is searched, and the events that change it.

use std::{collections::BTreeSet, time::Duration};

use uuid::Uuid;
use wakeline_domain::{
    Answer, Backoff, Delivery, DeliveryId, DeliveryState, LedgerId, RetryPolicy, Settlement,
    Standing, Timestamp,
    ledger::{Ledger, Step},
};

use crate::dispatcher::Members;

pub const DELIVERIES: usize = 3;
const POLICY: RetryPolicy = RetryPolicy {
    attempts: 9,
    backoff: Backoff { first: Duration::ZERO, longest: Duration::ZERO },
    probe: Duration::ZERO,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Row {
    pub state: DeliveryState,
    pub members: Members,
    pub awaits_begin: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tables {
    pub wakes: [Standing; 2],
    pub rows: [Option<Row>; DELIVERIES],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Offer {
    pub members: Members,
    pub ledger_id: LedgerId,
    /// A bit for each delivery that the database had when this one was claimed.
    pub earlier: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Task {
    Uncalled,
    Called,
    Stored,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct World {
    pub tables: Tables,
    pub backup: Option<Tables>,
    pub is_restored: bool,
    pub offers: Vec<Offer>,
    /// The replica's own. With a ledger in the host's database, the replica holds nothing but its tasks,
    /// so any other may answer a query at any time.
    pub ledger: Ledger,
    /// In the host's database: whether each delivery is accepted.
    pub shared: [Option<bool>; DELIVERIES],
    pub tasks: [Option<Task>; DELIVERIES],
    /// What has been said of each delivery: that it is accepted, or is not started.
    pub answers: BTreeSet<(usize, bool)>,
    /// A forgotten delivery, and those of its members that were offered again.
    pub reminders: BTreeSet<(usize, u8)>,
    pub turns: [u8; DELIVERIES],
    pub was_called: [bool; DELIVERIES],
    pub mishap: Option<Event>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Event {
    Claim(Members),
    Receive(usize),
    Step(usize),
    Refuse(usize),
    Query(usize),
    Hear(usize, bool),
    Recover(usize, Members),
    Lapse(usize),
    Crash,
    Reboot,
    Tear,
    BackUp,
    Restore,
}

pub fn uuid(number: usize) -> Uuid {
    Uuid::from_u128(number as u128)
}

impl World {
    pub fn named(&self, at: usize) -> Delivery {
        let (id, chat) = (DeliveryId(uuid(at)), "chat".parse().expect("a valid id"));
        Delivery::new(id, chat, self.offers[at].ledger_id, Timestamp::UNIX_EPOCH)
    }

    pub fn turns_of(&self, wake: usize) -> u8 {
        self.offers
            .iter()
            .zip(self.turns)
            .filter(|(it, _)| it.members.has(wake))
            .map(|(_, turns)| turns)
            .sum()
    }

    pub fn settle(&mut self, at: usize, settlement: Settlement) -> Option<()> {
        let Row { state, members, .. } = self.tables.rows[at].as_mut()?;
        let wakes = self.tables.wakes.iter_mut().enumerate().filter(|(wake, _)| members.has(*wake));
        state.settle(settlement, wakes.map(|(_, standing)| standing), &POLICY).then_some(())
    }

    pub fn say(&mut self, at: usize, step: Step) {
        let is_accepted = match step {
            Step::Start => return self.tasks[at] = Some(Task::Uncalled),
            Step::Say(answer) => answer == Answer::Accepted,
            Step::Look(_) if self.turns[at] > 0 => true,
            Step::Look(_) => return,
            Step::Remind(forgotten) => {
                self.reminders.extend(forgotten.iter().map(|begun| {
                    let members = begun.continuation_ids.iter().map(|id| 1 << id.0.as_u128());
                    (begun.delivery_id.0.as_u128() as usize, members.sum())
                }));
                false
            }
        };
        self.answers.insert((at, is_accepted));
    }

    /// The accepted deliveries in the host's database that this offer overlaps, and does not name.
    pub fn forgotten(&self, at: usize) -> Vec<(usize, u8)> {
        let Offer { members, earlier, .. } = self.offers[at];
        let others = (0..self.offers.len())
            .filter(|it| *it != at && self.shared[*it] == Some(true) && earlier >> it & 1 == 0);
        others
            .map(|it| (it, self.offers[it].members.0 & members.0))
            .filter(|(_, shared)| *shared != 0)
            .collect()
    }
}
