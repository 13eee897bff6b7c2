//! The simple commands in a shell line, and the files that they plainly read and write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tree_sitter::{Node, Parser};

use super::Verdict;

/// These run their arguments as a command.
const WRAPPERS: &[&str] = &[
    "builtin",
    "caffeinate",
    "command",
    "doas",
    "env",
    "exec",
    "flock",
    "ionice",
    "nice",
    "noglob",
    "nohup",
    "setsid",
    "stdbuf",
    "sudo",
    "time",
    "timeout",
    "watch",
    "xargs",
];
const SHELLS: &[&str] = &["ash", "bash", "dash", "ksh", "sh", "zsh"];
const READERS: &[&str] = &[
    "awk", "base64", "cat", "cmp", "cp", "cut", "diff", "egrep", "grep", "head", "hexdump", "jq",
    "less", "more", "mv", "nl", "od", "rg", "sed", "sort", "strings", "tac", "tail", "uniq", "wc",
    "xxd",
];
const WRITERS: &[&str] =
    &["chmod", "chown", "ln", "mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate"];

// These keep the work linear in the line's length.
const MOST_COMMANDS: usize = 500;
const MOST_NESTING: u32 = 8;
const MOST_WRAPPING_WORDS: usize = 32;
const MOST_WRAPPED: usize = 64;
const MOST_FOLDERS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Enter,
}

#[derive(Debug)]
pub struct Command {
    /// As it is written, with its redirections. Absent for what another command would run.
    pub written: Option<String>,
    /// Without quotes, leading assignments and redirections. Never empty.
    pub words: Vec<String>,
}

impl Command {
    /// Without its folder.
    pub fn program(&self) -> &str {
        self.words[0].rsplit('/').next().unwrap_or_default()
    }

    /// Each way in which a rule may name it.
    pub fn spellings(&self) -> impl Iterator<Item = String> {
        let plain = self.words.join(" ");
        let bare = plain[self.words[0].len() - self.program().len()..].to_owned();
        [plain, bare].into_iter().chain(self.written.clone())
    }
}

#[derive(Debug, Clone)]
pub struct File {
    pub path: PathBuf,
    pub access: Access,
    /// The program that it is given to. Empty for a redirection.
    pub program: String,
}

#[derive(Debug, Default)]
pub struct Line {
    pub commands: Vec<Command>,
    files: Vec<File>,
    /// Why `commands` may lack something that the line would run.
    doubt: Option<&'static str>,
}

impl Line {
    pub fn parse(text: &str) -> Self {
        let mut line = Self::default();
        line.add_script(text, 0);
        line
    }

    /// For a user who has rules that the line might break unseen.
    pub fn doubt(&self) -> Verdict {
        let ask = |why| Verdict::Ask(format!("the user's rules cannot be checked ({why})"));
        self.doubt.map(ask).unwrap_or_default()
    }

    /// Each file that the line names, as seen from `folder` and from each that it enters.
    pub fn files(&self, folder: &Path, home: Option<&Path>) -> Vec<File> {
        let (mut folders, mut files) = (vec![folder.to_owned()], Vec::new());
        for file in &self.files {
            let word = &*file.path.to_string_lossy();
            let in_home = ["~", "$HOME", "${HOME}"].iter().find_map(|start| {
                let rest = word.strip_prefix(start)?;
                (rest.is_empty() || rest.starts_with('/')).then_some(rest.trim_start_matches('/'))
            });
            let path = home.zip(in_home).map_or(word.into(), |(home, rest)| home.join(rest));
            let mut places = Vec::from_iter(folders.iter().map(|it| tidy(&it.join(&path))));
            places.dedup();
            if file.access == Access::Enter && folders.len() < MOST_FOLDERS {
                folders.extend(places.last().cloned());
            }
            for place in places {
                let matches = place.to_str().filter(|_| word.contains(['*', '?', '[']));
                // To a shell, two stars are one.
                let matches = matches.and_then(|it| glob::glob(&it.replace("**", "*")).ok());
                let all = matches.into_iter().flatten().flatten().chain([place]);
                files.extend(all.map(|path| File { path, ..file.clone() }));
            }
        }
        files
    }

