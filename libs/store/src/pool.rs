//! The connections. sqlx's own pool pings each one that comes back and hands them out in turn. This
//! one adds no round trip, and hands out the last that was used, whose plans and caches are warm.

use std::{io::ErrorKind, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use deadpool::managed::{
    self, Manager, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult,
};
use sqlx::PgConnection;

use crate::{StoreError, connect::Source};

const ACQUIRE_DEADLINE: Duration = Duration::from_secs(3);
/// Less than a firewall takes to forget a connection, after which a statement on it would hang.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// A connection keeps the buffers of its largest batch, and the server its caches.
const LONGEST_LIFE: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, Clone)]
pub struct Pool(managed::Pool<Connector>);

impl Pool {
    pub fn new(source: Source, most: u32) -> Result<Self, StoreError> {
        let pool = managed::Pool::builder(Connector(source)).max_size(most as usize);
        let pool = pool.queue_mode(QueueMode::Lifo).build();
        pool.map(Self).map_err(|error| StoreError::Refused(error.to_string()))
    }

    /// How many connections are idle, how many are in use, and the most that there may be.
    pub fn counts(&self) -> [u32; 3] {
        let status = self.0.status();
        [status.available, status.size.saturating_sub(status.available), status.max_size]
            .map(|count| count as u32)
    }

    pub async fn acquire(&self) -> Result<Lent, StoreError> {
        self.0.retain(|_, use_of_it| use_of_it.last_used() < LONGEST_IDLE);
        match tokio::time::timeout(ACQUIRE_DEADLINE, self.0.get()).await {
            Ok(Ok(connection)) => Ok(Lent(Some(connection))),
            Ok(Err(PoolError::Backend(error))) => Err(error.into()),
            _ => Err(StoreError::Unavailable("no connection could be had in time".into())),
        }
    }
}

/// A connection that is closed when it is dropped, unless it is given back.
pub struct Lent(Option<Object<Connector>>);

impl Lent {
    const HELD: &str = "it is taken only when the loan ends";

    pub fn get(&self) -> &PgConnection {
        self.0.as_ref().expect(Self::HELD)
    }

    pub fn get_mut(&mut self) -> &mut PgConnection {
        self.0.as_mut().expect(Self::HELD)
    }

    pub fn give_back(mut self) {
        self.0 = None;
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

#[derive(Debug)]
struct Connector(Source);

impl Manager for Connector {
    type Type = PgConnection;
    type Error = sqlx::Error;

    /// Waits for a server that is starting or full, until the caller's deadline.
    async fn create(&self) -> Result<PgConnection, sqlx::Error> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(10))
            .with_max_delay(ACQUIRE_DEADLINE / 5)
            .without_max_times();
        let may_pass = |error: &sqlx::Error| match error {
            sqlx::Error::Io(error) => error.kind() == ErrorKind::ConnectionRefused,
            sqlx::Error::Database(refusal) => refusal.is_transient_in_connect_phase(),
            _ => false,
        };
        // Boxed, or every caller that might have to connect would hold room for it.
        Box::pin((|| self.0.connect()).retry(backoff).when(may_pass)).await
    }

    async fn recycle(&self, _: &mut PgConnection, life: &Metrics) -> RecycleResult<sqlx::Error> {
        (life.age() < LONGEST_LIFE).then_some(()).ok_or(RecycleError::message("it is old"))
    }
}
