//! Searches among 2,000,000 jobs of one tenant, no two of which have the same label, key or trace.

use serde_json::{Map, Value, json};
use tokio::time::{Duration, Instant, sleep};
use wakeline_client::{JobFilter, PageRequest};

use crate::{measure::percentile, rig::Rig};

const HISTORY: &str = "
    INSERT INTO wakeline.jobs (tenant, id, key, fingerprint, label, command, folder, state, trace,
                               created_at, ended_at)
    SELECT 'fleet', lpad(to_hex(n), 32, '0')::uuid, 'pr-' || lpad(n::text, 7, '0') || '@' || hash, '',
           'integration tests ' || left(hash, 10), 'cargo test -p service-' || n % 400,
           '/srv/repo-' || n / 5000, 'succeeded', '00-' || hash || '-51b0c7e2a94d3f68-01', at, at
    FROM generate_series(1, 2000000) n, md5(n::text) hash,
         LATERAL (SELECT now() - (2003600 - n) * interval '1 s' AS at) made";
const UNGATHERED: &str = "
    SELECT count(*) FROM (SELECT FROM wakeline.jobs WHERE created_at >
      (SELECT coalesce(max(until), '2000-01-01Z') FROM wakeline.job_names) LIMIT 1001) rest";
/// The first job's.
const HASH: &str = "c4ca4238a0b923820dcc509a6f75849b";

pub async fn run() -> Value {
    let rig = Rig::start(&[]).await;
    rig.stack.postgres.execute(HISTORY).await.unwrap();
    let began = Instant::now();
    while rig.stack.postgres.number(UNGATHERED).await > 1000 {
        sleep(Duration::from_millis(500)).await;
    }
    let gathered = began.elapsed();
    let (any, mut times) = (JobFilter::default, Map::new());
    let text = |words: &str| JobFilter { text: words.parse().ok(), ..any() };
    for (name, filter, expected) in [
        ("common_words", text("integration"), 10),
        ("part_of_the_oldest_label", text(&HASH[..10]), 1),
        ("oldest_key", text("pr-0000001"), 1),
        ("no_match", text("deploy to staging"), 0),
        ("oldest_folder", JobFilter { folder: "/srv/repo-0".parse().ok(), ..any() }, 10),
        ("trace", JobFilter { trace_id: HASH.parse().ok(), ..any() }, 1),
    ] {
        let mut took = Vec::new();
        for _ in 0..11 {
            let began = Instant::now();
            let found = rig.client.jobs(filter.clone(), PageRequest::first(10)).await.unwrap();
            took.push(began.elapsed());
            assert_eq!(found.items.len(), expected, "{name}");
        }
        times.insert(name.into(), percentile(&mut took, 0.5).into());
    }
    let names_mib = "SELECT pg_total_relation_size('wakeline.job_names') / 1048576";
    json!({
        "case": "search",
        "p50_ms": times,
        "gathered_in_s": gathered.as_secs(),
        "names_mib": rig.stack.postgres.number(names_mib).await,
    })
}