    fn add_script(&mut self, text: &str, nesting: u32) {
        let mut parser = Parser::new();
        let is_ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let tree = (is_ready && nesting < MOST_NESTING).then(|| parser.parse(text, None)).flatten();
        if tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
            self.doubt = Some("the command cannot be parsed");
        }
        let Some(tree) = tree else { return };
        let mut waiting = vec![(tree.root_node(), None)];
        while let Some((node, parent)) = waiting.pop() {
            if self.commands.len() >= MOST_COMMANDS {
                self.doubt = Some("the command has too many parts");
                return;
            }
            match node.kind() {
                "command" => self.add_command(node, parent, text, nesting),
                "declaration_command" | "unset_command" => {
                    let words = node.children(&mut node.walk()).map(|it| word(it, text)).collect();
                    self.commands.push(Command { written: None, words });
                }
                "file_redirect" => self.add_redirection(node, text),
                _ => {}
            }
            let children = Vec::from_iter(node.named_children(&mut node.walk()));
            waiting.extend(children.into_iter().rev().map(|child| (child, Some(node))));
        }
    }

    fn add_command(&mut self, node: Node, parent: Option<Node>, text: &str, nesting: u32) {
        let Some(name) = node.child_by_field_name("name") else { return };
        let whole = parent.filter(|it| it.kind() == "redirected_statement").unwrap_or(node);
        let mut words = vec![word(name, text)];
        words.extend(field(node, "argument").into_iter().map(|it| word(it, text)));
        // The grammar takes the arguments after a redirection for more of its targets.
        for redirection in field(whole, "redirect") {
            words
                .extend(field(redirection, "destination").iter().skip(1).map(|it| word(*it, text)));
        }
        let written = Some(text[whole.byte_range()].to_owned());
        let starts = wrapped(&words);
        if starts.len() > MOST_WRAPPED {
            self.doubt = Some("a command is wrapped in too many others");
        }
        let inner = starts.into_iter().take(MOST_WRAPPED).map(|at| words[at..].to_vec());
        let inner = Vec::from_iter(inner.map(|words| Command { written: None, words }));
        for command in [Command { written, words }].into_iter().chain(inner) {
            if command.program().contains(['$', '`']) {
                self.doubt = Some("a program is named by a variable");
            }
            self.add_files(&command);
            let script = script(&command);
            self.commands.push(command);
            script.inspect(|script| self.add_script(script, nesting + 1));
        }
    }

    fn add_redirection(&mut self, node: Node, text: &str) {
        let Some(target) = node.child_by_field_name("destination") else { return };
        let operator = &text[node.start_byte()..target.start_byte()];
        let access = if operator.contains('>') { Access::Write } else { Access::Read };
        if !operator.trim_end().ends_with('&') {
            self.files.push(File {
                path: word(target, text).into(),
                access,
                program: String::new(),
            });
        }
    }

    fn add_files(&mut self, command: &Command) {
        let (program, arguments) = (command.program(), &command.words[1..]);
        let operands = Vec::from_iter(arguments.iter().filter(|word| !word.starts_with('-')));
        let edits = program == "sed" && arguments.iter().any(|word| word.starts_with("-i"));
        for (index, operand) in operands.iter().enumerate() {
            let is_copy = program == "cp" && index + 1 == operands.len();
            let uses = [
                (Access::Enter, matches!(program, "cd" | "pushd")),
                (Access::Read, READERS.contains(&program)),
                (Access::Write, WRITERS.contains(&program) || edits || is_copy),
            ];
            let uses = uses.into_iter().filter(|(_, does)| *does);
            self.files.extend(uses.map(|(access, _)| File {
                path: operand.into(),
                access,
                program: program.into(),
            }));
        }
    }
}

fn field<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// Without its quotes. An expansion stays as it is written.
fn word(node: Node, text: &str) -> String {
    let written = &text[node.byte_range()];
    let unquoted = shlex::split(written).and_then(|words| <[String; 1]>::try_from(words).ok());
    unquoted.map_or_else(|| written.to_owned(), |[word]| word)
}

/// Where a command may begin that these words run, through any chain of wrappers.
fn wrapped(words: &[String]) -> BTreeSet<usize> {
    let (mut starts, mut unopened) = (BTreeSet::new(), vec![0]);
    while let Some(outer) = unopened.pop().filter(|_| starts.len() <= MOST_WRAPPED) {
        let inner = wrapped_once(&words[outer..]).into_iter().map(|at| outer + at);
        unopened.extend(inner.filter(|at| starts.insert(*at)));
    }
    starts
}

/// `wakeline run` needs no `--` before its command.
fn run_by_wakeline(words: &[String]) -> Vec<usize> {
    let mut starts = Vec::from_iter((2..words.len()).find(|at| words[at - 1] == "--"));
    let mut is_after_run = false;
    for at in (1..words.len()).filter(|at| !words[*at].starts_with('-')) {
        let (before, is_run) = (&words[at - 1], words[at] == "run");
        starts.extend(is_after_run.then_some(at));
        is_after_run |= is_run;
        if !is_run && (before == "--" || !before.starts_with('-')) {
            break;
        }
    }
    starts
}

