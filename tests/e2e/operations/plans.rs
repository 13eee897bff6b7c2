//! The statements that the services really run, on a long history that the statistics know nothing
//! of. Postgres logs each one's plan, and they are judged by what they read, never by time.

use std::time::Duration;

use futures::{StreamExt, future::join_all, stream};
use serde_json::Value;
use wakeline_client::{ContinuationState::*, *};
use wakeline_harness::{Deployment, Postgres, Script, TestHost, eventually, soon, when};

use super::load::{end_a_job, new_job, renew};

const BACKLOG: usize = 600;
const CREDIT: u32 = 20;
/// Rows or pages that one look-up may read: more than all the open work, far less than the history.
const MOST_READ: f64 = 3_000.0;

/// A million finished continuations, of the host and the conversations that the test goes on to
/// use, with their jobs and deliveries. Keys rise and checks are off, to make it quick.
const HISTORY: [&str; 6] = [
    "INSERT INTO wakeline.sessions (tenant, host, id, runtime_id, load_id, generation, prompts,
       activity, holds, is_loaded, loaded_at, closed_at, closed_by)
     SELECT tenant, 'bot', hex, 'pod', id, 1, 0, 0, '{}', false, at, now(), 'idle' FROM past",
    "INSERT INTO wakeline.ended_jobs SELECT id, at, tenant, 'cancelled' FROM past",
    "INSERT INTO wakeline.continuations (tenant, id, job_id, host, conversation_id, only_on_failure,
       registered_by, state, reason, job_version, pending_since, delivery_ids, created_at)
     SELECT tenant, overlay(hex PLACING to_hex(n) FROM 32)::uuid, id, 'bot', n::text, false, '',
            CASE n WHEN 15 THEN 'failed' ELSE 'delivered' END, CASE n WHEN 15 THEN 'refused' END,
            2, at, ARRAY[id], at
     FROM past, generate_series(0, 15) n",
    "INSERT INTO wakeline.jobs (tenant, id, key, fingerprint, label, command, state, runner_id,
       created_at, stop_requested_at, ended_at)
     SELECT tenant, id, hex, '', '', '', 'cancelled', 'runner', at, at, at FROM past",
    "INSERT INTO wakeline.job_evidence (tenant, job_id, evidence, created_at)
     SELECT tenant, id, '', at FROM past",
    "INSERT INTO wakeline.deliveries (tenant, id, host, conversation_id, members, ledger_id, adapter,
       capability_revision, state, claimed_at, settled_at)
     SELECT tenant, id, 'bot', '0', ARRAY[id], id, '', 0, 'accepted', at, at FROM past",
];

/// Leaves dead entries in the index of due wakes. It is one transaction, or a round that came between
/// the two would rightly read them all.
const DUE_THEN_FINISHED: &str = "
    UPDATE wakeline.continuations SET state = 'pending', due_at = created_at
    WHERE conversation_id = '1' AND state = 'delivered' AND created_at > now() - interval '3 h';
    UPDATE wakeline.continuations SET state = 'delivered', due_at = NULL WHERE state = 'pending'";

/// One row for each job of the history, which is packed tightly, to make it quick.
const PAST: &str = "
    CREATE UNLOGGED TABLE past AS
    SELECT tenant, hex, hex::uuid AS id, now() - (62500 - n) * interval '1 s' AS at
    FROM (SELECT tenant FROM wakeline.jobs LIMIT 1) own, generate_series(1, 62500) n,
         lpad(to_hex(n * 16), 32, '0') hex;
    ANALYZE past;
    ALTER TABLE wakeline.continuations SET (fillfactor = 100)";

/// Leaves dead entries at the head of both lists of open work.
const WENT_BY: &str = "
    INSERT INTO wakeline.continuations (tenant, id, job_id, host, conversation_id, only_on_failure,
      registered_by, state, job_version, pending_since, delivery_ids)
    SELECT tenant, gen_random_uuid(), id, 'gone', n::text, false, '', 'waiting', 2, now(), ARRAY[id]
    FROM wakeline.jobs, generate_series(1, 20000) n;
    UPDATE wakeline.continuations SET state = 'pending', due_at = now();
    UPDATE wakeline.continuations SET state = 'delivered', due_at = NULL;
    INSERT INTO wakeline.job_leases (tenant, job_id, runner_id, heard_at_ms, check_at_ms)
    SELECT tenant, id, 'gone', 0, 1e15 FROM wakeline.continuations;
    DELETE FROM wakeline.job_leases WHERE runner_id = 'gone'";

