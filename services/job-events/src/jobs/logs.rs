//! The copies of jobs' logs: keeping, reading and purging them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use miniz_oxide::{deflate::compress_to_vec_zlib, inflate::decompress_to_vec_zlib};
use prost::Message;
use tokio::{
    sync::{Mutex, Semaphore},
    task::spawn_blocking,
};
use wakeline_domain::{ExecutionId, Job, LogCopy, Tenant};
use wakeline_evidence::redact_log;
use wakeline_proto::v1::LogPiece;
use wakeline_store::{Database, StoreError, column, sql};

use crate::keys::JobRef;

const PIECE_BYTES: usize = 1 << 20;
/// A wake waits for this. Logs are so repetitive that the higher levels gain little.
const COMPRESSION_LEVEL: u8 = 1;

/// Bounds the processors and the memory that logs take from the wakes.
static AT_ONCE: Semaphore = Semaphore::const_new(2);
/// A tenant has one place in the queue for those, so that its logs hold up no other's wakes.
static PLACES: Mutex<BTreeMap<String, Weak<Mutex<()>>>> = Mutex::const_new(BTreeMap::new());

pub enum Kept {
    Yes,
    /// The end that it came with will not count.
    NotWanted,
    OverQuota {
        mib: i32,
    },
}

async fn place_of(tenant: &Tenant) -> Arc<Mutex<()>> {
    let mut places = PLACES.lock().await;
    places.retain(|_, place| place.strong_count() > 0);
    let known = places.entry(tenant.as_str().into()).or_default();
    let place = known.upgrade().unwrap_or_default();
    *known = Arc::downgrade(&place);
    place
}

async fn aside<T: Send + 'static>(
    tenant: &Tenant,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, StoreError> {
    let turn = (place_of(tenant).await.lock_owned().await, AT_ONCE.acquire().await);
    let done = spawn_blocking(move || (work(), turn).0).await;
    done.map_err(|panic| StoreError::Refused(panic.to_string()))
}

pub async fn keep(
    database: &Database,
    (tenant, id): &JobRef,
    execution_id: Option<&ExecutionId>,
    streams: [LogCopy; 2],
) -> Result<Kept, StoreError> {
    let log = aside(tenant, move || packed(&streams)).await?;
    let (tenant, execution_id) = (tenant.as_str(), execution_id.map(ExecutionId::as_str));
    let mut tx = database.begin().await?;
    let insert = sql!(job_logs::insert, tenant, job_id = id.0, execution_id, log);
    if insert.fetch_optional(&mut *tx).await?.is_none() {
        return tx.rollback().await.map(|()| Kept::NotWanted);
    }
    let usage = sql!(job_logs::usage, tenant).fetch_one(&mut *tx).await?;
    match usage.most_mib.filter(|mib| usage.bytes > i64::from(*mib) << 20) {
        Some(mib) => tx.rollback().await.map(|()| Kept::OverQuota { mib }),
        None => tx.commit().await.map(|()| Kept::Yes),
    }
}

fn packed(streams: &[LogCopy; 2]) -> Vec<u8> {
    let mut encoded = Vec::new();
    for (is_stderr, stretches) in [false, true].into_iter().zip(redact_log(streams)) {
        for (mut offset, whole) in stretches {
            let whole = String::from_utf8_lossy(&whole);
            let mut rest = &*whole;
            while !rest.is_empty() {
                let (text, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
                let piece = LogPiece { is_stderr, offset, text: text.into() };
                encoded.extend(piece.encode_length_delimited_to_vec());
                (offset, rest) = (offset + text.len() as u64, after);
            }
        }
    }
    compress_to_vec_zlib(&encoded, COMPRESSION_LEVEL)
}

pub async fn read(
    database: &Database,
    (tenant, id): &JobRef,
) -> Result<Option<Vec<LogPiece>>, StoreError> {
    let read = sql!(job_logs::read, tenant = tenant.as_str(), job_id = id.0);
    let Some(row) = database.fetch(read).await?.pop() else { return Ok(None) };
    let pieces = aside(tenant, move || unpacked(&row.log)).await?;
    pieces.map(Some).ok_or_else(|| StoreError::Refused("the stored log is damaged".into()))
}

fn unpacked(log: &[u8]) -> Option<Vec<LogPiece>> {
    let encoded = decompress_to_vec_zlib(log).ok()?;
    let (mut rest, mut pieces) = (&encoded[..], Vec::new());
    while !rest.is_empty() {
        pieces.push(LogPiece::decode_length_delimited(&mut rest).ok()?);
    }
    Some(pieces)
}

/// For a job that has ended, and is no news of another.
pub async fn purge(database: &Database, tenant: &Tenant, job: &Job) -> Result<(), StoreError> {
    let (tenant, check_ins) = (tenant.as_str(), Vec::from_iter(job.check_ins().map(|it| it.id.0)));
    let ids = Vec::from_iter(job.news.iter().chain([job]).map(|it| it.id.0));
    let mut tx = database.begin().await?;
    sql!(jobs::purge_check_ins, tenant, ids = check_ins).execute(&mut *tx).await?;
    sql!(job_evidence::delete, tenants = column(&ids, |_| tenant), ids).execute(&mut *tx).await?;
    sql!(job_logs::delete, tenant, job_id = job.id.0).execute(&mut *tx).await?;
    tx.commit().await
}
