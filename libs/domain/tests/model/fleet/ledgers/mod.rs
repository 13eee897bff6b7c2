//! Two wakes and each kind of ledger, through a crash, a torn file and a database that is restored.
//!
//! A write to a ledger takes no time here, since the other search covers that. What was sent can arrive
//! at any later time, any number of times, or never.

mod wiring;
mod world;

use std::collections::BTreeSet;

use stateright::{Model, Property};
use wakeline_domain::{
    ContinuationState, DeliveryState, LedgerId, Reason, Standing,
    ledger::{Ledger, Mark},
};
use wiring::{Ledgers, Place, Without};
use world::{DELIVERIES, Event, Tables, World, uuid};

use super::{breaks, keeps_every_promise};
use crate::dispatcher::Members;

const ONE_TURN: &str = "no continuation gets two turns";
const DELIVERED_IS_TRUE: &str = "a delivered continuation has had its turn";
const LITTLE_DOUBT: &str =
    "only a start that was called is left in doubt, and with a shared ledger none";

impl Ledgers {
    fn has_little_doubt(&self, world: &World) -> bool {
        (0..world.offers.len()).all(|at| {
            let is_unknown =
                world.tables.rows[at].is_some_and(|row| row.state == DeliveryState::Unknown);
            match self.0 {
                Place::Wakeline => !is_unknown || world.was_called[at] || world.is_restored,
                Place::File => {
                    let is_starting = world
                        .ledger
                        .records()
                        .any(|it| it.delivery_id.0 == uuid(at) && it.mark == Mark::Starting);
                    !is_starting
                        || world.tasks[at].is_some()
                        || world.was_called[at]
                        || world.mishap != Some(Event::Crash)
                }
                Place::Database => {
                    let mut world = world.clone();
                    let round = [Event::Query(at), Event::Hear(at, true), Event::Hear(at, false)];
                    round.into_iter().for_each(|event| _ = self.play(&mut world, event));
                    world.tables.rows[at].is_none_or(|row| row.state != DeliveryState::Unknown)
                }
            }
        })
    }
}

impl Model for Ledgers {
    type State = World;
    type Action = Event;

    fn init_states(&self) -> Vec<World> {
        let pending = Standing::new(ContinuationState::Pending, None);
        vec![World {
            tables: Tables { wakes: [pending; 2], rows: [None; DELIVERIES] },
            backup: None,
            is_restored: false,
            offers: Vec::new(),
            ledger: Ledger::new(LedgerId(uuid(0))),
            shared: Default::default(),
            tasks: Default::default(),
            answers: BTreeSet::new(),
            reminders: BTreeSet::new(),
            turns: Default::default(),
            was_called: Default::default(),
            mishap: None,
        }]
    }

    fn actions(&self, world: &World, actions: &mut Vec<Event>) {
        use Event::*;
        // The wakes are alike, so the first delivery has the first; the last has what is left over.
        let groups: &[u8] = [&[0b01, 0b11][..], &[0b01, 0b11], &[0b10], &[]][world.offers.len()];
        actions.extend(groups.iter().map(|members| Claim(Members(*members))));
        for at in 0..world.offers.len() {
            actions.extend([
                Receive(at),
                Step(at),
                Refuse(at),
                Query(at),
                Hear(at, true),
                Hear(at, false),
                Lapse(at),
            ]);
        }
        actions.extend(world.reminders.iter().map(|(at, members)| Recover(*at, Members(*members))));
        actions.extend([Crash, Reboot, Tear, BackUp, Restore]);
    }

    fn next_state(&self, world: &World, event: Event) -> Option<World> {
        let mut next = world.clone();
        self.play(&mut next, event).map(|()| next)
    }

    /// Only a flawed wiring gets here, and its search must end too.
    fn within_boundary(&self, world: &World) -> bool {
        world.turns.iter().all(|turns| *turns <= 2)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::<Self>::always(ONE_TURN, |_, world| {
                (0..2).all(|wake| world.turns_of(wake) <= 1)
            }),
            Property::<Self>::always(DELIVERED_IS_TRUE, |_, world| {
                (0..2).all(|wake| {
                    world.tables.wakes[wake].state != ContinuationState::Delivered
                        || world.turns_of(wake) > 0
                })
            }),
            Property::<Self>::always(LITTLE_DOUBT, |model, world| model.has_little_doubt(world)),
            Property::<Self>::sometimes(
                "a restored database learns of a delivery that it had lost",
                |_, world| {
                    world.tables.wakes[0].reason == Some(Reason::Restored) && world.turns[0] == 1
                },
            ),
            Property::<Self>::sometimes(
                "a wake is delivered after a crash has cut its first delivery short",
                |_, world| {
                    world.mishap.is_some()
                        && world.turns[..2] == [0, 1]
                        && world.tables.wakes[0].state == ContinuationState::Delivered
                },
            ),
        ]
    }
}

#[test]
fn a_file_keeps_a_wake_to_one_turn_through_a_crash_a_tear_and_a_restore() {
    keeps_every_promise(Ledgers(Place::File, None));
}

#[test]
fn so_does_the_ledger_in_wakeline() {
    keeps_every_promise(Ledgers(Place::Wakeline, None));
}

#[test]
fn so_does_one_in_the_hosts_database_and_it_leaves_nothing_unknown() {
    keeps_every_promise(Ledgers(Place::Database, None));
}

#[test]
fn each_guard_of_a_ledger_is_needed() {
    use {Place::*, Without::*};
    for (place, guard, promise) in [
        (File, Continuations, ONE_TURN),
        (File, TheJournal, LITTLE_DOUBT),
        (File, TheBootId, ONE_TURN),
        (File, RenamingWhenTorn, ONE_TURN),
        (Wakeline, Asking, ONE_TURN),
        (Wakeline, SettlingTheUnbegun, LITTLE_DOUBT),
        (Wakeline, NotingTheRestore, ONE_TURN),
        (Database, Continuations, ONE_TURN),
        (Database, OneTransaction, ONE_TURN),
        (Database, TheSharedFence, ONE_TURN),
    ] {
        breaks(Ledgers(place, Some(guard)), promise);
    }
}
