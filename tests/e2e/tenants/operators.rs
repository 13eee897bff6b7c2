//! What an operator does after a leak, or when a team leaves.

use futures::future::join_all;
use serde_json::json;
use wakeline_client::*;
use wakeline_harness::{Deployment, Platform, Script, Service, TOKEN, soon};

use super::scene::{Holder, Scene, conversation, job, new_token, on_hosts, still_deployment};

#[tokio::test]
async fn a_deleted_tenant_leaves_no_row_and_its_twin_loses_none() {
    let stack = still_deployment().await;
    let (doomed, twin) = (Scene::set(&stack, "doomed").await, Scene::set(&stack, "twin").await);
    let mut log = <[LogCopy; 2]>::default();
    log[0].push(b"output\n");
    for scene in [&doomed, &twin] {
        let client = &scene.admin.client;
        let end = JobEvent::ended(scene.job, Outcome::exited(1), Evidence::default());
        client.report_job_with_log(end, &log).await.unwrap();
        client.pause_conversation(&conversation("bot:chat")).await.unwrap();
    }
    let many = (0..600).map(|key| doomed.admin.client.create_job(job(&key.to_string())));
    assert!(join_all(many).await.iter().all(Result::is_ok));
    let user = stack.user();
    for name in ["doomed", "only-a-quota"] {
        user.json(&["tenant", "set", name, "--open-jobs", "999"]).await;
    }
    let listed = async || {
        let all = user.json(&["tenant", "list"]).await;
        json!(Vec::from_iter(
            all.as_array().unwrap().iter().map(|it| (&it["tenant"], &it["open_jobs"]))
        ))
    };
    assert_eq!(listed().await, json!([["doomed", 600], ["only-a-quota", 0], ["twin", 0]]));

    user.wakeline(&["tenant", "delete", "doomed"]).await.fails(2, "open jobs: 600");
    user.wakeline(&["tenant", "delete", "default", "--yes"])
        .await
        .fails(2, "cannot be the deployment's own");
    let rows_of = async |tenant: &str| {
        stack.postgres.dump().await.lines().filter(|it| it.contains(tenant)).count()
    };
    let before = rows_of("twin").await;
    let is_its_own = |row: &&str| row.split(['(', ',', ')']).any(|field| field == "doomed");
    assert!(stack.postgres.dump().await.lines().filter(is_its_own).count() > 600);
    user.json(&["tenant", "delete", "doomed", "--yes"]).await;
    user.wakeline(&["tenant", "delete", "domed", "--yes"]).await.fails(1, "no tenant domed");
    let left = stack.postgres.dump().await;
    let left = Vec::from_iter(left.lines().filter(is_its_own));
    assert_eq!((left, rows_of("twin").await), (vec![], before));
    assert_eq!(listed().await, json!([["only-a-quota", 0], ["twin", 0]]));
    assert_eq!(
        doomed.admin.client.tenant(None).await.unwrap_err().code(),
        Some(Code::Unauthenticated)
    );
}

#[tokio::test]
async fn more_tenants_than_a_page_holds_are_each_listed_once() {
    let stack = Deployment::start().await;
    let names = Vec::from_iter((100..160).map(|number| format!("team-{number}")));
    join_all(names.iter().map(|name| Holder::admin(&stack, name))).await;
    let listed = stack.user().json(&["tenant", "list", "--all"]).await;
    assert_eq!(
        Vec::from_iter(listed.as_array().unwrap().iter().map(|it| it["tenant"].as_str().unwrap())),
        names
    );
}

