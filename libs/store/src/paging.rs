//! Newest-first pages over `(created_at, id)`, which never change, so no row shows twice.

use uuid::Uuid;
use wakeline_domain::{IdPrefix, Page, PageRequest, Timestamp};
use wakeline_proto::BadField;

#[derive(Debug)]
pub struct Paging {
    size: usize,
    before: Option<(Timestamp, Uuid)>,
}

const USUAL_SIZE: usize = 50;

/// The first page.
impl Default for Paging {
    fn default() -> Self {
        Self { size: USUAL_SIZE, before: None }
    }
}

impl Paging {
    pub fn new(request: &PageRequest) -> Result<Self, BadField> {
        let position = |token: &str| {
            let (micros, id) = token.split_once('.')?;
            let micros = micros.parse::<u64>().ok()?.try_into().ok()?;
            Some((Timestamp::from_timestamp_micros(micros)?, id.parse().ok()?))
        };
        let foreign = || BadField::new("page_token", "must come from the previous page");
        Ok(Self {
            size: if request.size == 0 {
                USUAL_SIZE
            } else {
                request.size.min(PageRequest::LARGEST) as usize
            },
            before: match request.token.as_str() {
                "" => None,
                token => Some(position(token).ok_or_else(foreign)?),
            },
        })
    }

    /// The time and id that the page's rows come before.
    pub fn before(&self) -> (Timestamp, Uuid) {
        self.before.unwrap_or((Timestamp::MAX_UTC, Uuid::max()))
    }

    /// How many rows to read. The last only says that there is another page.
    pub fn rows(&self) -> i64 {
        self.size as i64 + 1
    }

    /// The lowest and the highest id that have the prefix.
    pub fn ids(prefix: Option<&IdPrefix>) -> (Uuid, Uuid) {
        prefix.map_or((Uuid::nil(), Uuid::max()), IdPrefix::range)
    }

    pub fn page<T>(&self, mut items: Vec<T>, key: impl Fn(&T) -> (Timestamp, Uuid)) -> Page<T> {
        let more = items.len() > self.size;
        items.truncate(self.size);
        let last = items.last().filter(|_| more).map(key);
        let next_token = last.map(|(at, id)| format!("{}.{}", at.timestamp_micros(), id.simple()));
        Page { items, next_token }
    }
}