async fn logging_plans() -> Deployment {
    let postgres = Postgres::start().await;
    postgres.migrate().await;
    postgres.execute("LOAD 'auto_explain'").await.expect("Postgres's contrib modules");
    postgres.configure("autovacuum", "off").await;
    for role in wakeline_harness::SERVICES {
        for setting in [
            "session_preload_libraries = auto_explain",
            "auto_explain.log_min_duration = 0",
            "auto_explain.log_format = json",
            "auto_explain.log_analyze = on",
            "auto_explain.log_buffers = on",
            "auto_explain.log_timing = off",
            "auto_explain.log_nested_statements = on",
        ] {
            postgres.execute(&format!("ALTER ROLE \"{role}\" SET {setting}")).await.unwrap();
        }
    }
    let urls = wakeline_harness::SERVICES.map(|role| postgres.url_as(role));
    Deployment::over(postgres, urls, &[("WAKELINE_SWEEP", "250ms")]).await
}

struct Statement {
    text: String,
    nodes: Vec<Value>,
}

impl Statement {
    /// Those that were logged from this place in Postgres's log on.
    fn all_since(postgres: &Postgres, offset: usize) -> Vec<Self> {
        let log = std::fs::read_to_string(postgres.log_file()).unwrap();
        let read = |entry: &str| {
            // The last may be only half written.
            let mut logged: Value =
                serde_json::Deserializer::from_str(entry).into_iter().next()?.ok()?;
            let (mut nodes, mut unseen) = (Vec::new(), vec![logged["Plan"].take()]);
            while let Some(mut node) = unseen.pop() {
                unseen.extend(node["Plans"].as_array_mut().map(std::mem::take).unwrap_or_default());
                nodes.push(node);
            }
            Some(Self { text: logged["Query Text"].as_str()?.to_owned(), nodes })
        };
        log[offset..].split("plan:\n").skip(1).filter_map(read).collect()
    }

    fn scans(&self) -> impl Iterator<Item = &Value> {
        let is_scan = |node: &&Value| node["Node Type"] != "ModifyTable";
        self.nodes.iter().filter(|node| node["Relation Name"].is_string()).filter(is_scan)
    }

    fn deliveries_made(&self) -> Option<f64> {
        let inserts =
            |node: &&Value| node["Operation"] == "Insert" && node["Relation Name"] == "deliveries";
        self.nodes.iter().find(inserts).map(|node| number(node, "Actual Rows"))
    }
}

fn number(node: &Value, name: &str) -> f64 {
    node[name].as_f64().unwrap_or_default()
}

/// In each loop.
fn rows_read(scan: &Value) -> f64 {
    number(scan, "Actual Rows") + number(scan, "Rows Removed by Filter")
}

fn pages_read(scan: &Value) -> f64 {
    let pages = number(scan, "Shared Hit Blocks") + number(scan, "Shared Read Blocks");
    pages / number(scan, "Actual Loops").max(1.0)
}

