//! Each release's database and home, from `tests/fixtures/make`, must open whole.

use std::{fs, path::Path, process::Command};

use serde_json::Value;
use wakeline_client::{Client, HostOptions, JobFilter, JobState, Ledger, LedgerId};
use wakeline_harness::{
    Deployment, Postgres, Ran, SERVICES, Script, Signal, TestHost, User, eventually, in_repository,
    when,
};

/// Whether all that was said is still said. A later release may add keys.
fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| is_within(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        // 0.1.0 ended every message with this advice, even where it could not work.
        (Value::String(old), Value::String(new)) => {
            old.split("\nFull output: wakeline job logs ").next() == Some(new)
        }
        _ => old == new,
    }
}

/// Postgres's own files belong to one of its releases, so the database comes from a dump.
async fn load_dump(release: &Path, postgres: &Postgres, user: &User) {
    let mut psql = user.command(postgres.program("psql"));
    psql.args([&postgres.url(), "--set=ON_ERROR_STOP=1", "--file"])
        .arg(release.join("database.sql"));
    Ran::of(psql).await.ok();
}

pub async fn restore(release: &Path, mut postgres: Postgres) -> User {
    let user = User::new();
    load_dump(release, &postgres, &user).await;
    postgres.server().signal(Signal::INT);
    postgres.server().exits().await;

    let script =
        r#"umask 077; mkdir -p "$2/postgres" && cp -R "$1/." "$2" && mv "$3" "$2/postgres""#;
    let mut copy = Command::new("sh");
    copy.args(["-c", script, "-"]).args([
        release.join("home"),
        user.wakeline_home(),
        postgres.data_dir(),
    ]);
    Ran::of(copy).await.ok();
    user
}

/// Or the fixture would age.
pub const UP: [&str; 4] = ["up", "--wake-life=10y", "--keep-evidence=10y", "--keep-keys=10y"];

pub async fn opens_whole(release: &Path, user: &User, psql: &Path) {
    let read = |name: &str| fs::read_to_string(release.join(name)).unwrap();
    let stack = user.json(&UP).await;

    let answers = read("answers.jsonl");
    assert!(answers.lines().count() > 10);
    for line in answers.lines() {
        let old: Value = serde_json::from_str(line).unwrap();
        let command: Vec<_> = old["command"].as_str().unwrap().split(' ').collect();
        let new = user.json(&command).await;
        assert!(is_within(&old["output"], &new), "{old:#}\nhas become\n{new:#}");
    }
    let url = stack["grpc_url"].as_str().unwrap();
    Client::new(url, &read("tenant-token")).unwrap().health(None).await.unwrap();

    let again = user.json(&["job", "create", "--key=deploy", "--no-wake"]).await;
    assert_eq!(again["created"], false);
    user.json(&["job", "report", again["job_id"].as_str().unwrap(), "--exit-code=0"]).await;
    let failed = user.json(&["job", "list", "--state=failed", "--limit=1"]).await;
    let logs = user.json(&["job", "logs", failed[0]["job_id"].as_str().unwrap()]).await;
    assert_eq!(logs["stdout"], "totals FAILED\n");

    let client = Client::new(url, &read("home/token")).unwrap();
    let options = HostOptions::new("bot".parse().unwrap());
    let host = TestHost::attach(&client, options, Ledger::in_memory(), Script::default());
    user.json(&["conversation", "resume", "bot:paused"]).await;
    for (chat, words) in [
        ("pending", "totals FAILED"),
        ("late", "done late"),
        ("paused", "true"),
        ("waiting", "succ"),
    ] {
        assert!(host.woken(chat, 1).await[0].text.contains(words), "{chat}");
    }

    let attached = "SELECT host FROM wakeline.attachments WHERE lease_ends_at > now()";
    let hosts = eventually("the adapter attach", async || {
        let mut psql = user.command(psql);
        psql.args(["-tA", "-U", "wakeline", "postgres", "-c", attached, "-h"]);
        psql.arg(user.wakeline_home().join("postgres/data"));
        when(Ran::of(psql).await.stdout, |hosts| hosts.contains("codex-"))
    })
    .await;
    let adapter = hosts.lines().find(|host| host.starts_with("codex-")).unwrap();
    let ledger_id = |home: &Path| {
        let ledger = fs::read_to_string(home.join(format!("hosts/{adapter}.ledger"))).unwrap();
        serde_json::from_str::<Value>(ledger.lines().next().unwrap()).unwrap()["ledger_id"].take()
    };
    assert_eq!(ledger_id(&user.wakeline_home()), ledger_id(&release.join("home")));
}

