//! Which view to show, and its filters: the query of the page's URL.

use std::{
    fmt::{self, Display},
    str::FromStr,
};

use url::form_urlencoded;
use wakeline_client::{Invalid, PageRequest};

use crate::viewer::{Gap, Seen};

pub const ROWS: u32 = 25;
/// How many pages can be gone back through. It keeps an address short.
const TRAIL: usize = 40;

#[derive(Clone)]
pub struct Address(Vec<(String, String)>);

impl Address {
    pub fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub fn of(view: &str) -> Self {
        Self(vec![("view".into(), view.into())])
    }

    /// Of the view of one wake, job or conversation.
    pub fn of_one(view: &str, id: impl Display) -> Self {
        Self::of(view).with("id", id)
    }

    /// Empty if it is not set.
    pub fn text(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn optional<T: FromStr<Err = Invalid>>(&self, name: &str) -> Seen<Option<T>> {
        (!self.text(name).is_empty()).then(|| self.required(name)).transpose()
    }

    pub fn required<T: FromStr<Err = Invalid>>(&self, name: &str) -> Seen<T> {
        self.text(name).parse().map_err(|why| Gap::Mistake(format!("The {name} {why}.")))
    }

    pub fn page(&self) -> PageRequest {
        PageRequest { size: ROWS, token: self.trail().pop().unwrap_or_default().into() }
    }

    /// The tokens of the pages up to this one. A service's pages lead only one way.
    fn trail(&self) -> Vec<&str> {
        self.text("page").split_terminator(',').collect()
    }

    pub fn older(&self, token: &str) -> Self {
        let trail = [self.trail(), vec![token]].concat();
        self.with("page", trail[trail.len().saturating_sub(TRAIL)..].join(","))
    }

    pub fn newer(&self) -> Self {
        let mut trail = self.trail();
        trail.pop();
        self.with("page", trail.join(","))
    }

    /// An empty value unsets it. Any change starts again from the first page.
    pub fn with(&self, name: &str, value: impl Display) -> Self {
        let mut pairs = self.0.clone();
        pairs.retain(|(key, _)| key != name && key != "page");
        pairs.push((name.into(), value.to_string()));
        pairs.retain(|(_, value)| !value.is_empty());
        Self(pairs)
    }
}

/// A relative link, so that the console works under any prefix.
impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut query = form_urlencoded::Serializer::new(String::new());
        write!(f, "?{}", query.extend_pairs(&self.0).finish())
    }
}
