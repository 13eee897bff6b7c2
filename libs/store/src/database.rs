//! Transactions that keep no session state, so that a pooler may stand in between.

use std::{
    future::Future,
    ops::{Deref, DerefMut},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use sqlx::{
    Executor, PgConnection, Postgres, Row,
    postgres::{PgArguments, PgRow},
    query::{Map, Query},
};

use crate::{
    StoreError,
    connect::{DatabaseUrl, Source},
    pool::{Lent, Pool},
    sql,
};

/// Every statement is written for index look-ups in nested loops. Ruling out other plans keeps one
/// that was cached while a table was empty from scanning it whole later. The idle timeout frees the
/// row locks of a replica that froze in mid-transaction. A commit waits for the disk and for any
/// synchronous standby, whatever the default: a claim that was sent and then lost would be sent again.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL jit = off; \
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; \
    SET LOCAL statement_timeout = '10s'; SET LOCAL idle_in_transaction_session_timeout = '5s'; \
    SET LOCAL synchronous_commit = on";

const WRONG_ISOLATION: &str = "25004";
const ENDED_BY_SHUTDOWN: &str = "57P01";
const ENDED_BY_CRASH: &str = "57P02";

/// A pooler hands out its most recent connection first, so two would do unless it is busy.
const POOLER_PROBES: usize = 4;

/// Past the statement timeout, for a server that does not answer at all.
const WORK_DEADLINE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone)]
pub struct Database {
    pool: Pool,
    /// Set where a statement cannot be its own transaction: if preparing it takes an exchange every
    /// time, after which a pooler could change servers, or if the default isolation level is another.
    steps_need_a_transaction: Arc<AtomicBool>,
}

/// A statement whose rows become values.
type Reading<F> = Map<'static, Postgres, F, PgArguments>;

impl Database {
    /// Connects on first use.
    pub fn new(url: DatabaseUrl, connections: u32) -> Result<Self, StoreError> {
        let source = Source::new(url)
            .map_err(|why| StoreError::Refused(format!("its settings are not usable: {why}")))?;
        let steps_need_a_transaction = Arc::new((!source.keeps_statements()).into());
        Ok(Self { pool: Pool::new(source, connections)?, steps_need_a_transaction })
    }

    /// How many connections are idle, how many are in use, and the most that there may be.
    pub fn connections(&self) -> [u32; 3] {
        self.pool.counts()
    }

    pub async fn begin(&self) -> Result<Tx, StoreError> {
        Ok(Tx(self.start_with(BEGIN).await?.0))
    }

    /// Runs one statement in a transaction, and gives its rows.
    pub async fn fetch<F, T>(&self, statement: Reading<F>) -> Result<Vec<T>, StoreError>
    where
        F: FnMut(PgRow) -> Result<T, sqlx::Error> + Send,
        T: Send + Unpin,
    {
        let mut tx = self.begin().await?;
        let rows = statement.fetch_all(&mut *tx).await?;
        tx.commit().await?;
        Ok(rows)
    }

    /// Runs one statement in a transaction, and says how many rows it changed.
    pub async fn execute(
        &self,
        statement: Query<'static, Postgres, PgArguments>,
    ) -> Result<u64, StoreError> {
        let mut tx = self.begin().await?;
        let changed = statement.execute(&mut *tx).await?.rows_affected();
        tx.commit().await?;
        Ok(changed)
    }

    /// Calls a function that carries its own settings, in one round trip. It must be safe to repeat.
    pub async fn step<F, T>(
        &self,
        mut call: impl FnMut() -> Reading<F>,
    ) -> Result<Vec<T>, StoreError>
    where
        F: FnMut(PgRow) -> Result<T, sqlx::Error> + Send,
        T: Send + Unpin,
    {
        let [mut spares, ..] = self.pool.counts();
        while !self.steps_need_a_transaction.load(Relaxed) {
            let mut connection = self.pool.acquire().await?;
            let error = match call().fetch_all(connection.get_mut()).await {
                Ok(rows) => {
                    connection.give_back();
                    return Ok(rows);
                }
                Err(error) => error,
            };
            match error.as_database_error().and_then(|it| it.code()).as_deref() {
                Some(WRONG_ISOLATION) => self.steps_need_a_transaction.store(true, Relaxed),
                // After a restart, every idle connection is dead.
                None | Some(ENDED_BY_SHUTDOWN | ENDED_BY_CRASH) if spares > 0 => spares -= 1,
                _ => return Err(error.into()),
            }
        }
        self.fetch(call()).await
    }

    /// The first statement is also the test of an idle connection, and after a restart all of them
    /// are dead.
    async fn start_with(&self, statement: &'static str) -> Result<(Lent, Vec<PgRow>), StoreError> {
        let [mut spares, ..] = self.pool.counts();
        loop {
            let mut connection = self.pool.acquire().await?;
            match connection.get_mut().fetch_all(statement).await {
                Ok(rows) => return Ok((connection, rows)),
                Err(error) if spares == 0 => return Err(error.into()),
                Err(_) => spares -= 1,
            }
        }
    }

    /// Fails behind a pooler that shares named statements between its clients. Every client numbers
    /// its own from one, so there one could run another's by mistake. This provokes the clash early.
    pub(crate) async fn check_pooler(&self) -> Result<(), StoreError> {
        for _ in 0..POOLER_PROBES {
            let mut tx = self.begin().await?;
            sql!(migrations::probe).fetch_one(&mut *tx).await?;
            // Not by `rollback`, which would keep the connection: the next probe needs a new one.
            (&mut *tx).execute("ROLLBACK").await?;
        }
        Ok(())
    }

    /// Fails unless the database answers and takes writes.
    pub async fn check_writable(&self) -> Result<(), StoreError> {
        let (connection, rows) = self.start_with("SHOW transaction_read_only").await?;
        if !rows.iter().any(|row| matches!(row.try_get(0), Ok("off"))) {
            return Err(StoreError::Unavailable("it is read-only".into()));
        }
        connection.give_back();
        Ok(())
    }
}

/// An open transaction. Dropping it closes its connection, which may be in mid-statement, dead, or
/// to a server that is no longer the primary, so the pool only ever gets clean ones back.
pub struct Tx(Lent);

impl Tx {
    pub async fn commit(self) -> Result<(), StoreError> {
        self.end("COMMIT").await
    }

    pub async fn rollback(self) -> Result<(), StoreError> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, statement: &'static str) -> Result<(), StoreError> {
        (&mut *self).execute(statement).await?;
        self.0.give_back();
        Ok(())
    }
}

impl Deref for Tx {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        self.0.get()
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut PgConnection {
        self.0.get_mut()
    }
}

/// Gives up on database work that gets no answer.
pub async fn in_time<T, E: From<StoreError>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let late = |_| Err(StoreError::Unavailable("it did not answer in time".into()).into());
    tokio::time::timeout(WORK_DEADLINE, work).await.unwrap_or_else(late)
}