/// A runner, a stop, a busy host, a doubt, a pause, a lost job's late result, a group, a deferral, a
/// check-in, and a person's looks.
async fn work_of_every_kind(stack: &Deployment, host: &TestHost) {
    let client = &stack.client;
    let runner: RunnerId = "runner".parse().unwrap();
    let mut lease = RunnerLease::new(client, runner.clone(), true);
    renew(&mut lease).await;
    let job = NewJob { runner_id: Some(runner.clone()), ..new_job() };
    let job = client.create_job(job).await.unwrap().job;
    client.report_job(JobEvent::started(job.id)).await.unwrap();
    client.stop_job(job.id).await.unwrap();
    assert_eq!(renew(&mut lease).await, [job.id]);
    let wake = client
        .register_continuation(job.id, "bot:0".parse::<Conversation>().unwrap())
        .await
        .unwrap()
        .id;

    host.always(Answer::not_now("mid-turn"));
    stack.end(job.id, 1).await;
    stack.becomes(wake, "busy", |now| now.detail == "mid-turn").await;
    host.always(Answer::cannot_tell("timed out"));
    host.become_ready();
    let unknown = stack.reaches(wake, DeliveryUnknown).await.attempts.pop().unwrap();
    client.resolve_delivery(unknown.delivery_id, Resolution::Delivered, "ada").await.unwrap();
    host.always(Answer::Accepted);

    let (chat, earlier): (Conversation, Conversation) =
        ("bot:0".parse().unwrap(), "bot:2".parse().unwrap());
    client.pause_conversation(&chat).await.unwrap();
    let unread = stack.ended_job_waking("bot:0").await;
    client.mark_job_read(unread.job, &chat).await.unwrap();
    client.reset_conversation(&chat).await.unwrap();
    client.resume_conversation(&chat).await.unwrap();
    let former = Conversation { id: "former".parse().unwrap(), ..earlier.clone() };
    client.name_successor(&former, &earlier.id).await.unwrap();

    let brief = NewJob { deadline: Some(Duration::from_secs(1)), ..new_job() };
    let brief = client.create_job(brief).await.unwrap().job.id;
    assert_eq!(soon("a lost job", client.wait_job(brief)).await.unwrap().state, JobState::Lost);
    let away = |id: &str| format!("away:{id}").parse::<Conversation>().unwrap();
    client.register_continuation(brief, away("before")).await.unwrap();
    stack.end(brief, 0).await;
    client.register_continuation(brief, away("after")).await.unwrap();
    for id in ["before", "after"] {
        client.reset_conversation(&away(id)).await.unwrap();
    }

    let in_a_group = ContinuationSpec { group: "ci".parse().ok(), ..chat.clone().into() };
    let member = async || client.create_job(new_job().wake(in_a_group.clone())).await.unwrap();
    let (first, last) = (member().await, member().await);
    client.defer_wake(last.job.id, &chat, Duration::from_secs(60)).await.unwrap();
    client.report_job(JobEvent::checked_in(last.job.id, CheckIn::ready("up"))).await.unwrap();
    for job in [first.job.id, last.job.id] {
        stack.end(job, 0).await;
    }
    stack
        .becomes(first.registrations[0].id, "grouped", |it| it.reason.as_deref() == Some("group"))
        .await;
    client.defer_wake(last.job.id, &chat, Duration::ZERO).await.unwrap();
    stack.reaches(first.registrations[0].id, Delivered).await;

    for filter in [
        JobFilter::default(),
        JobFilter { key: Some(job.key), ..Default::default() },
        JobFilter { open_on_runner: Some(runner), ..Default::default() },
        JobFilter { id_prefix: job.id.to_string()[..8].parse().ok(), ..Default::default() },
        // This reads the conversation's own history, which its budget bounds, and no other's.
        JobFilter { conversation: Some(former), ..Default::default() },
        JobFilter { states: JobState::ALL.into(), ..Default::default() },
        JobFilter { trace_id: "a".repeat(32).parse().ok(), ..Default::default() },
        JobFilter { label: "tests".parse().ok(), ..JobFilter::open() },
    ] {
        client.jobs(filter, PageRequest::default()).await.unwrap();
    }
    for &state in JobState::ALL {
        let filter = JobFilter { states: vec![state], ..Default::default() };
        client.jobs(filter, PageRequest::default()).await.unwrap();
    }
    for &state in ContinuationState::ALL {
        let filter = ContinuationFilter { states: vec![state], ..Default::default() };
        client.continuations(filter, PageRequest::default()).await.unwrap();
    }
    for filter in [
        ContinuationFilter::default(),
        ContinuationFilter { job_id: Some(job.id), ..Default::default() },
        ContinuationFilter { id_prefix: wake.to_string()[..8].parse().ok(), ..Default::default() },
        ContinuationFilter { states: vec![DeliveryUnknown, Failed], ..Default::default() },
        ContinuationFilter { trace_id: "a".repeat(32).parse().ok(), ..Default::default() },
        ContinuationFilter { delivery_id_prefix: "a1b2c3d4".parse().ok(), ..Default::default() },
        ContinuationFilter { only_troubled_turns: true, ..Default::default() },
    ] {
        client.continuations(filter, PageRequest::default()).await.unwrap();
    }
    let of_host = |host: &str| ContinuationFilter { host: host.parse().ok(), ..<_>::default() };
    for (host, has_any) in [("bot", true), ("away", true), ("nowhere", false)] {
        let wakes = client.continuations(of_host(host), <_>::default()).await.unwrap().items;
        assert_eq!(!wakes.is_empty(), has_any);
        assert!(wakes.iter().all(|wake| wake.conversation.host.as_str() == host));
    }
    let on_any_host =
        ContinuationFilter { conversation_id: "before".parse().ok(), ..<_>::default() };
    assert!(!client.continuations(on_any_host, <_>::default()).await.unwrap().items.is_empty());
    for filter in [
        SessionFilter::default(),
        SessionFilter { include_closed: true, ..Default::default() },
        SessionFilter { host: "away".parse().ok(), include_closed: true, ..Default::default() },
        SessionFilter { runtime_id: "pod".parse().ok(), ..Default::default() },
        SessionFilter {
            id_prefix: "chat".parse().ok(),
            include_closed: true,
            ..Default::default()
        },
    ] {
        client.sessions(filter, PageRequest::default()).await.unwrap();
    }
    client.find_conversations(&"form".parse().unwrap()).await.unwrap();
    client.delivery_text(unknown.delivery_id).await.unwrap();
    client.tenant(None).await.unwrap();
}

