use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

/// A job that prints `output` at once, and then uses this share of a core. Gives each check-in of its
/// first hour, with its time.
fn hour(wanted: &CheckIns, output: &[&[u8]], share: f64) -> Vec<(Duration, NewsKind, String)> {
    let start = Instant::now();
    let (mut sentry, mut all, mut now) = (Sentry::new(wanted, start), Vec::new(), start);
    output.iter().for_each(|bytes| sentry.hear(Stream::Stdout, bytes, start));
    while now - start < 60 * MINUTE {
        let found = sentry.look(now, || (now - start).mul_f64(share));
        all.extend(found.into_iter().map(|(kind, detail)| (now - start, kind, detail)));
        let Some(due) = sentry.due() else { break };
        now = due;
    }
    all
}

fn ready_line(pattern: &str, output: &[&[u8]]) -> Option<String> {
    let mut all = hour(&CheckIns { ready: Some(pattern.into()), quiet_after: None }, output, 0.0);
    assert!(all.len() <= 1, "{all:?}");
    all.pop().map(|(.., line)| line)
}

fn quiet_at(output: &str, share: f64) -> Option<(Duration, String)> {
    let wanted = CheckIns { ready: None, quiet_after: Some(CheckIns::FOR_AGENTS) };
    let mut all = hour(&wanted, &[output.as_bytes()], share);
    assert!(all.len() <= 1, "{all:?}");
    all.pop().map(|(at, _, how)| (at, how))
}

#[test]
fn the_first_line_that_matches_is_ready_however_it_is_printed() {
    let cases = [
        ("ready in", "\x1b[32mready\x1b[0m in 3 ms\nready in 4 ms\n", Some("ready in 3 ms")),
        (r"^up on \d+$", "warming\rup on 80\r\n", Some("up on 80")),
        (r"\bserving\b", "observing\nserving", Some("serving")),
        ("(?i)écoute", "ÉCOUTE sur 80\n", Some("ÉCOUTE sur 80")),
        ("a.*b", "a\nb\n", None),
        ("^up$", "up and down\n", None),
    ];
    for (pattern, output, line) in cases {
        assert_eq!(ready_line(pattern, &[output.as_bytes()]).as_deref(), line, "{pattern}");
    }
}

#[test]
fn a_bad_or_costly_pattern_is_refused_with_its_cause() {
    let cases = [
        ("listening (on", "unclosed group"),
        ("(?=up)", "look-around"),
        ("", "matches every line"),
        ("up|", "matches every line"),
        ("a[ab]{30}c", "too complex"),
        ("((a{100}){100}){100}", "too complex"),
        (&"a".repeat(1025), "at most 1024 bytes"),
    ];
    for (pattern, cause) in cases {
        let problem = Pattern::new(pattern).err().unwrap().to_string();
        assert!(problem.contains(cause) && !problem.contains('\n'), "{pattern}: {problem}");
    }
}

#[test]
fn a_silent_job_is_quiet_after_ten_minutes_unless_it_is_busy() {
    for idle in [0.0, 0.001] {
        let (at, how) = quiet_at("linking\n", idle).unwrap();
        assert!((10 * MINUTE..11 * MINUTE).contains(&at), "{at:?}");
        assert!(how.starts_with("no output and no processor time for 10m"), "{how}");
    }
    for busy in [0.01, 1.0] {
        assert_eq!([quiet_at("linking\n", busy), quiet_at("Building: ", busy)], [None, None]);
    }
}

#[test]
fn a_prompt_is_quiet_within_seconds_and_other_last_lines_are_not() {
    let prompts = [
        "Overwrite it? [y/N] ",
        "Proceed (Y/n)?\n",
        "[sudo] password for root: ",
        "Ok to proceed? (y) ",
        "(Pdb) ",
        ">>> ",
        "\x1b[36m?\x1b[0m Project name › app",
        " › Press Enter to trigger a test run.\n",
    ];
    for line in prompts {
        let (at, how) = quiet_at(&format!("starting\n{line}"), 0.0).unwrap();
        assert!(at < MINUTE / 3 && how.contains("looks like a prompt"), "{line:?}: {at:?} {how}");
    }
    let others = [
        "failures:\n",
        "waiting...",
        "test slow ... ",
        "[3/9] link (lto)",
        "reset password\n",
        "?   \tshop/cmd\t[no test files]\n",
        "Press CTRL+C to quit\n",
        "",
    ];
    for line in others {
        assert!(quiet_at(line, 0.0).unwrap().0 >= 10 * MINUTE, "{line:?}");
    }
}

#[test]
fn a_job_that_is_ready_may_be_idle_and_one_that_never_gets_ready_is_quiet() {
    let wanted = CheckIns { ready: Some("listening".into()), quiet_after: Some(MINUTE) };
    let kinds = |output: &[u8]| Vec::from_iter(hour(&wanted, &[output], 0.0).iter().map(|it| it.1));
    assert_eq!(
        [kinds(b"listening\n"), kinds(b"starting\n")],
        [[NewsKind::Ready], [NewsKind::Quiet]]
    );
}

#[test]
fn a_quiet_time_is_a_time_or_never() {
    let parsed = ["30m", " Never "].map(CheckIns::parse_quiet_after);
    assert_eq!(parsed, [Ok(Some(30 * MINUTE)), Ok(None)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn the_ready_line_does_not_depend_on_where_the_output_is_cut(
        pieces in vec(prop::sample::select(&["up", "é", " ", "\n", "\r", "\x1b[1m"][..]), 0..24),
        size in 1..8usize,
    ) {
        let output = pieces.concat();
        let plain = output.replace("\x1b[1m", "");
        let expected = plain.split(['\n', '\r']).find(|line| line.ends_with("up é"));
        let cut = Vec::from_iter(output.as_bytes().chunks(size));
        prop_assert_eq!(ready_line("up é$", &cut), expected.map(String::from));
    }
}
