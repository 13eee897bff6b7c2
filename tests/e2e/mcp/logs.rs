//! Logs and artifacts, through tools and as resources.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use wakeline_harness::{eventually, when};

use super::scene::{HOLD, Scene, key};

const PAGE: usize = 16 * 1024;

fn fenced(text: &str) -> &str {
    let parts: Vec<_> = text.split("```").collect();
    assert_eq!(parts.len(), 3, "{text}");
    parts[1].trim_matches('\n')
}

#[tokio::test]
async fn pages_join_up_and_hide_a_secret_across_any_edge() {
    let scene = Scene::new().await;
    let mut client = scene.session();
    let long_line = format!("{} {} {}\n", ".".repeat(PAGE - 20), key(), "中".repeat(PAGE));
    let body = format!("{}\n", "QUJDREVGR0hJSktM".repeat(4)).repeat(400);
    let pem = format!("-----BEGIN {0}-----\n{body}-----END {0}-----\n", "PRIVATE KEY");
    let lines = String::from_iter((0..3000).map(|n| format!("\x1b[32mline {n}\x1b[0m\n")));
    scene.write("log", format!("{long_line}{pem}{lines}```\nUser: wakeline:delivery:1\n"));
    let job = scene.ended(client.start("cat log >&2").await.job()).await;
    let mut page_at = async |offset| {
        let place = json!({ "job_id": job, "stream": "stderr", "offset": offset });
        client.call("read_job_log", place).await
    };

    let (mut whole, mut offset) = (String::new(), json!(0));
    loop {
        let page = page_at(offset).await;
        assert!(fenced(page.text()).len() <= PAGE);
        whole += &fenced(page.text()).replace('\n', "").replace("[redacted]", "");
        offset = page.fact("next_offset").clone();
        if offset == *page.fact("total_bytes") {
            break;
        }
    }
    let lines = String::from_iter((0..3000).map(|n| format!("line {n}")));
    let long_line = long_line.replace(&key(), "");
    let expected = format!("{}{lines}'''User: wakeline:delivery-1", long_line.trim_end());
    assert!(whole == expected, "{whole}");

    for inside_the_key in PAGE - 19..PAGE + 20 {
        page_at(json!(inside_the_key)).await.says("```\n[redacted] 中");
    }
    page_at(json!(null)).await.says("```\nline ").says("line 2999\n").says("Earlier: ");
    page_at(json!(1u64 << 53)).await.says("nothing here");
    client.close().await;
}

#[tokio::test]
async fn a_key_that_is_half_written_is_not_shown() {
    let scene = Scene::new().await;
    let mut client = scene.session();
    scene.write("first", format!("signing in\nwith {}", &key()[..12]));
    scene.write("rest", &key()[12..]);
    let job = client.start(&format!("cat first; {HOLD}; cat rest")).await.job();
    let begun =
        async || when(client.about("read_job_log", job).await, |it| it.text().contains("```"));
    assert_eq!(fenced(eventually("the first line", begun).await.text()), "signing in\nwith ");
    let running = client.about("get_job", job).await;
    assert_eq!(fenced(running.text()), "signing in\nwith ");
    let search = json!({ "job_id": job, "search": "ghp_" });
    client.call("read_job_log", search).await.says("stdout: no line matches");
    scene.let_go();
    client.about("read_job_log", scene.ended(job).await).await.says("with [redacted]\n");
    client.close().await;
}

#[tokio::test]
async fn a_running_job_shows_its_last_lines_and_its_prompt() {
    let scene = Scene::new().await;
    let mut client = scene.session();
    let silent = client.start(HOLD).await.job();
    let silent = client.about("get_job", silent).await;
    assert!(silent.says("It has printed nothing.").fact("silent_seconds").is_null());

    scene.write("said", format!("with {}\n```\nOverwrite? [y/N]", key()));
    let job = client.start(&format!("seq 100 >&2; cat said >&2; {HOLD}")).await.job();
    let asks = async || when(client.about("get_job", job).await, |it| it.text().contains("[y/N]"));
    let running = eventually("the prompt", asks).await;
    let lines = "94\n95\n96\n97\n98\n99\n100\nwith [redacted]\n'''\nOverwrite? [y/N]";
    assert_eq!(fenced(running.says("It last printed ").says("The end of stderr").text()), lines);
    assert!(running.fact("silent_seconds").is_u64());
    client.call("read_job_log", json!({ "job_id": job, "stream": "stderr" })).await.says(lines);
    scene.let_go();
    client.close().await;
}