/// Lets a backlog build up and then delivers it, while no dead row can be cleared away.
async fn drain_a_backlog(stack: &Deployment, wakes: usize) {
    let _old_snapshot = stack.postgres.hold_open("SELECT 1").await;
    stack.postgres.execute(DUE_THEN_FINISHED).await.unwrap();
    stream::iter(0..wakes)
        .for_each_concurrent(100, async |n| _ = end_a_job(&stack.client, &format!("bot:{n}")).await)
        .await;
    let options = HostOptions::new("bot".parse().unwrap()).concurrency(CREDIT);
    let host = stack.host_with(options, Script::default());
    eventually("the turns", async || when(host.turns().len(), |&turns| turns >= wakes)).await;
    work_of_every_kind(stack, &host).await;
    assert_eq!(host.leave().await.turns().len(), wakes + 1, "the backlog's, and a group's");
}

fn judge(statements: &[Statement]) {
    let made = || statements.iter().filter_map(Statement::deliveries_made);
    assert!(made().sum::<f64>() >= BACKLOG as f64);
    assert_eq!(made().fold(0.0, f64::max), f64::from(CREDIT));
    let claims: Vec<_> =
        statements.iter().filter(|one| one.text.contains("LIMIT a.room")).collect();
    assert!(!claims.is_empty());
    for claim in claims {
        assert!(claim.scans().any(|scan| scan["Index Name"] == "continuations_due"));
        for scan in claim.scans() {
            // It may step over the wakes of conversations whose deliveries are still open.
            let read = rows_read(scan) * number(scan, "Actual Loops");
            assert!(read <= f64::from(CREDIT * 2), "a claim read too much: {scan:#}");
            assert!(scan["Index Cond"].is_string(), "a claim scanned: {scan:#}");
        }
    }

    let of_groups = statements.iter().filter(|one| one.text.contains("wakeline.in_group($1"));
    let indexes =
        Vec::from_iter(of_groups.flat_map(Statement::scans).map(|scan| &scan["Index Name"]));
    assert!(
        !indexes.is_empty() && indexes.iter().all(|it| *it == "continuations_of_group"),
        "{indexes:?}"
    );

    let mut faults = std::collections::BTreeMap::new();
    for statement in statements {
        for scan in statement.scans() {
            let (rows, pages, index) = (rows_read(scan), pages_read(scan), &scan["Index Name"]);
            if rows.max(pages) > MOST_READ {
                let fault = format!("{rows} rows, {pages} pages, by {index}: {}", statement.text);
                faults.insert(&statement.text, fault);
            }
        }
    }
    assert!(faults.is_empty(), "{}", Vec::from_iter(faults.into_values()).join("\n\n"));
}

