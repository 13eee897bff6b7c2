//! A search by name gives what reading every job would, however the names have been gathered.

use wakeline_client::{Client, JobFilter, JobState, PageRequest};
use wakeline_harness::Deployment;

/// Three to a moment, so that spans end among jobs of one time. Every third is another tenant's.
const HISTORY: &str = "
    WITH made AS (
      INSERT INTO wakeline.jobs (tenant, id, key, fingerprint, label, command, folder, state, created_at, ended_at)
      SELECT CASE WHEN n % 3 = 0 THEN 'other' ELSE 'default' END, gen_random_uuid(),
             'key-' || n || '@' || md5(n::text), '', 'Übung ' || n % 2000, 'make t' || n % 7,
             '/srv/p' || n / 500 || CASE WHEN n % 2 = 0 THEN '/src' ELSE '' END,
             CASE WHEN n % 100 = 1 THEN 'lost' ELSE 'succeeded' END,
             now() - interval '2 h' + n / 3 * interval '1 s', now()
      FROM generate_series(1, 5500) n RETURNING *)
    INSERT INTO wakeline.ended_jobs SELECT id, created_at, tenant, state FROM made";
const SPANS: &str = "SELECT count(*) FROM wakeline.job_names WHERE tenant = 'default'";

/// The numbers of the jobs that are found, through every page.
async fn found(client: &Client, filter: &JobFilter) -> Vec<u32> {
    let (mut jobs, mut token) = (Vec::new(), Some(String::new()));
    while let Some(next) = token {
        let page =
            client.jobs(filter.clone(), PageRequest { size: 150, token: next }).await.unwrap();
        jobs.extend(page.items);
        token = page.next_token;
    }
    assert!(jobs.is_sorted_by_key(|job| std::cmp::Reverse((job.created_at, job.id))));
    let number = |key: &str| key.split(['-', '@']).nth(1).unwrap().parse().unwrap();
    let mut numbers = Vec::from_iter(jobs.iter().map(|job| number(job.key.as_str())));
    numbers.sort_unstable();
    numbers
}

async fn finds_what_it_should(client: &Client) {
    let text = |words: &str| JobFilter { text: words.parse().ok(), ..JobFilter::default() };
    type IsSought = fn(u32) -> bool;
    let cases: [(_, IsSought); 9] = [
        (text("üBUNG 199"), |n| (n % 2000).to_string().starts_with("199")),
        (text("key-5499"), |n| n == 5499),
        (text("key-100"), |n| n.to_string().starts_with("100")),
        (text("make t3"), |n| n % 7 == 3),
        (text("%"), |_| false),
        (text("c4ca4238"), |_| false),
        (JobFilter { label: "übung 1".parse().ok(), ..JobFilter::default() }, |n| n % 2000 == 1),
        (JobFilter { folder: "/srv/p1/".parse().ok(), ..JobFilter::default() }, |n| n / 500 == 1),
        (JobFilter { states: vec![JobState::Lost], ..text("make t0") }, |n| {
            n % 100 == 1 && n % 7 == 0
        }),
    ];
    for (filter, is_sought) in cases {
        let expected = Vec::from_iter((1..=5500).filter(|n| n % 3 != 0 && is_sought(*n)));
        assert_eq!(found(client, &filter).await, expected, "{filter:?}");
    }
}

#[tokio::test]
async fn before_and_after_names_are_gathered_and_when_the_clock_goes_back() {
    let mut stack = Deployment::start().await;
    stack.postgres.execute(HISTORY).await.unwrap();
    finds_what_it_should(&stack.client).await;

    stack.job_events.restart().await;
    stack.postgres.comes_to(SPANS, 5).await;
    finds_what_it_should(&stack.client).await;

    let ahead = "INSERT INTO wakeline.job_names
                 SELECT max(until), now() + interval '1 h', 'default', '', '', '' FROM wakeline.job_names";
    stack.postgres.execute(ahead).await.unwrap();
    stack.job_events.restart().await;
    stack.postgres.comes_to(SPANS, 5).await;
    finds_what_it_should(&stack.client).await;

    stack.job_events.set("WAKELINE_KEEP_KEYS", "1s");
    stack.job_events.set("WAKELINE_KEEP_EVIDENCE", "1s");
    stack.job_events.restart().await;
    stack.postgres.comes_to("SELECT count(*) FROM wakeline.job_names", 0).await;
}
