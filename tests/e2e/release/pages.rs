//! Reading the manual.

use std::{fs, path::PathBuf};

use wakeline_harness::in_repository;

pub fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let readmes =
        ["README.md", "CHANGELOG.md", "libs/python/README.md", "libs/typescript/README.md"];
    let docs = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    docs.chain(readmes.map(in_repository)).collect()
}

/// The page's code blocks in one language.
pub fn blocks(page: &PathBuf, language: &str) -> Vec<String> {
    blocks_in(&fs::read_to_string(page).unwrap(), language)
}

pub fn blocks_in(text: &str, language: &str) -> Vec<String> {
    let opening = format!("```{language}\n");
    text.split(&opening).skip(1).map(|rest| rest.split_once("```").unwrap().0.into()).collect()
}

/// The page's shell commands, one to a line.
pub fn commands(page: &PathBuf) -> Vec<String> {
    lines_of(&blocks(page, "sh"))
}

/// The same for its recipes, which need other people's tools.
pub fn recipes(page: &PathBuf) -> Vec<String> {
    lines_of(&blocks(page, "bash"))
}

fn lines_of(blocks: &[String]) -> Vec<String> {
    let script = blocks.concat().replace("\\\n", "");
    script.lines().filter(|line| !line.is_empty()).map(String::from).collect()
}

/// The page without its code blocks.
pub fn prose(page: &PathBuf) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("\n```").step_by(2).collect()
}