#[tokio::test]
async fn revoking_an_admins_token_names_all_that_came_from_it_and_can_end_them() {
    let stack = Deployment::start().await;
    let (leaked, namesake) =
        (Holder::admin(&stack, "acme").await, Holder::admin(&stack, "acme").await);
    let middle = Holder::issue(&leaked.client, "acme", Rights::of(Scope::Admin)).await;
    let grandchild = Holder::issue(&middle.client, "acme", Rights::of(Scope::Admin)).await;
    let innocent = Holder::issue(&namesake.client, "acme", Rights::of(Scope::Read)).await;
    stack
        .postgres
        .execute(&format!("DELETE FROM wakeline.tokens WHERE id = '{}'", middle.id))
        .await
        .unwrap();
    let (user, id) = (stack.user(), leaked.id.to_string());
    let revoke = ["token", "revoke", &id, "--tenant", "acme"];

    let said = user.wakeline(&revoke).await.ok().stdout;
    assert!(
        said.contains("still work: 1") && said.contains(&advice::short(grandchild.id)),
        "{said}"
    );
    // It goes on making more, for as long as it can.
    let minting = async {
        let mut made = Vec::new();
        while let Ok(issued) =
            grandchild.client.create_token(new_token("acme", Rights::of(Scope::Read))).await
        {
            made.push(issued.token.id);
        }
        made
    };
    let all = [&revoke[..], &["--with-descendants"]].concat();
    let (made, revoked) =
        soon("the end of it", async { tokio::join!(minting, user.json(&all)) }).await;
    assert_eq!(revoked["descendant_count"], made.len() + 1);
    assert_eq!(stack.postgres.number("SELECT count(*) FROM wakeline.live_tokens").await, 2);
    innocent.client.tenant(None).await.unwrap();
}

#[tokio::test]
async fn replicas_that_race_for_a_quota_take_no_more_than_it_has() {
    let stack = Deployment::start().await;
    let second = Service::spawn("job-events", &stack.postgres.url_as("job-events"), &[]);
    second.logs("listening on", 1).await;
    let most =
        QuotaChange { open_jobs: Some(Some(2)), open_wakes: Some(Some(1)), ..Default::default() };
    stack.client.set_quota(Some(&"acme".parse().unwrap()), most).await.unwrap();
    let admin = Holder::admin(&stack, "acme").await;
    let replicas = [
        admin.client.clone(),
        Client::new(&second.url(), TOKEN).unwrap().with_token(&admin.secret).unwrap(),
    ];
    let first = admin.client.create_job(job("first")).await.unwrap().job.id;
    // Each has counted before either can write, unless one of them waits for the other.
    let race = async |table: &str,
                      call: &dyn Fn(
        Client,
        usize,
    ) -> futures::future::BoxFuture<'static, Option<Error>>| {
        let lock = stack.postgres.hold_open(&format!("LOCK wakeline.{table} IN SHARE MODE")).await;
        let both =
            join_all(replicas.iter().cloned().zip(0..).map(|(client, place)| call(client, place)));
        let let_go = async {
            let waiting = "SELECT count(DISTINCT pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND usename = 'job-events'";
            stack.postgres.comes_to(waiting, 2).await;
            drop(lock);
        };
        let refusals = Vec::from_iter(tokio::join!(both, let_go).0.into_iter().flatten());
        assert_eq!(Vec::from_iter(refusals.iter().map(Error::reason)), [Some("QUOTA_EXCEEDED")]);
    };
    race("jobs", &|client, place| {
        Box::pin(async move { client.create_job(job(&place.to_string())).await.err() })
    })
    .await;
    let jobs = admin.client.jobs(JobFilter::default(), PageRequest::default()).await.unwrap().items;
    let ids = [jobs[0].id, first];
    race("continuations", &|client, place| {
        Box::pin(async move {
            client.register_continuation(ids[place], conversation("bot:chat")).await.err()
        })
    })
    .await;
}

#[tokio::test]
async fn a_host_cannot_attach_under_the_runtime_id_of_another() {
    let stack = Deployment::start().await;
    let _theirs = Platform::start(&stack.client, "pod-a", "agent-a").await;
    let own = Holder::issue(&stack.client, "default", on_hosts(&[Scope::Host], "agent-b")).await;
    let options =
        HostOptions::of(&Runtime::new("pod-a".parse().unwrap(), "agent-b".parse().unwrap()));
    let attach = own.client.attach(
        options,
        Ledger::in_memory(),
        Script::default(),
        std::future::pending::<()>(),
    );
    assert_eq!(soon("the refusal", attach).await.unwrap_err().reason(), Some("OTHER_HOST"));
}
