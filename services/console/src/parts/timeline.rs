//! What happened to a job and its wake, in order.

use maud::{Markup, html};
use wakeline_client::{
    Attempt, Continuation, ContinuationState, Job, Outcome, Timestamp, advice::short,
};

use super::{
    ending, pill, quotation, spaced,
    time::{between, clock, span},
    tone,
};
use crate::address::Address;

pub struct Moment {
    at: Timestamp,
    /// Gives it its colour.
    state: &'static str,
    what: Markup,
}

fn plain(at: Timestamp, words: &str) -> Moment {
    Moment { at, state: "", what: html! { h3 { (words) } } }
}

pub fn timeline(mut moments: Vec<Moment>) -> Markup {
    moments.sort_by_key(|moment| moment.at);
    html! {
        ol.timeline {
            @for (place, moment) in moments.iter().enumerate() {
                li.(tone(moment.state)) {
                    div.what { (moment.what) }
                    div.when {
                        @if place > 0 {
                            b { "+" (span(between(moments[place - 1].at, moment.at))) }
                        }
                        (clock(moment.at))
                    }
                }
            }
        }
    }
}

pub fn of_job(job: &Job) -> Vec<Moment> {
    let result = |at, words: &str, outcome: &Outcome| {
        let state = outcome.state.as_str();
        let what = html! {
            h3 { (words) } (pill(state)) small { (ending(outcome)) }
            (quotation(&outcome.detail))
        };
        Moment { at, state, what }
    };
    let checked_in = |it: &Job| {
        let detail = it.outcome.as_ref().map_or("", |outcome| &outcome.detail);
        let what = html! { h3 { "Job checked in" } (pill(it.status())) (quotation(detail)) };
        Moment { at: it.known_since(), state: it.status(), what }
    };
    if job.check_in().is_some() {
        return vec![checked_in(job)];
    }
    let ended = if job.parent.is_some() { "Late result" } else { "Job ended" };
    let moments = [
        Some(plain(job.created_at, "Job created")),
        job.started_at.map(|at| plain(at, "Job started")),
        job.stop_requested_at.map(|at| match &*job.stop_requested_by {
            "" => plain(at, "Stop asked for"),
            who => plain(at, &format!("Stop asked for by {who}")),
        }),
        job.ended_at.zip(job.outcome.as_ref()).map(|(at, it)| result(at, ended, it)),
    ];
    let notes = job.notes.iter().map(|note| {
        let is_news = job.news_from(note).is_some();
        let words = if is_news { "Late result" } else { "Late result, kept as a note" };
        result(note.created_at, words, &note.outcome)
    });
    moments.into_iter().flatten().chain(job.check_ins().map(checked_in)).chain(notes).collect()
}

pub fn of_wake(wake: &Continuation) -> Vec<Moment> {
    use ContinuationState::*;
    let mut moments = vec![plain(wake.created_at, "Wake registered")];
    moments.extend(wake.attempts.iter().zip(1..).map(|(it, number)| attempt(wake, it, number)));
    if matches!(wake.state, Delivered | Failed | Cancelled) {
        let state = wake.state.as_str();
        let what = html! {
            h3 { "Wake " (state) }
            @if let Some(reason) = &wake.reason { small { (spaced(reason)) } }
        };
        moments.push(Moment { at: wake.updated_at, state, what });
    }
    moments
}

fn attempt(wake: &Continuation, attempt: &Attempt, number: usize) -> Moment {
    let state = attempt.state.as_str();
    let its_text = Address::of_one("wake", wake.id).with("delivery", attempt.delivery_id);
    let what = html! {
        h3 { "Attempt " (number) } (pill(state))
        @if let Some(reason) = &attempt.reason { small { (spaced(reason)) } }
        (quotation(&attempt.detail))
        p.about {
            "Delivery " a.id href=(its_text) { (short(attempt.delivery_id)) }
            " through " bdi { (attempt.adapter) }
            @if let Some(person) = &attempt.resolved_by { ", resolved by " bdi { (person) } }
            @if let Some(at) = attempt.settled_at {
                ", settled in " (span(between(attempt.claimed_at, at)))
            }
        }
        @if let Some(turn) = &attempt.turn {
            p.turn { "Its turn " (pill(turn.state.as_str())) " " bdi { (turn.detail) } }
        }
    };
    Moment { at: attempt.claimed_at, state, what }
}