/// Where the command that a wrapper runs may begin. A word after an option may be the option's
/// value or the command, so both are tried.
fn wrapped_once(words: &[String]) -> Vec<usize> {
    let mut starts = Vec::new();
    let name = |at: usize| words[at].rsplit('/').next().unwrap_or_default();
    if name(0) == "wakeline" {
        return run_by_wakeline(words);
    }
    let mut is_wrapped = WRAPPERS.contains(&name(0));
    for at in 1..words.len().min(MOST_WRAPPING_WORDS) {
        let (before, word) = (&words[at - 1], &words[at]);
        let is_setting =
            word.starts_with(|it: char| it == '-' || it.is_ascii_digit()) || word.contains('=');
        if is_wrapped && !is_setting {
            starts.push(at);
            let may_be_a_value = before.starts_with('-') && before != "--" || before == "flock";
            is_wrapped = may_be_a_value || WRAPPERS.contains(&name(at));
        }
    }
    starts
}

/// The shell code in a command's arguments.
fn script(Command { words, .. }: &Command) -> Option<String> {
    let program = words[0].rsplit('/').next()?;
    if program == "eval" {
        return Some(words[1..].join(" "));
    }
    let gives_code =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let option = words.iter().position(gives_code).filter(|_| SHELLS.contains(&program))?;
    words[option..].iter().find(|word| !word.starts_with('-')).cloned()
}

/// Without `.` and `..`, judged by its text alone.
fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut whole, step| {
        match step {
            std::path::Component::ParentDir => _ = whole.pop(),
            step => whole.push(step),
        }
        whole
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(line: &str, command: &str) -> bool {
        Line::parse(line).commands.iter().flat_map(Command::spellings).any(|it| it == command)
    }

    #[test]
    fn a_command_is_found_wherever_the_line_would_run_it() {
        let lines = [
            "true && git push",
            "make\ngit push",
            "a | (b; git push) &",
            "echo \"$(git push)\"",
            "echo `git push`",
            "diff <(git push) x",
            "if a; then for b in c; do git push; done; fi",
            "A=1 B='2 3' git  'pu'sh > out",
            "git 2>/dev/null push",
            "\\git push",
            "/usr/bin/git push",
            "timeout -s KILL 5m env A=1 nice -n 5 git push",
            "sudo -u bob git push",
            "bash -lc 'cd x && sh -c \"git push\"'",
            "eval git push",
            "wakeline run --label x -- git push",
            "wakeline run git push",
            "wakeline --home run run --no-wake --timeout 5m git push",
            "env wakeline run -- nice wakeline run git push",
            "cat <<END\n$(git push)\nEND",
        ];
        for line in lines {
            assert!(runs(line, "git push"), "{line}");
            assert_eq!(Line::parse(line).doubt(), Verdict::Allow, "{line}");
        }
    }

    #[test]
    fn text_is_not_a_command() {
        for line in [
            "echo git push",
            "echo 'a; git push'",
            "timeout 5 echo git push",
            "wakeline run echo git push",
            "# git push",
        ] {
            assert!(!runs(line, "git push"), "{line}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_in_doubt() {
        let (long, deep) = ("true;".repeat(20_000), "$(".repeat(20_000) + &")".repeat(20_000));
        for line in ["$TOOL push", "eval \"$LINE\"", "echo 'open", &"eval ".repeat(9), &long, &deep]
        {
            assert!(matches!(Line::parse(line).doubt(), Verdict::Ask(_)), "{line:.40}");
        }
        assert_eq!(Line::parse("\"$VENV/bin/pytest\" $FLAGS").doubt(), Verdict::Allow);
    }

    #[test]
    fn files_are_seen_from_each_folder_that_the_line_enters() {
        let line = Line::parse("cd sub && cat -n ../.env < ~/in 2>&1 | tee out");
        let files = line.files("/p".as_ref(), Some("/h".as_ref()));
        let has =
            |access, path: &str| files.iter().any(|it| it.access == access && it.path == *path);
        assert!(has(Access::Read, "/p/.env") && has(Access::Read, "/h/in"), "{files:?}");
        assert!(has(Access::Write, "/p/sub/out") && !has(Access::Write, "/p/1"), "{files:?}");
    }
}
