//! Applies the schema. sqlx's migrator is not used because its lock belongs to a session, which a
//! transaction-mode pooler does not keep.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use sqlx::Executor;

use crate::{Database, StoreError, Tx, in_time, sql};

#[derive(Debug)]
pub struct Migration {
    pub version: i32,
    pub name: &'static str,
    sql: &'static str,
}

macro_rules! migration {
    ($version:literal, $number:literal, $name:literal) => {
        Migration {
            version: $version,
            name: $name,
            sql: include_str!(concat!("../migrations/", $number, "_", $name, ".sql")),
        }
    };
}

/// A database may have later ones. One that this release cannot work with makes its statements fail.
const MIGRATIONS: &[Migration] = &[
    migration!(1, "0001", "keys"),
    migration!(2, "0002", "jobs"),
    migration!(3, "0003", "continuations"),
    migration!(4, "0004", "sessions"),
    migration!(5, "0005", "agents"),
    migration!(6, "0006", "tenants"),
    migration!(7, "0007", "news"),
    migration!(8, "0008", "dispatcher_runs"),
    migration!(9, "0009", "queue"),
    migration!(10, "0010", "rules"),
    migration!(11, "0011", "owners"),
    migration!(12, "0012", "withholding"),
    migration!(13, "0013", "steps"),
    migration!(14, "0014", "logs"),
    migration!(15, "0015", "accounts"),
    migration!(16, "0016", "search"),
    migration!(17, "0017", "deletion"),
];

/// One migrator at a time. The key is "wakeline" in ASCII.
const TAKE_TURN: &str = "SET LOCAL statement_timeout = 0; \
    SELECT pg_advisory_xact_lock(x'77616b656c696e65'::bigint)";

/// While a migration waits for a table, everything else that needs the table waits behind it.
const BOUND_WAITS: &str = "SET LOCAL lock_timeout = '2s'; \
    SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on";
const LOCK_NOT_AVAILABLE: &str = "55P03";
const NO_PRIVILEGE: &str = "42501";

/// Replicas that are still at work lock the tables in several orders. If that comes to a deadlock, it
/// comes here, where trying again wastes nothing.
const LOCK_ALL: &str = "DO $$
    DECLARE
      relations text := (SELECT string_agg(oid::regclass::text, ', ' ORDER BY relkind DESC, oid)
        FROM pg_class WHERE relnamespace = 'wakeline'::regnamespace AND relkind IN ('r', 'v'));
    BEGIN
      FOR try IN 1 .. 10 LOOP
        BEGIN
          EXECUTE 'LOCK TABLE ' || relations;
          RETURN;
        EXCEPTION WHEN deadlock_detected THEN
        END;
      END LOOP;
      RAISE lock_not_available;
    END $$";

const RECORD: &str = include_str!("../migrations/record.sql");

impl Migration {
    /// It is the same whatever line ends the checkout has.
    fn checksum(&self) -> String {
        let lines = Vec::from_iter(self.sql.lines());
        Sha256::digest(lines.join("\n")).iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn must_match(&self, applied: &Applied) -> Result<(), StoreError> {
        let Self { version, name, .. } = self;
        let problem = match &applied.checksum {
            _ if applied.name != *name => format!("is not \"{name}\""),
            Some(checksum) if *checksum != self.checksum() => {
                format!("(\"{name}\") has another checksum than this build's")
            }
            _ => return Ok(()),
        };
        Err(StoreError::Refused(format!(
            "its migration {version} {problem}; use the build of Wakeline that made it, a backup from before it, or a new database"
        )))
    }
}

struct Applied {
    version: i32,
    name: String,
    checksum: Option<String>,
}

impl Database {
    /// Applies what is missing, in one transaction, and returns it. If nothing is missing it writes
    /// nothing, so a role that cannot change the schema may call it.
    pub async fn migrate(&self) -> Result<Vec<&'static Migration>, StoreError> {
        in_time(self.check_pooler()).await?;
        let mut tx = self.begin().await?;
        (&mut *tx).execute(TAKE_TURN).await?;
        (&mut *tx).execute(BOUND_WAITS).await?;
        let found = sql!(migrations::survey).fetch_one(&mut *tx).await?;
        if found.server < 15 || found.encoding != "UTF8" {
            return Err(StoreError::Refused(format!(
                "it is Postgres {} in {}, and Wakeline needs 15 or later in UTF8",
                found.server, found.encoding
            )));
        }
        let mut applied = HashMap::new();
        if found.has_record {
            let rows = sql!(migrations::applied as Applied).fetch_all(&mut *tx).await;
            applied.extend(rows.map_err(with_a_remedy)?.into_iter().map(|row| (row.version, row)));
        }
        for migration in MIGRATIONS {
            applied.get(&migration.version).map_or(Ok(()), |it| migration.must_match(it))?;
        }
        let missing =
            Vec::from_iter(MIGRATIONS.iter().filter(|it| !applied.contains_key(&it.version)));
        if !missing.is_empty() {
            apply(&mut tx, &missing, found.has_schema).await.map_err(with_a_remedy)?;
        }
        tx.commit().await?;
        Ok(missing)
    }
}

async fn apply(tx: &mut Tx, missing: &[&Migration], has_schema: bool) -> Result<(), sqlx::Error> {
    // Even with IF NOT EXISTS, this needs a right that the owner of a ready-made schema may lack.
    if !has_schema {
        (&mut **tx).execute("CREATE SCHEMA wakeline").await?;
    }
    for script in [RECORD, LOCK_ALL].into_iter().chain(missing.iter().map(|it| it.sql)) {
        (&mut **tx).execute(script).await?;
    }
    for migration @ Migration { version, name, .. } in MIGRATIONS {
        let record = sql!(migrations::record, version, name, checksum = migration.checksum());
        record.execute(&mut **tx).await?;
    }
    Ok(())
}

fn with_a_remedy(error: sqlx::Error) -> StoreError {
    match error.as_database_error().and_then(|it| it.code()).as_deref() {
        Some(LOCK_NOT_AVAILABLE) => StoreError::Unavailable(
            "another transaction holds a table that a migration must change, so nothing was \
             changed; end that transaction, or try again"
                .into(),
        ),
        Some(NO_PRIVILEGE) => StoreError::Refused(format!(
            "{}; run `wakeline migrate` as the schema's owner, naming the services' roles",
            error.as_database_error().map_or("", |it| it.message())
        )),
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 0.1.0 stored no checksums, so an upgrade takes these on trust.
    #[test]
    fn no_released_migration_has_changed() {
        let starts = MIGRATIONS[..6].iter().map(|it| it.checksum()[..12].to_owned());
        assert_eq!(
            Vec::from_iter(starts),
            [
                "8edb6938962f",
                "328864d76db1",
                "26632bfdacb4",
                "5d76a1e6704b",
                "4552bd40e6b5",
                "cb0014e84554"
            ]
        );
    }
}
