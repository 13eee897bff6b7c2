//! The log of a job that ran elsewhere.

use wakeline_client::{JobEvent, JobState, Outcome};
use wakeline_evidence::{Recording, Secrets, recorded};

use super::{browser::Browser, scene::Scene};

#[tokio::test]
async fn it_is_read_a_page_at_a_time_and_searched() {
    let mut browser = Browser::start();
    let scene = Scene::of("payments").await;
    let job = scene.run("nightly", "bot:chat").await.job;
    let mut streams = [(); 2].map(|()| Recording::new(&Secrets::default()));
    (1..=5000)
        .for_each(|unit| streams[0].push(format!("compiling <b>unit</b> {unit}\n").as_bytes()));
    let (evidence, log) = recorded(streams, JobState::Failed);
    scene
        .client
        .report_job_with_log(JobEvent::ended(job, Outcome::exited(1), evidence), &log)
        .await
        .unwrap();

    browser.open(&scene.link(&format!("view=job&id={job}")).await).await;
    browser.click("[aria-label='Standard output'] a").await;
    browser.reads("[aria-label='stdout']", "compiling <b>unit</b> 2000\n").await;
    browser.click("a[rel=next]").await;
    browser.reads("[aria-label='stdout']", "compiling <b>unit</b> 3000\n").await;
    browser.submit("input[name=find]", "> 250[05]$").await;
    browser.reads("[aria-label='stdout: 2 lines match']", ":compiling <b>unit</b> 2505").await;
    browser.photograph("log").await;
    browser.submit("input[name=find]", "(").await;
    browser.reads("main", "not a regular expression").await;
    browser.close().await;
}
