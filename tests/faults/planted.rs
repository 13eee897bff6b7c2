//! The checker can fail: each kind of violation, planted in the history of a real run, is named.

use std::{collections::BTreeSet, fs};

use wakeline_client::{
    ContinuationId, ContinuationState::*, DeliveryId, DeliveryState, Disposition, JobState,
    LedgerId, Refusal,
};

use crate::{
    FLEET_RUN, SHORT_RUN,
    checker::{Breach, judge},
    facts::Facts,
    history::{Ending, Event, Journal, Record, Registered, Step, Turn},
    options::Options,
    run::Run,
};

/// No client reports this.
const FOREIGN: Ending = Ending { state: JobState::Lost, exit_code: None };

/// A history that passed, and in it a wake that had a turn to itself and nothing else happen to it.
struct Scene {
    history: Vec<Event>,
    wake: Registered,
    delivery: DeliveryId,
}

impl Scene {
    fn new() -> Self {
        SHORT_RUN.assert_passed();
        let facts = Facts::of(&SHORT_RUN.history);
        let is_plain = |turn: &&&Turn| {
            let wake = &facts.wakes[&turn.members[0].id];
            let is_untouched = wake.cancels.is_empty() && wake.told.len() == 2;
            // A planted outcome would change what such a sibling was owed.
            let mut all = facts.wakes.values().filter_map(|other| other.registered);
            let has_filter = all.any(|it| it.job == turn.members[0].job && it.only_on_failure);
            let is_alone = turn.members.len() == 1 && !has_filter;
            // A registration that had to be repeated may have been answered after the turn.
            let was_open = wake.told.first() != Some(&Delivered);
            is_alone && is_untouched && was_open && wake.refusals + wake.failures == 0
        };
        let turn = facts.turns.iter().find(is_plain).expect("no wake had a turn to itself");
        let wake = facts.wakes[&turn.members[0].id].registered.unwrap().clone();
        Self { history: SHORT_RUN.history.clone(), wake, delivery: turn.delivery }
    }

    fn turn(&mut self) -> &mut Turn {
        let found = self.history.iter_mut().find_map(|event| match event {
            Event::Turn(turn) if turn.delivery == self.delivery => Some(turn),
            _ => None,
        });
        found.unwrap()
    }

    fn last(&mut self) -> &mut Record {
        let found = self.history.iter_mut().find_map(|event| match event {
            Event::Final(record) if record.id == self.wake.id => Some(record),
            _ => None,
        });
        found.unwrap()
    }

    fn without_its_turn() -> Self {
        let mut scene = Self::new();
        let delivery = scene.delivery;
        scene.remove(|event| matches!(event, Event::Turn(turn) if turn.delivery == delivery));
        scene
    }

    fn remove(&mut self, is_it: impl Fn(&Event) -> bool) {
        self.history.retain(|event| !is_it(event));
    }

    fn add(&mut self, event: Event) {
        self.history.push(event);
    }

    fn host_says(&mut self, refusal: Refusal) {
        let (delivery, members) = (DeliveryId::random(), vec![self.wake.id]);
        self.add(Event::NotStarted { delivery, members, refusal });
    }

    #[track_caller]
    fn is_judged(&self, expected: &[Breach]) {
        let violations = judge(&Facts::of(&self.history));
        let found = BTreeSet::from_iter(violations.iter().map(|violation| violation.breach));
        assert_eq!(found, BTreeSet::from_iter(expected.iter().copied()), "{violations:#?}");
    }
}

#[test]
fn a_second_turn_is_caught_under_any_delivery() {
    for is_new_delivery in [false, true] {
        let mut scene = Scene::new();
        let mut again = scene.turn().clone();
        if is_new_delivery {
            again.delivery = DeliveryId::random();
        }
        scene.add(Event::Turn(again));
        scene.is_judged(&[Breach::DuplicateTurn]);
    }
}

#[test]
fn a_second_turn_is_caught_when_a_repeated_registration_made_a_second_continuation() {
    let (mut scene, id) = (Scene::new(), ContinuationId::random());
    let (mut again, last) = (scene.turn().clone(), scene.last().clone());
    again.members[0].id = id;
    scene.add(Event::Registered(Registered { id, ..scene.wake.clone() }));
    scene.add(Event::Turn(again));
    scene.add(Event::Final(Record { id, ..last }));
    scene.is_judged(&[Breach::DuplicateTurn]);
}

