//! `wakeline console`.

use futures::future::join_all;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
};
use wakeline_client::{Client, Code, Error, NewJob, Scope};
use wakeline_harness::{User, eventually, http_get, soon, when};

use super::{browser::Browser, scene::Scene};

// Elsewhere, `BROWSER` is ignored and the person's real one would open.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_link_on_the_browsers_command_line_signs_in_once() {
    let mut browser = Browser::start();
    let mut user = User::new();
    user.wakeline(&["run", "--wait", "--label", "greeting", "--", "echo", "hello"]).await.ok();
    let (script, opened) = (user.home().join("browser.sh"), user.home().join("opened"));
    std::fs::write(&script, r#"printf %s "$*" >"$HOME/opened""#).unwrap();
    user.set("BROWSER", format!("/bin/sh {} %s", script.display()));
    let link = user.wakeline(&["console"]).await.ok().stdout.trim().to_owned();
    let arguments = || std::fs::read_to_string(&opened).unwrap_or_default();
    eventually("the browser get the link", async || when(arguments(), |seen| *seen == link)).await;

    browser.open(&link).await;
    browser.sees("h1", &["Nothing needs a person"]).await;
    browser.click(".bar a:text('Jobs')").await;
    browser.click("a:has-text('greeting')").await;
    browser.reads(".standing", "It ended as succeeded (exit code 0)").await;
    browser.reads("[aria-label='Standard output'] samp", "hello").await;

    shows_the_log_and_check_ins_of_a_running_job(&user, &mut browser).await;

    browser.click("#sign-out").await;
    browser.open(&link).await;
    browser.reads("#refusal", "That link has been used").await;
    browser.close().await;
}

#[cfg(target_os = "linux")]
async fn shows_the_log_and_check_ins_of_a_running_job(user: &User, browser: &mut Browser) {
    let script = "seq 30000; echo listening; until [ -e go ]; do sleep 0.05; done; exit 1";
    let options = ["run", "--label", "server", "--ready", "^listening", "sh", "-c", script];
    let job = user.json(&options).await["job_id"].as_str().unwrap().to_owned();
    browser.submit("#search", "serv").await;
    browser.click("td.name a").await;
    browser.reads("[aria-label='Check-ins']", "ready").await;
    browser.reads("[aria-label='End of standard output']", "30000\nlistening").await;
    browser.reads(".facts", user.project().to_str().unwrap()).await;
    browser.reads(".copy", &format!("wakeline job stop {}", &job[..8])).await;
    assert!(!browser.texts(".copy").await.concat().contains("--tenant"));
    assert_eq!(browser.texts(".act").await, [""; 0]);
    browser.photograph("running").await;

    std::fs::write(user.project().join("go"), "").unwrap();
    browser.click(".gap a:has-text('lines are left out')").await;
    browser.submit("input[name=find]", "^15000$").await;
    browser.reads("[aria-label='stdout: 1 line matches']", "15001").await;

    // Another tenant's job may have the same id, and is not given this machine's log.
    let token = user.json(&["token", "create", "x", "--tenant", "x", "--scope", "admin"]).await;
    let (token, stack) = (token["token"].as_str().unwrap(), user.json(&["status"]).await);
    let url = stack["http_url"].as_str().unwrap();
    let twin = NewJob { id: job.parse().unwrap(), ..NewJob::new("twin".parse().unwrap()) };
    Client::new(url, token).unwrap().create_job(twin).await.unwrap();
    let address = url.replace("http://", "").parse().unwrap();
    let (_, page) = http_get(address, token, &format!("/console/view?view=log&id={job}")).await;
    assert!(page.contains("Its log comes with its result"), "{page}");
}

#[tokio::test]
async fn a_tab_of_the_local_stack_has_nothing_of_use_to_the_ports_next_owner() {
    let mut browser = Browser::start();
    let user = User::new();
    let stack = user.json(&["up"]).await;
    let (url, file) = (stack["http_url"].as_str().unwrap(), stack["token_file"].as_str().unwrap());
    let token = std::fs::read_to_string(file).unwrap();
    browser.open(url).await;
    browser.submit("#sign-in input", &token).await;
    browser.sees("h1", &["Nothing needs a person"]).await;

    user.json(&["down"]).await;
    browser.sees("h1", &["Not up to date"]).await;
    assert_eq!(browser.evaluate("document.title").await, "Not up to date · Wakeline");
    let address = url.replace("http://", "");
    let stranger = TcpListener::bind(&address).await.unwrap();
    let sent = soon("the tab's next request", async {
        loop {
            let mut lines = BufReader::new(stranger.accept().await.unwrap().0).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                if let Some((_, bearer)) = line.split_once("Bearer ") {
                    return bearer.to_owned();
                }
            }
        }
    })
    .await;
    assert_eq!(browser.evaluate("Object.values(sessionStorage)").await, json!([sent]));
    drop(stranger);

    let url = user.json(&["up"]).await["http_url"].as_str().unwrap().replace("http://", "");
    for (bearer, status) in [(&sent, 401), (&token, 200)] {
        assert_eq!(http_get(url.parse().unwrap(), bearer, "/console/view").await.0, status);
    }
    browser.close().await;
}

#[tokio::test]
async fn its_link_has_a_code_that_soon_and_once_gives_a_token_that_only_reads_one_tenant() {
    let scene = Scene::of("payments").await;
    let mut user = scene.user();
    user.set("WAKELINE_CONSOLE_URL", scene.console.url());
    let code_from = async |user: &User, options: &[&str]| {
        let link = user.wakeline(&[&["console", "--no-open"], options].concat()).await.ok().stdout;
        let (address, code) = link.trim().split_once("/#code=").unwrap();
        assert_eq!(address, scene.console.url());
        code.to_owned()
    };
    let is_refused = |error: Error| error.code() == Some(Code::Unauthenticated);
    let named = code_from(&user, &["--tenant", "payments"]).await;
    let reader = scene.token(Scope::Read).await.secret;
    user.set("WAKELINE_TOKEN", &reader);
    for code in [named, code_from(&user, &[]).await] {
        assert!(scene.client.with_token(&code).unwrap().tenant(None).await.is_err_and(is_refused));
        let answers = join_all([(); 4].map(|()| scene.client.redeem_code(&code))).await;
        let [token] = &answers.into_iter().flatten().collect::<Vec<_>>()[..] else { panic!() };
        let client = scene.client.with_token(token).unwrap();
        assert_eq!(client.tenant(None).await.unwrap().name.as_str(), "payments");
        let refused = client.create_job(NewJob::new("key".parse().unwrap())).await.unwrap_err();
        assert_eq!(refused.code(), Some(Code::PermissionDenied));
    }
    assert_eq!(scene.client.redeem_code(&reader).await.unwrap_err().field(), Some("authorization"));
    user.wakeline(&["console", "--no-open", "--tenant", "other"]).await.fails(1, "tenant");

    let late = code_from(&user, &[]).await;
    let age = "UPDATE wakeline.tokens SET created_at = created_at - interval '5 min'";
    scene.postgres.execute(age).await.unwrap();
    assert!(scene.client.redeem_code(&late).await.is_err_and(is_refused));
}