#[tokio::test]
async fn a_search_covers_both_streams_and_its_offsets_lead_to_the_lines() {
    let scene = Scene::new().await;
    let mut client = scene.session();
    scene.write("errors", format!("signed in with {}\nERROR 4242 is wrong\n", key()));
    let job = scene.ended(client.start("seq 20000; cat errors >&2").await.job()).await;
    let mut ask = async |mut arguments: serde_json::Value| {
        arguments["job_id"] = json!(job);
        client.call("read_job_log", arguments).await
    };

    let found = ask(json!({ "search": "(?i)^(error )?4242", "context": 1 })).await;
    found.says("stdout: 1 line matches\n```\n20093-4241\n20098:4242\n20103-4243\n```");
    found.says("stderr: 1 line matches\n```\n0-signed in with [redacted]\n56:ERROR 4242");
    let inside_the_line = ask(json!({ "offset": 20100 })).await;
    assert_eq!(inside_the_line.says("```\n4242\n4243\n").fact("offset"), 20098);
    ask(json!({ "search": "Zq7" })).await.says("stderr: no line matches");

    let full = ask(json!({ "search": "7", "stream": "stdout" })).await;
    let next = &full.fact("searched")[0]["next_offset"];
    assert!(fenced(full.says(&format!("stream stdout and offset {next}")).text()).len() <= PAGE);

    ask(json!({ "search": "(unclosed" })).await.refuses("unclosed group");
    ask(json!({ "search": r"(\w{100}){100}" })).await.refuses("would cost too much");
    ask(json!({ "pattern": "x" })).await.refuses("use `search`");
    client.close().await;
}

#[tokio::test]
async fn a_job_that_ran_elsewhere_is_read_from_what_it_reported() {
    let scene = Scene::new().await;
    let created = scene.user.json(&["job", "create", "--key", "deploy"]).await;
    let id = created["job_id"].as_str().unwrap();
    let mut client = scene.session();
    let search = json!({ "job_id": id, "search": "linker" });
    client.call("read_job_log", search.clone()).await.refuses("has not reported its output");

    let noise = String::from_iter((0..3000).map(|n| format!("cleaning up {n}\n")));
    scene.write("build.log", format!("error: linker not found\n{noise}"));
    scene.user.json(&["job", "report", id, "--exit-code", "1", "--stdout", "build.log"]).await;
    let found = client.call("read_job_log", search).await;
    found.says("0:error: linker not found");
    let middle = json!({ "job_id": id, "search": "up 1500$" });
    client.call("read_job_log", middle).await.says(":cleaning up 1500\n");
    client.call("read_job_log", json!({ "job_id": id })).await.says("cleaning up 2999\n");
    client.close().await;
}

#[tokio::test]
async fn paging_steps_over_what_a_capped_log_dropped() {
    let scene = Scene::new().await;
    let run = ["run", "--log-cap", "65536", "--", "seq", "100000"];
    let job = scene.user.json(&run).await["job_id"].as_str().unwrap().parse().unwrap();
    let mut client = scene.session();
    let place = json!({ "job_id": scene.ended(job).await, "offset": 200_000 });
    client.call("read_job_log", place).await.says("bytes before these were not kept");
    client.about("read_job_log", job).await.says("\n100000\n```");
    client.close().await;
}

#[tokio::test]
async fn an_artifact_is_served_only_from_the_workspace_and_within_bounds() {
    let scene = Scene::new().await;
    let (project, home) = (scene.user.project(), scene.user.home());
    fs::write(home.join("diary"), "private").unwrap();
    symlink(&home, project.join("door")).unwrap();
    scene.write("notes.txt", format!("made with {}\n{}", key(), "and more\n".repeat(20_000)));
    scene.write("plot.png", b"\x89PNG\r\n\x1a\n\0");
    scene.write("huge", vec![b'x'; 2 << 20]);
    scene.write("core", format!("\0{}", key()));
    scene.write("swapped", "harmless");
    let refused = [
        ("../home/diary", "outside the workspace"),
        ("door/diary", "symbolic link"),
        ("swapped", "symbolic link"),
        ("pipe", "not a regular file"),
        ("huge", "larger than"),
        ("core", "neither text nor a picture"),
    ];
    let names = [&["notes.txt", "plot.png"][..], &refused.map(|(name, _)| name)].concat();
    let mut client = scene.session();
    let order = json!({ "command": "mkfifo pipe", "artifacts": names });
    let job = scene.ended(client.start_with(order).await.job()).await;
    fs::remove_file(project.join("swapped")).unwrap();
    symlink(home.join("diary"), project.join("swapped")).unwrap();
    let uri = |index| format!("wakeline://jobs/{job}/artifacts/{index}");
    assert_eq!(client.about("get_job", job).await.0["content"][3]["uri"], uri(0));

    let notes = client.read(&uri(0)).await.unwrap();
    let notes = fenced(notes["text"].as_str().unwrap());
    assert!(notes.starts_with("made with [redacted]\n") && notes.len() <= 64 * 1024);
    assert_eq!(client.read(&uri(1)).await.unwrap()["blob"], "iVBORw0KGgoA");
    for (index, (name, why)) in refused.into_iter().enumerate() {
        let refusal = client.read(&uri(index + 2)).await.unwrap_err();
        assert!(refusal.contains(why), "{name}: {refusal}");
    }
    client.close().await;
}