#[test]
fn a_wake_with_no_turn_is_lost_whether_it_is_called_delivered_is_stuck_or_is_gone() {
    for state in [Delivered, Waiting, Pending, Claimed] {
        let mut scene = Scene::without_its_turn();
        scene.last().state = state;
        scene.is_judged(&[Breach::LostWake]);
    }
    let mut scene = Scene::without_its_turn();
    let id = scene.wake.id;
    scene.remove(|event| matches!(event, Event::Final(record) if record.id == id));
    scene.is_judged(&[Breach::LostWake]);
}

#[test]
fn a_close_in_the_midst_of_work_and_a_second_copy_of_a_session_are_caught() {
    for (step, breach) in
        [(Step::Closed, Breach::ClosedWithWork), (Step::Restored, Breach::ForkedSession)]
    {
        let mut scene = Scene::new();
        let is_work = |event: &Event| matches!(event, Event::Session { step: Step::WorkBegan, .. });
        let began = scene.history.iter().position(is_work).unwrap();
        let Event::Session { id, .. } = scene.history[began].clone() else { unreachable!() };
        scene.history.insert(began + 1, Event::Session { id, step });
        scene.is_judged(&[breach]);
    }
}

#[test]
fn a_turn_that_nobody_asked_for_is_caught() {
    let mut elsewhere = Scene::new();
    elsewhere.turn().conversation = "another:conversation".parse().unwrap();
    elsewhere.is_judged(&[Breach::StrayWake]);

    let mut unregistered = Scene::new();
    let last = unregistered.last().clone();
    unregistered.add(Event::Final(Record { id: ContinuationId::random(), ..last }));
    unregistered.is_judged(&[Breach::StrayWake]);

    let mut after_success = Scene::new();
    for event in &mut after_success.history {
        if let Event::Registered(registered) = event {
            registered.only_on_failure = true;
        }
    }
    after_success.is_judged(&[Breach::StrayWake]);
}

#[test]
fn failed_is_true_only_with_no_turn_and_a_cause_at_the_host_for_each_time() {
    let mut woken = Scene::new();
    woken.last().state = Failed;
    woken.host_says(Refusal::Refused);
    woken.is_judged(&[Breach::FalseFailure]);

    let mut scene = Scene::without_its_turn();
    scene.last().state = Failed;
    for refusal in [Refusal::Failed, Refusal::NotNow, Refusal::Failed, Refusal::Failed] {
        scene.is_judged(&[Breach::FalseFailure]);
        scene.host_says(refusal);
    }
    scene.is_judged(&[]);

    let retried = Record { state: Pending, ..scene.last().clone() };
    scene.add(Event::Retry { id: retried.id, record: Some(retried) });
    scene.is_judged(&[Breach::FalseFailure]);
}

#[test]
fn an_attempt_that_is_called_not_started_and_had_a_turn_is_caught() {
    let mut scene = Scene::new();
    scene.last().attempts.last_mut().unwrap().state = DeliveryState::NotStarted;
    scene.is_judged(&[Breach::FalseFailure]);
}

#[test]
fn cancelled_is_true_only_with_no_turn_and_somebody_who_asked() {
    for (mut scene, once_asked) in
        [(Scene::new(), &[Breach::FalseCancel][..]), (Scene::without_its_turn(), &[])]
    {
        let id = scene.wake.id;
        for event in &mut scene.history {
            match event {
                Event::Registered(own) if own.id == id => own.only_on_failure = false,
                _ => {}
            }
        }
        scene.last().state = Cancelled;
        scene.is_judged(&[Breach::FalseCancel]);
        let record = Some(scene.last().clone());
        scene.add(Event::Cancel { id, record });
        scene.is_judged(once_asked);
    }
}

#[test]
fn a_cancel_that_was_acknowledged_and_forgotten_is_caught() {
    let (sent_again, mut failed) = (Scene::new(), Scene::without_its_turn());
    failed.last().state = Failed;
    failed.host_says(Refusal::Refused);
    for mut scene in [sent_again, failed] {
        let mut earlier = Record { state: Claimed, ..scene.last().clone() };
        earlier.attempts.last_mut().unwrap().delivery = DeliveryId::random();
        scene.add(Event::Cancel { id: earlier.id, record: Some(earlier) });
        scene.is_judged(&[Breach::IgnoredCancel]);
    }
}

