//! Gives a service's role what that service needs, and nothing else.

use sqlx::{AssertSqlSafe, Executor};

use crate::{Database, StoreError, sql};

impl Database {
    /// `privileges` are the middles of GRANT statements, such as `SELECT ON wakeline.jobs`. They
    /// replace whatever the role had in the schema.
    pub async fn grant(&self, role: &str, privileges: &[&'static str]) -> Result<(), StoreError> {
        let mut tx = self.begin().await?;
        let found = sql!(migrations::find_role, role).fetch_optional(&mut *tx).await?;
        let quoted = match found {
            Some(found) if !found.is_owner => found.quoted,
            Some(_) => {
                return Err(StoreError::Refused(format!(
                    "{role} owns the schema; name another role"
                )));
            }
            None => {
                return Err(StoreError::Refused(format!(
                    "there is no role {role}; create it first"
                )));
            }
        };
        let common = [
            "USAGE ON SCHEMA wakeline",
            "SELECT ON wakeline.migrations, wakeline.live_tokens, wakeline.quotas",
        ];
        let mut script = format!(
            "REVOKE ALL ON ALL TABLES IN SCHEMA wakeline FROM {quoted};
             REVOKE ALL ON ALL FUNCTIONS IN SCHEMA wakeline FROM {quoted};"
        );
        for privilege in common.iter().chain(privileges) {
            script += &format!("GRANT {privilege} TO {quoted};");
        }
        (&mut *tx).execute(AssertSqlSafe(script)).await?;
        tx.commit().await
    }
}
