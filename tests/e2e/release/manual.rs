//! The manual's commands, code and links. The Kubernetes page's commands are run in `deploy`.

use std::fs;

use wakeline_client::{Client, HostOptions, Ledger};
use wakeline_harness::{
    Deployment, Postgres, Ran, Script, TOKEN, TestHost, User, in_repository, tool, write_script,
};

use super::pages::{blocks, commands, pages, prose, recipes};

/// With the variables that the pages take for granted.
fn reader() -> User {
    let mut user = User::new();
    user.set("JOB", "0f8e6a52-7c1d-4b3e-9a40-5d2c8b7e1f63").set("SHA", "3f2a");
    user.set("BUILD_URL", "https://example.com/build").set("OWNER_URL", "postgres://db/wakeline");
    user
}

async fn shell(user: &User, script: &str) -> Ran {
    let mut bash = user.command("bash");
    bash.args(["-euo", "pipefail", "-c", script]);
    Ran::of(bash).await
}

#[tokio::test]
async fn grpcurl_alone_registers_a_continuation_and_reports_a_job() {
    let stack = Deployment::start().await;
    let (host, mut user) = (stack.host("my-agent"), User::new());
    user.set("ADDRESS", stack.job_events.address().to_string()).set("WAKELINE_TOKEN", TOKEN);
    fs::remove_file(user.bin().join("wakeline")).unwrap();
    std::os::unix::fs::symlink(tool("release/bin/grpcurl"), user.bin().join("grpcurl")).unwrap();

    let script = blocks(&in_repository("docs/api.md"), "sh").concat();
    let printed = shell(&user, &script).await.ok().stdout;
    assert!(
        printed.contains("rpc RegisterContinuation") && printed.contains("RECORDED"),
        "{printed}"
    );
    assert!(host.woken("chat-1", 1).await[0].text.contains("linker not found"));
}

#[tokio::test]
async fn the_commands_for_jobs_tokens_and_the_console_run_as_they_are_written() {
    let user = reader();
    let stack = user.json(&["up"]).await;
    let token = fs::read_to_string(stack["token_file"].as_str().unwrap()).unwrap();
    let client = Client::new(stack["grpc_url"].as_str().unwrap(), &token).unwrap();
    let options = HostOptions::new("bot".parse().unwrap());
    let _host = TestHost::attach(&client, options, Ledger::in_memory(), Script::default());
    let build = "echo '<testsuite/>' > report.xml; echo built > build.log";
    write_script(user.bin().join("cargo"), build);
    let newest = async |kind: &str, key: &str| {
        user.json(&[kind, "list"]).await[0][key].as_str().unwrap_or_default().to_owned()
    };
    let mut ran = 0;
    for page in ["jobs", "elsewhere", "security", "console", "runbook", "sessions", "local-stack"] {
        for command in commands(&in_repository(&format!("docs/{page}.md"))) {
            // These need a browser or a runtime.
            let run_elsewhere = ["console    ", "console --steer", " drain "];
            if run_elsewhere.iter().any(|it| command.contains(it)) || command == "wakeline console"
            {
                continue;
            }
            // `export` would hide the failure of a command in its value.
            let command = command
                .replace("export ", "")
                .replace("--label tests", "--label tests --wake bot:chat")
                .replace("codex:THREAD_ID", "bot:chat")
                .replace("\"$JOB\"", "JOB")
                .replace("cargo nextest run", "true")
                .replace(" JOB", &format!(" {}", newest("job", "job_id").await))
                .replace("revoke 3f2a", &format!("revoke {}", newest("token", "id").await));
            let ended = shell(&user, &command).await;
            assert_eq!(ended.code, Some(0), "{command}: {ended:#?}");
            ran += 1;
        }
    }
    let on_upgrading = commands(&in_repository("docs/install.md"));
    for command in on_upgrading.iter().filter(|it| it.ends_with(" up") || it.ends_with(" doctor")) {
        shell(&user, command).await.ok();
        ran += 1;
    }
    assert!(ran >= 19, "{ran}");
}

#[tokio::test]
async fn the_commands_for_roles_and_services_run_as_they_are_written() {
    let (postgres, mut user) = (Postgres::start().await, User::new());
    std::os::unix::fs::symlink(postgres.program("psql"), user.bin().join("psql")).unwrap();
    user.set("OWNER_URL", postgres.url());
    shell(&user, &blocks(&in_repository("docs/postgres.md"), "sh")[1]).await.ok();

    // An address of this test's own, so that the page's ports are free.
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    let script = blocks(&in_repository("docs/operations.md"), "sh")[0]
        .replace("127.0.0.1", &format!("127.{}.{middle}.{low}", high + 1))
        .replace("postgres://wakeline@db/wakeline", "$OWNER_URL");
    let ran = shell(&user, &format!("trap 'wakeline down; kill $(jobs -p)' EXIT\n{script}")).await;
    assert!(ran.ok().stdout.contains("hello"));
}

#[tokio::test]
async fn every_command_of_the_manual_has_only_options_that_exist() {
    let user = reader();
    let all = pages().into_iter().flat_map(|page| [commands(&page), recipes(&page)].concat());
    let own: Vec<_> = all.filter(|line| line.starts_with("wakeline ")).collect();
    assert!(own.len() > 40, "{own:?}");
    for line in own {
        let options = [" -- ", " #", " &", " >"]
            .iter()
            .fold(&line[..], |rest, end| rest.split(end).next().unwrap_or(rest));
        // An option is judged as it is read, so before the help.
        let options = options.replace(" JOB", " 3f2a").replace(" ID", " 3f2a");
        let options = options.replace(" WAKE ", " 3f2a ");
        let ran = shell(&user, &format!("{options} --help")).await;
        assert!(ran.code == Some(0) && ran.stdout.contains("Usage:"), "{line}: {ran:#?}");
    }
}

#[tokio::test]
async fn bash_completes_commands_and_offers_no_hidden_one() {
    let user = User::new();
    let complete = async |words: &str| {
        let script = format!(
            "source <(wakeline completions bash); set +eu; COMP_WORDS=(wakeline {words})
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _wakeline wakeline \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo ${{COMPREPLY[@]}}"
        );
        shell(&user, &script).await.ok().stdout
    };
    assert_eq!(complete("continuation res").await, "resolve\n");
    assert_eq!(complete("run --only").await, "--only-on-failure\n");
    assert_eq!(complete("inter").await, "\n");
    for shell in ["zsh", "fish"] {
        assert!(user.wakeline(&["completions", shell]).await.ok().stdout.contains("conformance"));
    }
}

#[test]
fn the_manuals_code_is_from_an_example_that_is_run() {
    for (language, folder) in
        [("rust", "libs/client"), ("python", "libs/python"), ("ts", "libs/typescript")]
    {
        let examples = fs::read_dir(in_repository(&format!("{folder}/examples"))).unwrap();
        let examples = examples.filter_map(|it| fs::read_to_string(it.unwrap().path()).ok());
        let bare = |code: &str| code.split_whitespace().collect::<Vec<_>>().join(" ");
        let examples = bare(&examples.collect::<String>());
        let shown: Vec<_> = pages().iter().flat_map(|page| blocks(page, language)).collect();
        assert!(!shown.is_empty());
        for block in shown {
            assert!(examples.contains(&bare(&block)), "no example has:\n{block}");
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|it: char| !(it.is_alphanumeric() || "-_".contains(it)), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        let text = prose(&page);
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, place) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            let has_place =
                || prose(&target).lines().any(|it| it.starts_with('#') && anchor(it) == place);
            if !(target.exists() && (place.is_empty() || has_place())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