#[test]
fn an_unknown_is_excused_only_by_a_death_in_that_very_start_or_the_loss_of_that_very_ledger() {
    let (ledger, unexcused) = (LedgerId::random(), [Breach::UnexcusedUnknown]);
    let died_in = |delivery| Event::HostDied { host: "any".into(), mid_start: vec![delivery] };
    for is_wiped in [false, true] {
        let mut scene = Scene::new();
        let delivery = scene.delivery;
        scene.last().state = DeliveryUnknown;
        scene.is_judged(&unexcused);

        scene.add(Event::Asked { delivery, ledger, can_search: false });
        scene.add(died_in(DeliveryId::random()));
        scene.add(Event::LedgerLost(LedgerId::random()));
        scene.is_judged(&unexcused);

        scene.add(if is_wiped { Event::LedgerLost(ledger) } else { died_in(delivery) });
        scene.is_judged(&[]);

        // A host that can search the conversation has no such excuse for a turn that is there.
        scene.add(Event::Asked { delivery, ledger, can_search: true });
        scene.is_judged(&unexcused);
    }
}

#[test]
fn an_outcome_that_changes_or_vanishes_is_caught() {
    for changed in [Some(FOREIGN), None] {
        let mut scene = Scene::new();
        let id = scene.wake.job;
        scene.remove(|event| matches!(event, Event::FinalJob { job, .. } if *job == id));
        scene.add(Event::FinalJob { job: id, ending: changed });
        scene.is_judged(&[Breach::ChangedOutcome, Breach::WrongResult]);
    }
    // Two endings were both taken as the first, and only the exit code tells them apart.
    let mut scene = Scene::new();
    let ending = Ending { exit_code: Some(255), ..scene.turn().members[0].ending };
    let (job, disposition) = (scene.wake.job, Disposition::Recorded);
    scene.add(Event::Reported { job, ending, disposition, state: ending.state });
    scene.is_judged(&[Breach::ChangedOutcome]);
}

#[test]
fn a_wake_that_carries_another_outcome_is_caught_in_its_structure_and_in_its_text() {
    for in_structure in [false, true] {
        let mut scene = Scene::new();
        let turn = scene.turn();
        turn.text = format!("Job {} {}", turn.members[0].job, FOREIGN.state);
        if in_structure {
            turn.members[0].ending = FOREIGN;
        }
        scene.is_judged(&[Breach::WrongResult]);
    }
}

#[test]
fn a_failing_run_keeps_its_history_and_logs_and_says_how_to_repeat_it() {
    let options = Options::from_words("--seed 7 --continuations 1 --faults 0 --clients 1");
    let run = Run::tampered(&options, |history| {
        Journal::open(&history.join("planted.jsonl")).note(Event::Trouble("a stall".into()));
    });
    let (complaint, kept) = (run.complaint().unwrap(), run.kept().unwrap());
    let command = "tests/faults/run --seed 7 --continuations 1 --faults 0 --clients 1";
    for words in ["Trouble: a stall", kept.to_str().unwrap(), command] {
        assert!(complaint.contains(words), "{complaint}");
    }
    for file in ["history/clients.jsonl", "logs/dispatcher-1.log", "logs/postgres.log"] {
        assert!(!fs::read(kept.join(file)).unwrap().is_empty(), "{file}");
    }
    fs::remove_dir_all(kept).unwrap();
}

#[test]
fn a_turn_that_is_doubled_unfinished_or_unfenced_at_the_model_is_named() {
    FLEET_RUN.assert_passed();
    let facts = Facts::of(&FLEET_RUN.history);
    let (&delivery, _) = facts.runs.iter().find(|(_, run)| run.calls == [1]).unwrap();
    for (planted, breach) in [
        (Event::AtTheModel { delivery, term: 1 }, Breach::DoubledAtTheModel),
        (Event::Replied { delivery, term: None }, Breach::UnfinishedTurn),
        (Event::AtTheModel { delivery, term: 2 }, Breach::UnfencedOwner),
    ] {
        let history = [&FLEET_RUN.history[..], &[planted]].concat();
        let found = judge(&Facts::of(&history)).into_iter().map(|violation| violation.breach);
        assert_eq!(Vec::from_iter(found), [breach]);
    }
}
