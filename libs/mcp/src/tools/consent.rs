//! Asks the person, through the client, about a command that their rules ask about or that wants the
//! network.

use std::fmt;

use anyhow::{Result, anyhow, bail, ensure};
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult, ProtocolVersion,
};
use serde_json::{Value, json};
use wakeline_adapters::{Order, Verdict};

use super::Request;

const QUESTION: &str = "consent";
const YES: &str = "Run it";

/// The answer to a call that the client must repeat once it has asked the person.
#[derive(Debug)]
pub struct InputNeeded(pub InputRequiredResult);

impl fmt::Display for InputNeeded {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the user must be asked")
    }
}

const NETWORK: &str = "the job wants the network, which the sandbox keeps closed";

/// Succeeds if the job may start.
pub async fn obtain(
    verdict: &Verdict,
    wants_network: bool,
    order: Order<'_>,
    request: &Request<'_>,
) -> Result<()> {
    let can_ask = request.context.client_capabilities().is_some_and(|it| it.elicitation.is_some());
    let by_rules = match (verdict, verdict.refusal()) {
        (Verdict::Ask(why), _) if can_ask => Some(why.as_str()),
        (_, Some(refusal)) => bail!(refusal),
        (_, None) => None,
    };
    let why = Vec::from_iter(by_rules.into_iter().chain(wants_network.then_some(NETWORK)));
    if why.is_empty() {
        return Ok(());
    }
    let why = why.join(", and ");
    ensure!(can_ask, "nothing was started: {why}, and this client cannot ask the user");
    let scope = if wants_network { " A yes opens it for this job alone." } else { "" };
    let message = format!(
        "Start this job in {}? Wakeline asks because {why}.{scope}\n\n{}",
        order.folder.display(),
        order.line
    );
    // With full access, Codex accepts a form that has no field without showing it.
    let choice = json!({ "type": "string", "title": "Start it?", "enum": [YES, "Do not run it"] });
    let form =
        json!({ "type": "object", "properties": { "choice": choice }, "required": ["choice"] });
    let requested_schema = serde_json::from_value(form)?;
    let question =
        ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema };

    let answer: Value = match request.answers.and_then(|answers| answers.get(QUESTION)) {
        Some(answer) => answer.clone(),
        // From this revision on, a server sends no request of its own.
        None if request.context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28) => {
            let asked =
                [(QUESTION.into(), InputRequest::Elicitation(ElicitRequest::new(question)))];
            return Err(anyhow!(InputNeeded(InputRequiredResult::from_input_requests(
                asked.into()
            ))));
        }
        None => serde_json::to_value(request.context.peer.create_elicitation(question).await?)?,
    };
    let agrees = answer["action"] == "accept" && answer["content"]["choice"] == YES;
    ensure!(agrees, "nothing was started: {why}, and the user did not agree");
    Ok(())
}
