//! Runners and reporters that go quiet: when a job is recovering, when it is lost, and when not.

use std::time::Duration;

use wakeline_client::{JobState::*, *};
use wakeline_harness::{Deployment, Signal, User, eventually, signal, when};

const SHORT_GRACE: [(&str, &str); 2] =
    [("WAKELINE_RUNNER_GRACE", "4s"), ("WAKELINE_SWEEP", "100ms")];
/// Succeeds once the test makes the file `go`.
const GATED: &str = "until [ -e go ] || [ ! -d \"$PWD\" ]; do sleep 0.05; done; echo all done";

async fn job_is(stack: &Deployment, id: JobId, state: JobState) -> Job {
    let look = async || match stack.client.job(id).await {
        Ok(job) if job.state == state => Ok(job),
        Ok(job) if job.state.is_final() => panic!("it should have become {state}: {job:#?}"),
        other => Err(other),
    };
    eventually(state.as_str(), look).await
}

async fn running_job(stack: &Deployment, user: &User) -> JobId {
    let started = user.json(&["run", "--wake", "bot:chat", "--", "sh", "-c", GATED]).await;
    let id = started["job_id"].as_str().unwrap().parse().unwrap();
    job_is(stack, id, Running).await;
    id
}

fn let_it_end(user: &User) {
    std::fs::write(user.project().join("go"), "").unwrap();
}

async fn job_elsewhere(stack: &Deployment, lease: Option<u64>, deadline: Option<u64>) -> JobId {
    let job = NewJob {
        lease: lease.map(Duration::from_secs),
        deadline: deadline.map(Duration::from_secs),
        ..NewJob::new(JobId::random().to_string().parse().unwrap())
    };
    stack.client.create_job(job).await.unwrap().job.id
}

/// Returns once the service's clock has run for this long, by losing a job of no importance.
async fn uptime_passes(stack: &Deployment, seconds: u64) {
    job_is(stack, job_elsewhere(stack, None, Some(seconds)).await, Lost).await;
}

#[tokio::test]
async fn a_runner_that_stays_away_loses_its_job_and_its_late_result_wakes_once() {
    let stack = Deployment::with(&SHORT_GRACE).await;
    let (host, user) = (stack.host("bot"), stack.user());
    let id = running_job(&stack, &user).await;
    let runner = user.pid_of("runner").await.unwrap();
    signal(runner, Signal::STOP);

    let outcome = job_is(&stack, id, Lost).await.outcome.unwrap();
    assert_eq!((outcome.exit_code, outcome.reason.as_str()), (None, "LEASE_EXPIRED"));
    let wake = host.woken("chat", 1).await.remove(0);
    assert!(
        wake.text.contains("may have finished") && wake.text.contains("Before running"),
        "{}",
        wake.text
    );
    assert_eq!(user.wakeline(&["wait", &id.to_string()]).await.code, Some(125));

    let_it_end(&user);
    signal(runner, Signal::CONT);
    let noted = async || when(stack.client.job(id).await.unwrap(), |job| !job.notes.is_empty());
    let job = eventually("the late result", noted).await;
    assert_eq!((job.outcome, job.notes[0].outcome.exit_code), (Some(outcome), Some(0)));
    let late = host.woken("chat", 2).await.remove(1);
    let folder = format!("Folder: `{}`", user.project().display());
    for words in [&format!("Job {id} succeeded"), "Late result", &folder, "all done"] {
        assert!(late.text.contains(words), "{}", late.text);
    }

    let (id, news) = (id.to_string(), advice::short(job.news[0].id));
    let late_wake = advice::short(late.members[0].continuation_id);
    for (command, words) in [
        (&["wait", &id][..], "all done".to_owned()),
        (&["why", &id], format!("late result, passed on as job {news}: succeeded")),
        (&["why", &id], format!("wake {late_wake} registered for bot:chat")),
        (&["job", "show", &id], format!("It is passed on as job {news}.")),
        (&["job", "list"], format!("\n{news}  succeeded")),
        (&["job", "logs", &id], "all done".to_owned()),
    ] {
        let said = user.wakeline(command).await.ok().stdout;
        assert!(said.contains(&words), "{command:?}: {said}");
    }
    let shown = user.json(&["wait", &id]).await;
    assert_eq!([&shown["state"], &shown["news"][0]["state"]], ["lost", "succeeded"]);
    assert_eq!(shown["folder"], user.project().to_str().unwrap());
    stack.flush("bot:chat").await;
    assert_eq!(host.turns().len(), 3);
}

