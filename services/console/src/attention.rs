//! What needs a person, most urgent first.

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use wakeline_client::{
    Continuation, ContinuationFilter, ContinuationState, HoldStatus, Job, JobFilter, JobId,
    JobState, Page, PageRequest, Session, SessionState, advice::Trouble,
};

use crate::{
    parts::held_job,
    viewer::{SCANNED, Seen, Viewer},
};

/// Only a late result settles a job in doubt, so it is news only for a while.
const DOUBT_IS_NEWS_FOR: TimeDelta = TimeDelta::hours(24);
const IN_DOUBT: [JobState; 2] = [JobState::Lost, JobState::OutcomeUnknown];

pub enum Concern {
    Wake(Box<Continuation>),
    Job(Box<Job>),
    Hold(Session, HoldStatus),
    Session(Session),
}

/// The concerns of one kind.
pub struct Group {
    /// Its name in an address.
    pub key: &'static str,
    pub title: &'static str,
    pub concerns: Vec<Concern>,
    /// Everything was looked at.
    pub is_whole: bool,
}

impl Group {
    fn of<T>(
        key: &'static str,
        title: &'static str,
        seen: &Seen<Page<T>>,
        concerns: impl FnOnce(&[T]) -> Vec<Concern>,
    ) -> Self {
        let concerns = seen.as_ref().map(|page| concerns(&page.items)).unwrap_or_default();
        let is_whole = seen.as_ref().is_ok_and(|page| page.next_token.is_none());
        Self { key, title, concerns, is_whole }
    }

    fn of_wakes(trouble: Trouble, title: &'static str, seen: &Seen<Page<Continuation>>) -> Self {
        let now = Utc::now();
        Self::of(trouble.as_str(), title, seen, |wakes| {
            let troubled = wakes.iter().filter(|wake| wake.trouble(now) == Some(trouble));
            troubled.cloned().map(Box::new).map(Concern::Wake).collect()
        })
    }
}

pub async fn gather(viewer: &Viewer) -> Vec<Group> {
    use ContinuationState::*;
    let wakes = |filter| viewer.wakes(filter, PageRequest::first(SCANNED));
    let in_states = |states| wakes(ContinuationFilter { states, ..Default::default() });
    let states = IN_DOUBT.to_vec();
    let (unknown, failed, ready, turns, jobs, sessions) = tokio::join!(
        in_states(vec![DeliveryUnknown]),
        in_states(vec![Failed]),
        in_states(vec![Pending, Claimed]),
        wakes(ContinuationFilter { only_troubled_turns: true, ..Default::default() }),
        viewer.jobs(JobFilter { states, ..Default::default() }, PageRequest::first(SCANNED)),
        viewer.open_sessions(),
    );
    vec![
        Group::of_wakes(Trouble::Unknown, "Unknown deliveries", &unknown),
        Group::of_wakes(Trouble::Failed, "Failed wakes", &failed),
        Group::of_wakes(Trouble::TurnErrored, "Turns that ended in an error", &turns),
        Group::of_wakes(Trouble::TurnNotBegun, "Turns that have not begun", &turns),
        Group::of("doubts", "Jobs in doubt", &jobs, recent_doubts),
        Group::of("overdue", "Overdue holds", &sessions, overdue_holds),
        Group::of("stale", "Stale sessions", &sessions, stale_sessions),
        Group::of_wakes(Trouble::HostOffline, "Wakes with an offline host", &ready),
        Group::of_wakes(Trouble::LongWait, "Wakes that have waited long", &ready),
        Group::of_wakes(Trouble::Parked, "Parked wakes", &ready),
    ]
}

/// The jobs that the concerns name only by id.
pub fn jobs_named<'a>(concerns: impl Iterator<Item = &'a Concern>) -> BTreeSet<JobId> {
    let job = |concern: &Concern| match concern {
        Concern::Wake(wake) => Some(wake.job_id),
        Concern::Hold(_, HoldStatus { hold, .. }) => held_job(hold),
        Concern::Job(_) | Concern::Session(_) => None,
    };
    concerns.filter_map(job).collect()
}

/// Every hold that nobody has released, oldest first.
pub fn binding_holds(sessions: &[Session]) -> Vec<(&Session, &HoldStatus)> {
    let all = sessions.iter().flat_map(|it| it.holds.iter().map(move |held| (it, held)));
    let mut binding: Vec<_> = all.filter(|(_, held)| held.released.is_none()).collect();
    binding.sort_by_key(|(_, held)| held.since);
    binding
}

fn recent_doubts(jobs: &[Job]) -> Vec<Concern> {
    let horizon = Some(Utc::now() - DOUBT_IS_NEWS_FOR);
    jobs.iter()
        .filter(|job| job.ended_at > horizon && IN_DOUBT.contains(&job.result().state))
        .cloned()
        .map(Box::new)
        .map(Concern::Job)
        .collect()
}

fn overdue_holds(sessions: &[Session]) -> Vec<Concern> {
    let overdue = binding_holds(sessions).into_iter().filter(|(_, held)| held.overdue);
    overdue.map(|(session, held)| Concern::Hold(session.clone(), held.clone())).collect()
}

fn stale_sessions(sessions: &[Session]) -> Vec<Concern> {
    let stale = sessions.iter().filter(|session| session.state == SessionState::Stale);
    stale.cloned().map(Concern::Session).collect()
}
