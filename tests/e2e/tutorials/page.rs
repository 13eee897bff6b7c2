//! A tutorial as a list of blocks, and what it means for real output to be what a block shows.

use std::{collections::VecDeque, fs};

use wakeline_harness::in_repository;

/// In a block of output, this stands for any text.
pub const GAP: &str = "…";

/// The blocks that the reader has yet to come to.
pub struct Page(VecDeque<Block>);

#[derive(Debug)]
struct Block {
    language: String,
    text: String,
}

/// Commands, and all that they print.
#[derive(Clone)]
pub struct Step {
    pub commands: String,
    pub output: String,
}

impl Page {
    pub fn open(name: &str) -> Self {
        let text = fs::read_to_string(in_repository(&format!("docs/{name}.md"))).unwrap();
        let (mut lines, mut blocks) = (text.lines(), VecDeque::new());
        while let Some(opening) = lines.find(|line| line.trim_start().starts_with("```")) {
            let language = opening.trim_start_matches([' ', '`']);
            let fence = opening.strip_suffix(language).unwrap();
            let inside = lines.by_ref().take_while(|line| *line != fence);
            let text = inside.flat_map(|line| [line, "\n"]).collect();
            blocks.push_back(Block { language: language.to_owned(), text });
        }
        Self(blocks)
    }

    /// The next block, which must be in this language.
    #[track_caller]
    pub fn block(&mut self, language: &str) -> String {
        let block = self.0.pop_front().expect("the page has no more blocks");
        assert_eq!(block.language, language, "the page and its test are out of step: {block:#?}");
        block.text
    }

    /// The next commands. They must print nothing, unless a block of text follows them.
    #[track_caller]
    pub fn step(&mut self) -> Step {
        let commands = self.block("sh");
        let output = self.0.pop_front_if(|block| block.language == "text");
        Step { commands, output: output.map(|block| block.text).unwrap_or_default() }
    }

    #[track_caller]
    pub fn is_finished(&self) {
        assert!(self.0.is_empty(), "the test leaves these blocks out: {:#?}", self.0);
    }
}

/// Whether the two have the same words, apart from ids, times and gaps.
pub fn is_as_shown(real: &str, shown: &str) -> bool {
    let real = steady(real);
    let parts: Vec<_> = shown.split(GAP).map(steady).collect();
    let [first, middle @ .., last] = &parts[..] else { return real == parts[0] };
    let inner = real.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest, part: &String| Some(str::split_once(rest, part)?.1);
    inner.and_then(|inner| middle.iter().try_fold(inner, after)).is_some()
}

/// The text on one line, without what differs from run to run.
fn steady(text: &str) -> String {
    const TIME: &str = "TIME";
    let mask = |word| if is_time(word) { TIME.to_owned() } else { without_ids(word) };
    let mut words: Vec<_> = text.split_whitespace().map(mask).collect();
    // `5m` and `4m 59s` are both one time.
    words.dedup_by(|word, before| word == TIME && before == TIME);
    words.join(" ")
}

fn is_time(word: &str) -> bool {
    let word = word.trim_end_matches(['.', ',', ':']);
    let unit = word.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
    (unit != word && ["ms", "s", "m"].contains(&unit)) || humantime::parse_rfc3339(word).is_ok()
}

/// Three hexadecimal digits in a row are taken for an id, a pid or a port.
fn without_ids(word: &str) -> String {
    let is_mark = |it: char| !it.is_ascii_alphanumeric();
    let mask = |piece: &str| {
        let run = piece.trim_end_matches(is_mark);
        let is_id = run.len() >= 3 && run.bytes().all(|it| it.is_ascii_hexdigit());
        if is_id { piece.replacen(run, "#", 1) } else { piece.to_owned() }
    };
    word.split_inclusive(is_mark).map(mask).collect()
}

#[test]
fn only_ids_times_and_gaps_may_differ_from_the_page() {
    let shown = "Job 3f2a7c1e failed (exit 1) after 4m 59s.\n…\nIt is final.";
    assert!(is_as_shown("Job 9c41d0b2  failed (exit 1) after 5m.\nNews.\nIt is final.", shown));
    for stale in [
        "Job 9c41d0b2 failed (exit 2) after 5m. It is final.",
        "Job 9c41d0b2 ended (exit 1) after 5m. It is final.",
        "Job 9c41d0b2 failed (exit 1) after 5m. It is final. News.",
    ] {
        assert!(!is_as_shown(stale, shown), "{stale}");
    }
    assert!(!is_as_shown("error", ""));
}