#[tokio::test]
async fn by_default_a_silent_runners_job_is_recovering_and_is_soon_lost_only_if_disposable() {
    let stack = Deployment::with(&[SHORT_GRACE[1]]).await;
    let (host, [mut user, mut pod, mut hasty]) =
        (stack.host("bot"), [(); 3].map(|()| stack.user()));
    hasty.set("WAKELINE_RUNNER_SLEEPS", "false");
    user.unset("WAKELINE_RUNNER_SLEEPS");
    pod.unset("WAKELINE_RUNNER_SLEEPS").set("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    let (id, in_pod) = (running_job(&stack, &user).await, running_job(&stack, &pod).await);
    let by_choice = running_job(&stack, &hasty).await;
    let server: RunnerId = "server".parse().unwrap();
    RunnerLease::new(&stack.client, server.clone(), false).renew().await.unwrap();
    let on_server = NewJob { runner_id: Some(server), ..NewJob::new("k".parse().unwrap()) };
    let on_server = stack.client.create_job(on_server).await.unwrap().job.id;
    for user in [&user, &pod, &hasty] {
        user.wakeline(&["down"]).await.ok();
    }
    let pass = async |seconds: u32| {
        let later = format!("UPDATE wakeline.lease_clock SET now_ms = now_ms + {seconds}000");
        stack.postgres.execute(&later).await.unwrap();
    };

    pass(65).await;
    for job in [id, in_pod, by_choice, on_server] {
        job_is(&stack, job, Recovering).await;
    }
    pass(70).await;
    for job in [in_pod, by_choice] {
        job_is(&stack, job, Lost).await;
    }
    let_it_end(&user);
    user.wakeline(&["up"]).await.ok();
    assert_eq!(job_is(&stack, id, Succeeded).await.notes, []);
    let says_so = |turns: &Vec<Wake>| turns.iter().any(|turn| turn.text.contains("all done"));
    eventually("its true result", async || when(host.turns(), says_so)).await;

    assert_eq!(stack.client.job(on_server).await.unwrap().state, Recovering);
    pass(24 * 3600).await;
    job_is(&stack, on_server, Lost).await;
}

#[tokio::test]
async fn a_runner_that_comes_back_in_time_keeps_its_job() {
    let stack = Deployment::with(&[("WAKELINE_RUNNER_GRACE", "10s"), SHORT_GRACE[1]]).await;
    let (host, user) = (stack.host("bot"), stack.user());
    let id = running_job(&stack, &user).await;
    let runner = user.pid_of("runner").await.unwrap();
    signal(runner, Signal::STOP);
    job_is(&stack, id, Recovering).await;

    // The keeper starts another, which takes over under the same identity.
    signal(runner, Signal::KILL);
    job_is(&stack, id, Running).await;
    let_it_end(&user);
    job_is(&stack, id, Succeeded).await;
    assert!(host.woken("chat", 1).await[0].text.contains("all done"));
}

#[tokio::test]
async fn an_outage_longer_than_the_grace_loses_no_job() {
    let mut stack = Deployment::with(&SHORT_GRACE).await;
    let (host, user) = (stack.host("bot"), stack.user());
    let id = running_job(&stack, &user).await;
    // A runner that renews keeps its job for any number of graces.
    uptime_passes(&stack, 5).await;
    let longer_than_the_grace = || tokio::time::sleep(Duration::from_secs(6));

    stack.postgres.server().signal(Signal::INT);
    longer_than_the_grace().await;
    stack.postgres.restart().await;
    uptime_passes(&stack, 1).await;

    stack.job_events.process().signal(Signal::STOP);
    longer_than_the_grace().await;
    stack.job_events.process().signal(Signal::CONT);
    uptime_passes(&stack, 1).await;

    stack.job_events.kill();
    stack.dispatcher.kill();
    let_it_end(&user);
    longer_than_the_grace().await;
    stack.job_events.restart().await;
    stack.dispatcher.restart().await;

    assert_eq!(job_is(&stack, id, Succeeded).await.notes, []);
    assert!(host.woken("chat", 1).await[0].text.contains("all done"));
}

#[tokio::test]
async fn time_in_which_no_report_could_arrive_is_not_counted() {
    let mut stack = Deployment::with(&SHORT_GRACE).await;
    let id = job_elsewhere(&stack, Some(3600), Some(3600)).await;
    stack.job_events.kill();
    stack
        .postgres
        .execute("UPDATE wakeline.lease_clock SET ticked_at = now() - interval '1 day'")
        .await
        .unwrap();
    stack.job_events.restart().await;
    uptime_passes(&stack, 1).await;
    assert_eq!(stack.client.job(id).await.unwrap().state, Queued);
}

#[tokio::test]
async fn a_runner_that_may_sleep_gets_the_long_grace() {
    let stack = Deployment::with(&SHORT_GRACE).await;
    let mut jobs = Vec::new();
    for (name, may_sleep) in [("laptop", true), ("server", false)] {
        let runner: RunnerId = name.parse().unwrap();
        RunnerLease::new(&stack.client, runner.clone(), may_sleep).renew().await.unwrap();
        let job = NewJob { runner_id: Some(runner), ..NewJob::new(name.parse().unwrap()) };
        jobs.push(stack.client.create_job(job).await.unwrap().job.id);
    }
    job_is(&stack, jobs[1], Lost).await;
    assert_eq!(stack.client.job(jobs[0]).await.unwrap().state, Queued);

    // A new job has the whole grace, however long its runner has been silent.
    let late = NewJob { runner_id: "server".parse().ok(), ..NewJob::new("late".parse().unwrap()) };
    let late = stack.client.create_job(late).await.unwrap().job;
    let lost = job_is(&stack, late.id, Lost).await;
    assert!((lost.ended_at.unwrap() - late.created_at).num_seconds() >= 3, "{lost:?}");
}

#[tokio::test]
async fn a_replaced_runner_is_fenced() {
    let stack = Deployment::with(&SHORT_GRACE).await;
    let name: RunnerId = "runner".parse().unwrap();
    let [mut old, mut new] = [(); 2].map(|()| RunnerLease::new(&stack.client, name.clone(), true));
    let job = NewJob { runner_id: Some(name), ..NewJob::new("k".parse().unwrap()) };
    let id = stack.client.create_job(job).await.unwrap().job.id;
    let ending = |code, from: &RunnerLease| JobEvent {
        runner: Some(from.instance().clone()),
        ..JobEvent::ended(id, Outcome::exited(code), Evidence::default())
    };
    old.renew().await.unwrap();
    new.renew().await.unwrap();

    assert!(old.renew().await.unwrap_err().is_replaced());
    assert!(stack.client.report_job(ending(1, &old)).await.unwrap_err().is_replaced());
    stack.client.stop_job(id).await.unwrap();
    assert_eq!(new.renew().await.unwrap(), [id]);
    assert_eq!(stack.client.report_job(ending(0, &new)).await.unwrap().state, Succeeded);
}

#[tokio::test]
async fn a_restarted_runner_owns_up_to_a_job_that_is_missing_from_its_inventory() {
    let stack = Deployment::start().await;
    let (host, user) = (stack.host("bot"), stack.user());
    let (kept, missing) = (running_job(&stack, &user).await, running_job(&stack, &user).await);
    user.wakeline(&["down"]).await.ok();
    std::fs::remove_dir_all(user.wakeline_home().join(format!("jobs/open/{missing}"))).unwrap();
    user.wakeline(&["up"]).await.ok();

    let outcome = job_is(&stack, missing, OutcomeUnknown).await.outcome.unwrap();
    assert_eq!((outcome.exit_code, outcome.reason.as_str()), (None, "RECORD_MISSING"));
    assert!(host.woken("chat", 1).await[0].text.contains("may still be running"));
    let_it_end(&user);
    job_is(&stack, kept, Succeeded).await;
}

#[tokio::test]
async fn a_job_elsewhere_lives_by_its_lease_or_until_its_deadline() {
    let stack = Deployment::with(&[SHORT_GRACE[1], ("WAKELINE_LONG_GRACE", "2s")]).await;
    let (host, user) = (stack.host("bot"), stack.user());
    user.wakeline(&["job", "create", "--lease", "10ms"])
        .await
        .fails(2, "lease must be at least 1 s");
    let create = async |options: &[&str]| -> JobId {
        let created = user.json(&[&["job", "create"], options].concat()).await;
        created["job_id"].as_str().unwrap().parse().unwrap()
    };
    let leased = create(&["--lease", "6s", "--wake", "bot:chat"]).await;
    let (late, unbounded) =
        (create(&["--lease", "1h", "--deadline", "3s"]).await, create(&[]).await);

    stack.client.report_job(JobEvent::started(leased)).await.unwrap();
    for _ in 0..2 {
        job_is(&stack, leased, Recovering).await;
        let receipt = stack.client.report_job(JobEvent::started(leased)).await.unwrap();
        assert_eq!((receipt.disposition, receipt.state), (Disposition::Recorded, Running));
    }
    for (id, reason) in
        [(late, "DEADLINE_PASSED"), (unbounded, "DEADLINE_PASSED"), (leased, "LEASE_EXPIRED")]
    {
        assert_eq!(job_is(&stack, id, Lost).await.outcome.unwrap().reason, reason);
    }
    assert!(host.woken("chat", 1).await[0].members[0].envelope.doubt().is_some());
    let leases = async || stack.postgres.number("SELECT count(*) FROM wakeline.job_leases").await;
    eventually("the leases cleared away", async || when(leases().await, |&count| count == 0)).await;
}

#[tokio::test]
async fn the_shortest_grace_and_lease_last_as_long_as_they_say() {
    let stack = Deployment::with(&[("WAKELINE_RUNNER_GRACE", "1s")]).await;
    uptime_passes(&stack, 1).await;
    let user = stack.user();
    let id = running_job(&stack, &user).await;
    for lease in [1, 2] {
        let leased = job_elsewhere(&stack, Some(lease), None).await;
        stack.client.report_job(JobEvent::started(leased)).await.unwrap();
        let lost = job_is(&stack, leased, Lost).await;
        assert!((lost.ended_at.unwrap() - lost.created_at).num_seconds() >= lease as i64);
    }
    let_it_end(&user);
    job_is(&stack, id, Succeeded).await;
}

#[tokio::test]
async fn a_renewal_that_waits_behind_a_locked_job_is_not_late() {
    let stack = Deployment::with(&SHORT_GRACE).await;
    uptime_passes(&stack, 1).await;
    let blocked = job_elsewhere(&stack, None, None).await;
    let mut holder = stack.postgres.connect().await;
    sqlx::raw_sql("BEGIN; SELECT FROM wakeline.jobs FOR UPDATE")
        .execute(&mut holder)
        .await
        .unwrap();
    let bystander = job_elsewhere(&stack, Some(4), None).await;

    let renew = async {
        let waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted";
        eventually("the wait", async || when(stack.postgres.number(waiting).await, |&n| n > 0))
            .await;
        stack.client.report_job(JobEvent::started(bystander)).await
    };
    let hold_past_the_lease = async {
        tokio::time::sleep(Duration::from_secs(7)).await;
        drop(holder);
    };
    let (_, renewed, ()) = tokio::join!(
        stack.client.report_job(JobEvent::started(blocked)),
        renew,
        hold_past_the_lease
    );
    assert_eq!(renewed.unwrap().state, Running);
}

#[tokio::test]
async fn a_lost_job_that_still_runs_here_can_be_stopped() {
    let stack = Deployment::with(&SHORT_GRACE).await;
    let user = stack.user();
    let id = running_job(&stack, &user).await;
    let runner = user.pid_of("runner").await.unwrap();
    signal(runner, Signal::STOP);
    job_is(&stack, id, Lost).await;
    signal(runner, Signal::CONT);

    user.wakeline(&["job", "stop", &id.to_string()]).await.ok();
    let noted = async || when(stack.client.job(id).await.unwrap(), |job| !job.notes.is_empty());
    assert_eq!(eventually("its end", noted).await.notes[0].outcome.state, Cancelled);
}

#[tokio::test]
async fn a_result_waits_out_a_start_with_another_deployment_and_a_copy_of_its_home() {
    let (stack, another) = (Deployment::start().await, Deployment::start().await);
    let mut user = stack.user();
    let id = running_job(&stack, &user).await;
    let copy = stack.user();
    let (name, copied) = ("jobs/runner-id", copy.wakeline_home().join("jobs"));
    std::fs::create_dir_all(&copied).unwrap();
    std::fs::copy(user.wakeline_home().join(name), copied.join("runner-id")).unwrap();
    copy.wakeline(&["run", "--wait", "--", "true"]).await.ok();

    user.wakeline(&["down"]).await.ok();
    let_it_end(&user);
    another.introduce(&mut user);
    user.wakeline(&["up"]).await.ok();
    let stray = user.wakeline_home().join(format!("jobs/stray/{id}"));
    eventually("the result set aside", async || when(&stray, |it| it.exists())).await;
    user.wakeline(&["down"]).await.ok();

    stack.introduce(&mut user);
    user.wakeline(&["up"]).await.ok();
    job_is(&stack, id, Succeeded).await;
}
