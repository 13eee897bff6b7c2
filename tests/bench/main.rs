//! The benchmark. It drives the real services through the public API.

#![allow(clippy::unwrap_used)]

mod agents;
mod blocked;
mod crowded;
mod growth;
mod idle;
mod load;
mod measure;
mod rig;
mod runner;
mod search;
mod sessions;
mod soak;
mod wakes;

use load::Reports;
use serde_json::Value;

const CASES: [&str; 13] = [
    "wakeline",
    "wakeline-unary",
    "wakeline-file-ledger",
    "lone",
    "blocked",
    "idle",
    "runner",
    "sessions",
    "growth",
    "crowded",
    "search",
    "soak",
    "agents",
];

async fn run(case: &str) -> Value {
    match case {
        "wakeline" => wakes::run(case, Reports::Streamed, wakes::Ledgers::InMemory).await,
        "wakeline-unary" => wakes::run(case, Reports::Unary, wakes::Ledgers::InMemory).await,
        "wakeline-file-ledger" => wakes::run(case, Reports::Streamed, wakes::Ledgers::OnDisk).await,
        "lone" => wakes::lone().await,
        "blocked" => blocked::run().await,
        "idle" => idle::run().await,
        "runner" => runner::run().await,
        "sessions" => sessions::run().await,
        "growth" => growth::run().await,
        "crowded" => crowded::run().await,
        "search" => search::run().await,
        "soak" => soak::run().await,
        "agents" => agents::run().await,
        _ => unreachable!(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // Cargo adds `--bench`.
    let mut cases: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let Some(unknown) = cases.iter().find(|case| !CASES.contains(&case.as_str())) {
        eprintln!("there is no case {unknown}; the cases are {}", CASES.join(", "));
        std::process::exit(2);
    }
    if cases.is_empty() {
        cases = CASES.map(Into::into).into();
    }
    for case in cases {
        println!("{}", run(&case).await);
    }
}
