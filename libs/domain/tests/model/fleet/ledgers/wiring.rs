//! What each event does with each kind of ledger, with every guard or without one.

use wakeline_domain::{
    Answer, Carried, ContinuationId, ContinuationState, DeliveryId, DeliveryState, LedgerId,
    Reason, Refusal, Settlement, Standing, ledger::Ledger,
};

use super::world::{DELIVERIES, Event, Offer, Row, Tables, Task, World, uuid};
use crate::dispatcher::Members;

const NOT_STARTED: Settlement = Settlement::NotStarted(Refusal::NotReceived);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    File,
    Wakeline,
    Database,
}

/// A guard that is left out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Without {
    /// A ledger keeps no continuations.
    Continuations,
    TheJournal,
    /// The journal is believed after a reboot, which has lost its end.
    TheBootId,
    RenamingWhenTorn,
    /// A replica starts without asking, and the dispatcher still takes its silence for "not started".
    Asking,
    /// The dispatcher takes every silence for a doubt.
    SettlingTheUnbegun,
    NotingTheRestore,
    /// The message is stored even if its record cannot be.
    OneTransaction,
    /// A replica says "not started" of a delivery that has no row, and writes none.
    TheSharedFence,
}

#[derive(Debug)]
pub struct Ledgers(pub Place, pub Option<Without>);

impl Ledgers {
    fn has(&self, guard: Without) -> bool {
        self.1 != Some(guard)
    }

    fn conclude(&self, world: &mut World, at: usize, is_accepted: bool) {
        let answer = if is_accepted {
            Answer::Accepted
        } else {
            Answer::NotStarted(Refusal::NotReceived, String::new())
        };
        world.ledger.conclude(&world.named(at), &answer);
        let stands = if self.0 == Place::Database {
            *world.shared[at].get_or_insert(is_accepted)
        } else {
            is_accepted
        };
        world.answers.insert((at, stands));
        world.tasks[at] = None;
    }

    fn receive(&self, world: &mut World, at: usize) {
        let Offer { members, earlier, .. } = world.offers[at];
        if self.0 == Place::Database {
            let forgotten =
                if self.has(Without::Continuations) { world.forgotten(at) } else { Vec::new() };
            match forgotten.is_empty() && world.shared[at] != Some(true) {
                true => world.tasks[at] = Some(Task::Called),
                false => self.conclude(world, at, false),
            }
            return world.reminders.extend(forgotten);
        }
        let kept = members.iter().filter(|_| self.has(Without::Continuations));
        let carried = Carried {
            continuation_ids: kept.map(|wake| ContinuationId(uuid(wake))).collect(),
            earlier_delivery_ids: Members(earlier).iter().map(|it| DeliveryId(uuid(it))).collect(),
        };
        let (step, _) = world.ledger.offer(&world.named(at), &carried);
        world.say(at, step);
    }

    fn step(&self, world: &mut World, at: usize) -> Option<()> {
        match world.tasks[at]? {
            Task::Uncalled if self.0 == Place::Wakeline && self.has(Without::Asking) => {
                let is_open = |row: &&mut Row| {
                    matches!(row.state, DeliveryState::Claimed | DeliveryState::Unknown)
                };
                let Some(row) = world.tables.rows[at].as_mut().filter(is_open) else {
                    self.conclude(world, at, false);
                    return Some(());
                };
                (row.awaits_begin, world.was_called[at]) = (false, true);
                // Both wakes are older than any restore.
                world.tasks[at] = (!world.is_restored || !self.has(Without::NotingTheRestore))
                    .then_some(Task::Called);
            }
            Task::Uncalled => (world.tasks[at], world.was_called[at]) = (Some(Task::Called), true),
            Task::Called if self.0 == Place::Database => {
                let is_free = world.shared[at].is_none()
                    && (world.forgotten(at).is_empty() || !self.has(Without::Continuations));
                if is_free || !self.has(Without::OneTransaction) {
                    world.turns[at] += 1;
                }
                world.shared[at] = world.shared[at].or(is_free.then_some(true));
                world.tasks[at] = Some(Task::Stored);
            }
            Task::Called => {
                (world.tasks[at], world.turns[at]) = (Some(Task::Stored), world.turns[at] + 1)
            }
            Task::Stored => self.conclude(world, at, self.0 != Place::Database),
        }
        Some(())
    }

