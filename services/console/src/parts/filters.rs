//! The controls of a list. Each leads to another address, so a filtered list can be shared.

use std::{fmt::Display, str::FromStr};

use maud::{Markup, html};
use wakeline_client::Invalid;

use super::spaced;
use crate::{
    address::Address,
    viewer::{Gap, Seen},
};

/// The values of a filter that takes several, with commas between.
pub fn chosen<T: FromStr<Err = Invalid>>(address: &Address, name: &str) -> Seen<Vec<T>> {
    let values = address.text(name).split_terminator(',').map(str::parse::<T>);
    values.collect::<Result<_, _>>().map_err(|why| Gap::Mistake(format!("The {name} {why}.")))
}

/// A link for each value of a filter, after one that unsets it.
pub fn choices(address: &Address, name: &str, unset: &str, values: &[impl Display]) -> Markup {
    let current = address.text(name);
    let choice = |value: &str, words: &str| {
        let is_chosen = current.split(',').any(|it| it == value);
        html! { a href=(address.with(name, value)) aria-current=[is_chosen.then_some("true")] { (words) } }
    };
    html! {
        nav.choices aria-label=(name) {
            (choice("", unset))
            @for value in values { (choice(&value.to_string(), &spaced(value))) }
        }
    }
}

/// A box for each filter, given as its name and its label.
pub fn boxes(address: &Address, fields: &[(&str, &str)]) -> Markup {
    let cleared = fields.iter().fold(address.clone(), |rest, (name, _)| rest.with(name, ""));
    html! {
        form.boxes action=(cleared) {
            @for (name, label) in fields {
                input name=(name) value=(address.text(name)) placeholder=(label) aria-label=(label)
                    autocomplete="off" spellcheck="false";
            }
            button { "Filter" }
            @if fields.iter().any(|(name, _)| !address.text(name).is_empty()) {
                a href=(cleared) { "Clear" }
            }
        }
    }
}

pub fn pager(address: &Address, next_token: Option<&str>) -> Markup {
    let is_first = address.text("page").is_empty();
    html! {
        @if !is_first || next_token.is_some() {
            nav.pager aria-label="Pages" {
                @if !is_first { a href=(address.with("page", "")) { "Newest" } }
                @if !is_first { a rel="prev" href=(address.newer()) { "Newer" } }
                @if let Some(token) = next_token {
                    a rel="next" href=(address.older(token)) { "Older" }
                }
            }
        }
    }
}
