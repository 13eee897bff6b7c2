//! Finding paused and succeeded conversations by their ids alone.

use wakeline_domain::{Conversation, ConversationId, ConversationStatus, Tenant};
use wakeline_server::Context;
use wakeline_store::{StoreError, parsed, sql};

use super::gate;

const MOST: i64 = 50;

pub async fn by_prefix(
    Context { database, timings, .. }: &Context,
    tenant: &Tenant,
    prefix: &ConversationId,
) -> Result<Vec<ConversationStatus>, StoreError> {
    let mut tx = database.begin().await?;
    let find =
        sql!(conversations::find, tenant = tenant.as_str(), prefix = prefix.as_str(), most = MOST);
    let mut found = Vec::new();
    for row in find.fetch_all(&mut *tx).await? {
        found.push((
            tenant.clone(),
            Conversation { host: parsed(&row.host)?, id: parsed(&row.id)? },
        ));
    }
    let gates = gate::load(&mut tx, timings.budget(), &Vec::from_iter(&found)).await?;
    tx.commit().await?;
    gates.into_iter().zip(found).map(|(gate, it)| gate.read(it.1, timings.budget())).collect()
}