#[tokio::test]
async fn what_each_release_stored_opens_whole() {
    assert!(in_repository("tests/fixtures").join(env!("CARGO_PKG_VERSION")).is_dir());
    for release in fs::read_dir(in_repository("tests/fixtures")).unwrap() {
        let release = release.unwrap().path();
        if release.is_dir() {
            let postgres = Postgres::start().await;
            let psql = postgres.program("psql");
            opens_whole(&release, &restore(&release, postgres).await, &psql).await;
        }
    }
}

/// The first release's database, with one of its pending wakes claimed, another unknown, and a third added.
async fn in_mid_delivery(ledger: LedgerId) -> (Postgres, User) {
    let (postgres, mut user) = (Postgres::start().await, User::new());
    load_dump(&in_repository("tests/fixtures/0.1.0"), &postgres, &user).await;
    let open = format!(
        "INSERT INTO wakeline.continuations (tenant, id, job_id, host, conversation_id, only_on_failure,
                                             registered_by, state, due_at, pending_since, job_version)
         SELECT tenant, gen_random_uuid(), job_id, host, 'unsent', false, '', state, due_at, now(), job_version
         FROM wakeline.continuations WHERE conversation_id = 'pending';
         WITH sent AS (
           UPDATE wakeline.continuations
           SET delivery_ids = ARRAY[gen_random_uuid()], pending_since = now(),
               state = CASE conversation_id WHEN 'pending' THEN 'claimed' ELSE 'delivery_unknown' END,
               reason = CASE conversation_id WHEN 'paused' THEN 'stream_lost' END,
               due_at = CASE conversation_id WHEN 'pending' THEN due_at END
           WHERE host = 'bot' AND state = 'pending' AND conversation_id IN ('pending', 'paused') RETURNING *)
         INSERT INTO wakeline.deliveries (tenant, host, conversation_id, id, members, ledger_id, adapter,
                                          capability_revision, state, holds_until, doubted_at)
         SELECT tenant, host, conversation_id, delivery_ids[1], ARRAY[id], '{ledger}', '', 0,
                replace(state, 'delivery_', ''), now() + interval '1 h', CASE WHEN reason > '' THEN now() END
         FROM sent"
    );
    postgres.execute(&open).await.unwrap();
    user.set("WAKELINE_DATABASE_URL", postgres.url());
    (postgres, user)
}

#[tokio::test]
async fn claimed_and_unknown_wakes_of_the_first_release_are_settled_after_the_migration() {
    let ledger = Ledger::in_memory();
    let (postgres, _) = in_mid_delivery(ledger.id()).await;
    let open = "SELECT count(DISTINCT state) FROM wakeline.continuations
                WHERE state IN ('waiting', 'pending', 'claimed', 'delivery_unknown')";
    assert_eq!(postgres.number(open).await, 4);
    postgres.migrate().await;
    let urls = SERVICES.map(|role| postgres.url_as(role));
    let ageless = [("WAKELINE_KEEP_EVIDENCE", "10y"), ("WAKELINE_KEEP_KEYS", "10y")];
    let stack = Deployment::over(postgres, urls, &ageless).await;

    let options = HostOptions::new("bot".parse().unwrap());
    let host = TestHost::attach(&stack.client, options, ledger, Script::default());
    stack.client.resume_conversation(&"bot:paused".parse().unwrap()).await.unwrap();
    for (chat, words) in
        [("pending", "totals FAILED"), ("unsent", "totals FAILED"), ("paused", "true")]
    {
        assert!(host.woken(chat, 1).await[0].text.contains(words), "{chat}");
    }
    let all = stack.client.jobs(<_>::default(), <_>::default()).await.unwrap().items;
    for state in JobState::ALL {
        let filter = JobFilter { states: vec![*state], ..Default::default() };
        let listed = stack.client.jobs(filter, <_>::default()).await.unwrap().items;
        assert!(
            listed
                .iter()
                .map(|it| it.id)
                .eq(all.iter().filter(|it| it.state == *state).map(|it| it.id))
        );
    }
}