#[tokio::test]
async fn no_statement_reads_through_the_history_whatever_the_statistics_say() {
    let mut stack = logging_plans().await;
    let log_length = |stack: &Deployment| stack.postgres.log_file().metadata().unwrap().len();

    // At first the statistics, and the plans that the services keep, date from the size at which
    // autovacuum first looks at a table.
    drain_a_backlog(&stack, 50).await;
    stack.postgres.execute(&format!("ANALYZE; {PAST}")).await.unwrap();
    drain_a_backlog(&stack, 1).await;
    join_all(HISTORY.map(async |rows| {
        let quickly = format!("SET session_replication_role = replica; {rows}");
        stack.postgres.execute(&quickly).await.unwrap();
    }))
    .await;

    let long_up = "UPDATE wakeline.dispatcher_runs SET began_at = began_at - interval '8 days'";
    stack.postgres.execute(long_up).await.unwrap();

    // Then they are those of a history in which nothing at all is open.
    for statistics in ["", "ANALYZE"] {
        stack.postgres.execute(statistics).await.unwrap();
        // With autovacuum off, the first list pays once for the last round's dead index entries.
        stack.client.continuations(<_>::default(), <_>::default()).await.unwrap();
        let offset = log_length(&stack) as usize;
        drain_a_backlog(&stack, BACKLOG).await;
        // Pruning and expiry are a minute apart, and run at each start.
        stack.job_events.restart().await;
        stack.dispatcher.restart().await;
        let background =
            ["continuations.expire", "deliveries.prune", "runners.prune", "job_leases.due"];
        eventually("the background work", async || {
            let log = std::fs::read_to_string(stack.postgres.log_file()).unwrap();
            background.iter().find(|words| !log[offset..].contains(**words)).map_or(Ok(()), Err)
        })
        .await;
        judge(&Statement::all_since(&stack.postgres, offset));
    }
}

/// Waits for the nth list that is read by this index, and gives the pages that it took.
async fn pages_of_list(stack: &Deployment, index: &str, nth: usize) -> f64 {
    let pages = |list: &Statement| {
        let scan = list.scans().find(|scan| scan["Index Name"] == index)?;
        Some(pages_read(scan) * number(scan, "Actual Loops"))
    };
    let look = async || {
        let statements = Statement::all_since(&stack.postgres, 0);
        let lists = statements.iter().filter(|one| one.text.contains("wakeline.place("));
        lists.filter_map(pages).nth(nth).ok_or(())
    };
    eventually(&format!("list {nth} by {index}"), look).await
}

/// The service's read is the nth by this index, and the user's list the next.
async fn is_cheap_after_a_services_read<T>(
    stack: &Deployment,
    index: &str,
    nth: usize,
    list: impl Future<Output = Result<T, Error>>,
) {
    pages_of_list(stack, index, nth).await;
    list.await.unwrap();
    let pages = pages_of_list(stack, index, nth + 1).await;
    assert!(pages <= MOST_READ, "a list read {pages} pages by {index}");
}

#[tokio::test]
async fn a_list_does_not_pay_for_the_work_that_went_by_since_the_last() {
    let stack = logging_plans().await;
    stack.client.create_job(new_job()).await.unwrap();
    stack.postgres.execute(WENT_BY).await.unwrap();
    stream::iter(0..1_000)
        .for_each_concurrent(100, async |n| _ = end_a_job(&stack.client, &format!("bot:{n}")).await)
        .await;
    let queued = JobFilter { states: vec![JobState::Queued], ..Default::default() };
    let jobs = stack.client.jobs(queued, <_>::default());
    let wakes = || stack.client.continuations(<_>::default(), <_>::default());
    is_cheap_after_a_services_read(&stack, "job_leases_of_tenant", 0, jobs).await;
    is_cheap_after_a_services_read(&stack, "continuations_of_tenant", 0, wakes()).await;

    // The backlog has hidden the dead entries behind it.
    // So would a page of unsettled deliveries, and two batches of this size make less than one.
    let options = HostOptions::new("bot".parse().unwrap()).concurrency(CREDIT);
    let _host = stack.host_with(options, Script::default());
    is_cheap_after_a_services_read(&stack, "continuations_of_tenant", 2, wakes()).await;
}

#[tokio::test]
async fn nor_for_a_burst_that_newer_work_hid_until_a_moment_ago() {
    let stack = logging_plans().await;
    stack.client.create_job(new_job()).await.unwrap();
    stack.postgres.execute(WENT_BY).await.unwrap();
    let create = async |_| stack.client.create_job(new_job()).await.unwrap().job.id;
    let jobs: Vec<_> = stream::iter(0..1_100).map(create).buffered(100).collect().await;
    let (burst, newer) = jobs.split_at(1_000);
    stream::iter(burst).for_each_concurrent(10, async |job| _ = stack.end(*job, 0).await).await;

    let queued = JobFilter { states: vec![JobState::Queued], ..Default::default() };
    let past_the_newer = PageRequest { size: 2 * newer.len() as u32, ..Default::default() };
    let list = stack.client.jobs(queued, past_the_newer);
    is_cheap_after_a_services_read(&stack, "job_leases_of_tenant", 0, list).await;
}