    fn restart(&self, world: &mut World, mishap: Event) {
        let tasks = std::mem::take(&mut world.tasks);
        let renamed = LedgerId(uuid(1));
        match (self.0, mishap) {
            (Place::Database, _) => {}
            (Place::Wakeline, _) => world.ledger = Ledger::new(renamed),
            (_, Event::Tear) => {
                let kept =
                    world.ledger.records().take(world.ledger.records().len().saturating_sub(1));
                world.ledger = Ledger::restore(world.ledger.id(), None, kept.cloned());
                if self.has(Without::RenamingWhenTorn) {
                    world.ledger.rename(renamed);
                }
            }
            _ => {
                let seems_uncalled = |task: &Option<Task>| match mishap {
                    Event::Reboot => task.is_some() && !self.has(Without::TheBootId),
                    _ => *task == Some(Task::Uncalled) && self.has(Without::TheJournal),
                };
                let uncalled = tasks.iter().enumerate().filter(|(_, task)| seems_uncalled(task));
                uncalled.for_each(|(at, _)| world.ledger.never_began(DeliveryId(uuid(at))));
            }
        }
    }

    /// `None` if the event cannot happen now.
    pub fn play(&self, world: &mut World, event: Event) -> Option<()> {
        let only = |is_so: bool| is_so.then_some(());
        let Tables { wakes, rows } = world.tables;
        match event {
            Event::Claim(members) => {
                only(
                    world.offers.len() < DELIVERIES
                        && members.iter().all(|wake| wakes[wake].is_pending()),
                )?;
                only(rows.iter().flatten().all(|row| row.state != DeliveryState::Claimed))?;
                let has_any =
                    |at: &usize| rows[*at].is_some_and(|row| row.members.0 & members.0 != 0);
                let earlier = (0..DELIVERIES).filter(has_any).map(|at| 1 << at).sum();
                let awaits_begin =
                    self.0 == Place::Wakeline && self.has(Without::SettlingTheUnbegun);
                world.tables.rows[world.offers.len()] =
                    Some(Row { state: DeliveryState::Claimed, members, awaits_begin });
                members.iter().for_each(|wake| {
                    world.tables.wakes[wake] = Standing::new(ContinuationState::Claimed, None)
                });
                world.offers.push(Offer { members, ledger_id: world.ledger.id(), earlier });
            }
            Event::Receive(at) => only(at < world.offers.len() && world.tasks[at].is_none())
                .map(|()| self.receive(world, at))?,
            Event::Step(at) => self.step(world, at)?,
            Event::Refuse(at) => only(world.tasks[at] == Some(Task::Called))
                .map(|()| self.conclude(world, at, false))?,
            Event::Query(at) if self.0 == Place::Database => {
                only(rows[at]?.state == DeliveryState::Unknown)?;
                let stands = world.shared[at].unwrap_or(false);
                world.shared[at] =
                    world.shared[at].or(self.has(Without::TheSharedFence).then_some(false));
                world.answers.insert((at, stands));
            }
            Event::Query(at) => {
                only(rows[at]?.state == DeliveryState::Unknown && world.tasks[at].is_none())?;
                let (step, _) = world.ledger.query(&world.named(at));
                world.say(at, step);
            }
            Event::Hear(at, is_accepted) => {
                only(world.answers.contains(&(at, is_accepted)))?;
                world.settle(at, if is_accepted { Settlement::Accepted } else { NOT_STARTED })?;
            }
            Event::Recover(at, members) => {
                only(world.reminders.contains(&(at, members.0)))?;
                let pending = Members(
                    members
                        .iter()
                        .filter(|wake| wakes[*wake].is_pending())
                        .map(|wake| 1 << wake)
                        .sum(),
                );
                only(pending.0 != 0)?;
                let row = world.tables.rows[at].get_or_insert(Row {
                    state: DeliveryState::Unknown,
                    members: pending,
                    awaits_begin: false,
                });
                row.members.0 |= pending.0;
                pending
                    .iter()
                    .for_each(|wake| world.tables.wakes[wake] = wakes[wake].rejoin(row.state));
            }
            Event::Lapse(at) => {
                only(rows[at]?.state == DeliveryState::Claimed)?;
                world.settle(
                    at,
                    Settlement::of_silence(Reason::ClaimLapsed, rows[at]?.awaits_begin),
                )?;
            }
            Event::Crash | Event::Reboot | Event::Tear => {
                only(
                    world.mishap.replace(event).is_none()
                        && (event == Event::Crash || self.0 == Place::File),
                )?;
                // What a ledger has lost, it cannot tell a restored database.
                only(event != Event::Tear || world.backup.is_none() && !world.is_restored)?;
                self.restart(world, event);
            }
            Event::BackUp => {
                only(
                    world.backup.is_none()
                        && !world.is_restored
                        && world.mishap != Some(Event::Tear),
                )?;
                world.backup = Some(world.tables);
            }
            Event::Restore => (world.tables, world.is_restored) = (world.backup.take()?, true),
        }
        Some(())
    }
}