#[tokio::test]
async fn a_migration_waits_only_briefly_for_a_table_and_then_stops_the_first_releases_writes() {
    let (postgres, user) = in_mid_delivery(LedgerId::random()).await;
    for in_the_way in ["SELECT FROM wakeline.jobs", "LOCK wakeline.migrations"] {
        let _held = postgres.hold_open(in_the_way).await;
        user.wakeline(&["migrate"]).await.fails(1, "another transaction holds a table");
    }
    assert_eq!(postgres.number("SELECT count(*) FROM wakeline.migrations").await, 6);

    // By these that release ends a job, claims a wake, and counts time against leases.
    let older_statements = [
        "UPDATE wakeline.continuations SET detail = '' WHERE wakeline.same_key(id, tenant, id, tenant)",
        "SELECT * FROM wakeline.job_results LIMIT 1",
        "UPDATE wakeline.uptime SET now_ms = now_ms + 1, ticked_at = now()",
    ];
    let mut older_replica = postgres.connect().await;
    for statement in older_statements {
        sqlx::query(statement).execute(&mut older_replica).await.unwrap();
    }
    // It also takes its tables in another order than the migration does.
    let mut claim = postgres.hold_open("SELECT FROM wakeline.deliveries").await;
    // Whichever looks for the deadlock first is its victim, and that is to be the migration.
    let rest_of_the_claim = sqlx::raw_sql(
        "SET deadlock_timeout = '1h';
         DO $$ BEGIN
           WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP;
         END $$;
         SELECT FROM wakeline.jobs; COMMIT",
    );
    let (migrated, claimed) =
        tokio::join!(user.json(&["migrate"]), rest_of_the_claim.execute(&mut claim));
    claimed.unwrap();
    assert_eq!(migrated["applied"][0], 7);
    for statement in older_statements {
        let refusal = sqlx::query(statement).execute(&mut older_replica).await.unwrap_err();
        assert!(refusal.to_string().contains("replace this replica"), "{statement}: {refusal}");
    }
    assert_eq!(
        postgres.number("SELECT count(*) FROM wakeline.migrations WHERE checksum IS NULL").await,
        0
    );
}

#[tokio::test]
async fn the_tokens_that_came_from_one_of_the_first_release_are_found_by_their_makers_names() {
    let (postgres, mut user) = (Postgres::start().await, User::new());
    load_dump(&in_repository("tests/fixtures/0.1.0"), &postgres, &user).await;
    let tokens = "
        INSERT INTO wakeline.tokens (tenant, id, hash, name, scopes, hosts, created_by, created_at)
        SELECT tenant, md5(name)::uuid, sha256(name::bytea), name, ARRAY[scope], '{}', maker,
               now() - age * interval '1 day'
        FROM (VALUES ('acme', 'leaked', 'admin', 'owner', 4), ('acme', 'child', 'admin', 'leaked', 3),
                     ('acme', 'grandchild', 'read', 'child', 2), ('acme', 'older', 'read', 'leaked', 5),
                     ('twin', 'foreign', 'read', 'leaked', 1)) AS made (tenant, name, scope, maker, age)";
    postgres.execute(tokens).await.unwrap();
    user.set("WAKELINE_DATABASE_URL", postgres.url());

    let listed = user.json(&["token", "list", "--tenant", "acme"]).await;
    let leaked = listed.as_array().unwrap().iter().find(|it| it["name"] == "leaked").unwrap();
    let id = leaked["id"].as_str().unwrap();
    user.json(&["token", "revoke", id, "--tenant", "acme", "--with-descendants"]).await;
    let count = async |which: &str| {
        postgres.number(&format!("SELECT count(*) FROM wakeline.tokens WHERE {which}")).await
    };
    assert_eq!(count("revoked_at IS NOT NULL").await, 3);
    assert_eq!(count("revoked_at IS NOT NULL AND name IN ('child', 'grandchild')").await, 2);
}
