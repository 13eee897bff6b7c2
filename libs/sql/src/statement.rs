//! Reads the files of statements. `-- name: NAME` begins a statement, and `-- part: NAME` a piece
//! that others take in as `${table.NAME}`. `@word` is a parameter.

macro_rules! files {
    ($($table:literal),* $(,)?) => {
        &[$(($table, include_str!(concat!("../statements/", $table, ".sql")))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "agents",
    "attachments",
    "continuations",
    "conversations",
    "deliveries",
    "dispatcher_runs",
    "health_replicas",
    "hold_releases",
    "job_evidence",
    "job_leases",
    "job_logs",
    "job_names",
    "job_notes",
    "jobs",
    "migrations",
    "quotas",
    "restores",
    "runners",
    "runtimes",
    "sessions",
    "tenants",
    "tokens",
];

pub struct Statement {
    /// It begins with its name, so that Postgres's logs and statistics show that.
    pub text: String,
    /// The names of `$1`, `$2` and so on.
    pub parameters: Vec<String>,
}

impl Statement {
    pub fn named(table: &str, name: &str) -> Result<Self, String> {
        let (text, parameters) = numbered(&block(table, "name", name)?);
        Ok(Self { text: format!("/* {table}.{name} */ {text}"), parameters })
    }
}

/// The lines under a heading, without comments and with its parts taken in.
fn block(table: &str, kind: &str, name: &str) -> Result<String, String> {
    let file =
        FILES.iter().find(|file| file.0 == table).ok_or(format!("no {table}.sql is listed"))?;
    let heading = format!("-- {kind}: {name}");
    let mut lines = file.1.lines().map(str::trim);
    lines.find(|line| *line == heading).ok_or(format!("{table}.sql has no `{heading}`"))?;
    let own =
        lines.take_while(|line| !line.starts_with("-- name:") && !line.starts_with("-- part:"));
    let code = Vec::from_iter(own.filter(|line| !line.is_empty() && !line.starts_with("--")));
    let mut text = code.join(" ").trim_end_matches(';').to_owned();
    while let Some((before, rest)) = text.split_once("${") {
        let (part, after) = rest.split_once('}').ok_or("a `${` is not closed")?;
        let (table, name) = part.split_once('.').ok_or("write a part as `${table.name}`")?;
        text = format!("{before}{}{after}", block(table, "part", name)?);
    }
    Ok(text)
}

fn numbered(text: &str) -> (String, Vec<String>) {
    let mut pieces = text.split('@');
    let (mut text, mut parameters) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
    for piece in pieces {
        let rest = piece.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '_');
        let name = piece[..piece.len() - rest.len()].to_owned();
        if name.is_empty() {
            text += &format!("@{rest}");
            continue;
        }
        let place = parameters.iter().position(|known| *known == name).unwrap_or_else(|| {
            parameters.push(name);
            parameters.len() - 1
        });
        text += &format!("${}{rest}", place + 1);
    }
    (text, parameters)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_parameter_keeps_its_number_and_an_operator_is_left_alone() {
        let (text, parameters) = numbered("a = @id AND b @> @ids::uuid[] OR c = @id");
        assert_eq!(text, "a = $1 AND b @> $2::uuid[] OR c = $1");
        assert_eq!(parameters, ["id", "ids"]);
    }

    /// The cache has only what some service calls.
    #[test]
    fn every_statement_is_used() {
        let cache = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cache")).unwrap();
        let cache: String =
            cache.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
        for (table, file) in FILES {
            for name in file.lines().filter_map(|line| line.strip_prefix("-- name: ")) {
                assert!(cache.contains(&format!("/* {table}.{name} */")), "{table}.{name}");
            }
        }
    }
}
