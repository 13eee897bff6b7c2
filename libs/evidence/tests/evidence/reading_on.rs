//! What a wake says of how to read more.

use wakeline_domain::{
    DeliveryId, Envelope, Evidence, JobId, JobState, LogReader, Outcome, Program,
};
use wakeline_evidence::{render_job, render_turn};

fn job(outcome: Outcome, log_reader: Option<LogReader>) -> Envelope {
    let stdout = "some line of noise\n".repeat(999).as_str().into();
    let evidence = Evidence { stdout, log_reader, ..Evidence::default() };
    Envelope::new(JobId::random(), String::new(), "make".into(), outcome, Some(evidence))
}

fn by_path() -> Option<LogReader> {
    Program::new("/opt/wakeline".into(), "/srv/home".into()).map(LogReader::Program)
}

#[test]
fn a_success_gets_one_line_and_a_failure_with_gaps_a_second() {
    for (reader, way) in [
        (Some(LogReader::Tools), "the read_job_log tool"),
        (Some(LogReader::Command), "wakeline job logs ID"),
        (by_path(), "`/opt/wakeline --home /srv/home job logs ID`"),
    ] {
        let wake = |code| {
            let job = job(Outcome::exited(code), reader.clone());
            render_job(&job).replace(&job.job_id.to_string(), "ID")
        };
        assert!(wake(0).ends_with(&format!("```\n\nFull output: {way}")), "{}", wake(0));
        assert!(wake(1).contains(&format!("\nFull output: {way}\nFor omitted lines")));
    }
}

#[test]
fn a_job_with_no_log_is_given_no_way_to_read_one() {
    for state in [JobState::Failed, JobState::OutcomeUnknown] {
        let wake = render_job(&job(Outcome::new(state), None));
        assert!(!wake.contains("Full output") && !wake.contains("job logs"), "{wake}");
    }
}

#[test]
fn a_shared_turn_names_one_way_that_reads_every_log() {
    let wake = |readers: [_; 2]| {
        render_turn(DeliveryId::random(), &readers.map(|reader| job(Outcome::exited(1), reader)))
    };
    let with_tools = wake([Some(LogReader::Tools), by_path()]);
    assert!(with_tools.contains("Full output: the read_job_log tool. Full result: get_job\n"));
    let partly_here = wake([by_path(), None]);
    assert!(partly_here.contains("Full output of those that have a log: `/opt/wakeline "));
    assert!(!partly_here.contains("job show"), "{partly_here}");
}
