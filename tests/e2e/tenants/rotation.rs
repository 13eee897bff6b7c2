//! Tokens, certificates and the database's password change under running processes.

use std::{fs, path::Path};

use axum::{Router, routing::post};
use futures::future::join_all;
use tokio::net::TcpListener;
use wakeline_client::{Client, ContinuationState, Rights, Scope, TlsFiles};
use wakeline_harness::{
    Certificates, Deployment, Postgres, Process, Service, TOKEN, eventually, languages::LANGUAGES,
    when,
};

use super::scene::{Holder, conversation, fail, job};

/// From a new authority.
fn renew(files: &TlsFiles) {
    let new = Certificates::new(&["127.0.0.1"]);
    for (from, to) in [(&new.ca, &files.ca), (&new.cert, &files.cert), (&new.key, &files.key)] {
        fs::copy(from, to.as_ref().unwrap()).unwrap();
    }
}

async fn is_woken(client: &Client, key: &str) {
    let created = async || client.create_job(job(key).wake(conversation("my-agent:chat"))).await;
    let created = eventually("a job", created).await;
    fail(client, created.job.id, "").await;
    let state = async || client.continuation(created.registrations[0].id).await.map(|it| it.state);
    eventually("its wake", async || {
        when(state().await, |it| matches!(it, Ok(ContinuationState::Delivered)))
    })
    .await
    .unwrap();
}

#[tokio::test]
async fn a_host_in_each_language_outlasts_its_token_and_its_authority() {
    let own = Certificates::new(&["127.0.0.1"]);
    let mut stack = Deployment::with(&own.mutual_settings()).await;
    let operator =
        Client::new_with_tls(&stack.job_events.https_url(), TOKEN, &own.files()).unwrap();
    let operator = operator.with_dispatcher_url(&stack.dispatcher.https_url()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let agent = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(""))).into_future());

    let issue = async |tenant: &str, file: &Path| {
        let holder = Holder::issue(&operator, tenant, Rights::of(Scope::Admin)).await;
        fs::write(file, format!("\u{feff}# for {tenant}\r\n{}\r\n", holder.secret)).unwrap();
        holder
    };
    let hosts = join_all(LANGUAGES.map(async |language| {
        let (mut user, tenant) = (stack.user_with_tls(&own), format!("{language:?}"));
        let file = user.home().join("token");
        let first = issue(&tenant, &file).await;
        user.unset("WAKELINE_TOKEN")
            .set("WAKELINE_TOKEN_FILE", &file)
            .set("WAKELINE_AGENT_URL", &agent);
        let host =
            Process::spawn(language.command(&user, "http_host"), &user.home().join("host.log"));
        is_woken(&first.client, "first").await;

        operator.revoke_token(Some(&tenant.parse().unwrap()), first.id).await.unwrap();
        stack.dispatcher.logs(&format!("a host left tenant={tenant}"), 1).await;
        stack.dispatcher.logs("BAD_TOKEN", 3).await;
        let second = issue(&tenant, &file).await;
        is_woken(&second.client, "second").await;
        (user, host, second)
    }))
    .await;

    renew(&own.files());
    stack.dispatcher.restart().await;
    stack.job_events.restart().await;
    for (user, mut host, holder) in hosts {
        is_woken(&holder.client, "third").await;
        assert_eq!(host.exit_status(), None);
        assert_eq!(user.json(&["job", "list"]).await.as_array().unwrap().len(), 3);
    }
}

#[tokio::test]
async fn a_local_stack_follows_its_token_file_and_keeps_it_from_jobs() {
    let stack = Deployment::start().await;
    let (first, mut user) = (Holder::admin(&stack, "acme").await, stack.user());
    let file = user.home().join("token");
    user.unset("WAKELINE_TOKEN").set("WAKELINE_TOKEN_FILE", &file);
    user.wakeline(&["job", "list"]).await.fails(1, "cannot read the token in");
    fs::write(&file, &first.secret).unwrap();
    let line = "until [ -e go ]; do sleep 0.1; done; echo [$WAKELINE_TOKEN_FILE]";
    let id = user.json(&["run", "--no-wake", "--", "sh", "-c", line]).await["job_id"].take();

    let second = Holder::admin(&stack, "acme").await;
    stack.client.revoke_token(Some(&"acme".parse().unwrap()), first.id).await.unwrap();
    fs::write(&file, &second.secret).unwrap();
    fs::write(user.project().join("go"), "").unwrap();
    assert!(user.wakeline(&["wait", id.as_str().unwrap()]).await.ok().stdout.contains("\n[]\n"));
}

#[tokio::test]
async fn a_service_takes_up_a_new_password_from_either_kind_of_file() {
    let (postgres, folder) = (Postgres::start().await, tempfile::tempdir().unwrap());
    postgres.migrate().await;
    let rules = postgres.data_dir().join("pg_hba.conf");
    let usual = fs::read_to_string(&rules).unwrap();
    fs::write(&rules, format!("local all job-events scram-sha-256\n{usual}")).unwrap();
    let (url, [url_file, passwords]) =
        (postgres.url_as("job-events"), ["url", "pgpass"].map(|it| folder.path().join(it)));
    let rotate = async |password: &str| {
        postgres
            .execute(&format!(r#"ALTER ROLE "job-events" PASSWORD '{password}'"#))
            .await
            .unwrap();
        let end =
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'job-events'";
        postgres.execute(&format!("SELECT pg_reload_conf(); {end}")).await.unwrap();
        fs::write(&url_file, format!("{url}&password={password}\r\n")).unwrap();
        fs::write(&passwords, format!("*:*:*:*:{password}\n")).unwrap();
        fs::set_permissions(&passwords, std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .unwrap();
    };
    rotate("first").await;
    let services = [
        Service::spawn(
            "job-events",
            "",
            &[("WAKELINE_DATABASE_URL_FILE", url_file.to_str().unwrap())],
        ),
        Service::spawn("job-events", &url, &[("PGPASSFILE", passwords.to_str().unwrap())]),
    ];
    join_all(services.iter().map(|service| service.logs("listening on", 1))).await;
    rotate("second").await;
    for service in &services {
        let client = Client::new(&service.url(), TOKEN).unwrap();
        eventually("an answer", async || client.tenant(None).await).await;
    }
}
