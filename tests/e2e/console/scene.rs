//! The services, a console of its own in front of them, and a tenant to act as.

use std::ops::Deref;

use wakeline_client::{
    Client, Conversation, Evidence, IssuedToken, JobEvent, JobId, NewJob, NewToken, Outcome,
    QuotaChange, Rights, Scope,
};
use wakeline_harness::{Deployment, Service, Ticket};

pub struct Scene {
    /// Its client acts as the tenant.
    pub deployment: Deployment,
    pub console: Service,
    operator: Client,
    tenant: &'static str,
}

impl Scene {
    pub async fn of(tenant: &'static str) -> Self {
        Self::with(tenant, &[("WAKELINE_BACKOFF", "100ms")]).await
    }

    pub async fn with(tenant: &'static str, settings: &[(&str, &str)]) -> Self {
        let deployment = Deployment::with(settings).await;
        let urls = [&deployment.job_events, &deployment.dispatcher, &deployment.session_health]
            .map(Service::url);
        let settings = [
            ("WAKELINE_URL", &*urls[0]),
            ("WAKELINE_DISPATCHER_URL", &*urls[1]),
            ("WAKELINE_SESSION_HEALTH_URL", &*urls[2]),
        ];
        let console = Service::spawn("console", "", &settings);
        let mut scene = Self { operator: deployment.client.clone(), deployment, console, tenant };
        scene.act_as(tenant).await;
        scene
    }

    pub async fn act_as(&mut self, tenant: &'static str) {
        self.tenant = tenant;
        let token = self.token(Scope::Admin).await;
        self.deployment.client = self.operator.with_token(&token.secret).unwrap();
    }

    pub async fn token(&self, scope: Scope) -> IssuedToken {
        let hosts = Vec::from_iter((scope == Scope::Host).then(|| "*".parse().unwrap()));
        let token = NewToken {
            name: self.tenant.parse().unwrap(),
            tenant: Some(self.tenant.parse().unwrap()),
            rights: Rights { hosts, ..Rights::of(scope) },
            life: None,
        };
        self.operator.create_token(token).await.unwrap()
    }

    /// Moves a wake's times, and its deliveries', into the past.
    pub async fn age(&self, ticket: Ticket, by: &str) {
        let age = format!(
            "WITH aged AS (
               UPDATE wakeline.continuations SET pending_since = pending_since - interval '{by}',
                 updated_at = updated_at - CASE WHEN state = 'delivered' THEN interval '{by}' ELSE '0' END
               WHERE id = '{}' RETURNING delivery_ids)
             UPDATE wakeline.deliveries SET claimed_at = claimed_at - interval '{by}',
               turn_changed_at = turn_changed_at - interval '{by}'
             FROM aged WHERE id = ANY(delivery_ids)",
            ticket.continuation
        );
        self.postgres.execute(&age).await.unwrap();
    }

    pub async fn limit(&self, change: QuotaChange) {
        self.operator.set_quota(Some(&self.tenant.parse().unwrap()), change).await.unwrap();
    }

    pub fn url(&self, query: &str) -> String {
        format!("{}/?{query}", self.console.url())
    }

    /// A link that signs in with a new token, which can only read.
    pub async fn link(&self, query: &str) -> String {
        format!("{}#token={}", self.url(query), self.token(Scope::Read).await.secret)
    }

    /// Starts a job that wakes `HOST:CONVERSATION`.
    pub async fn run(&self, label: &str, conversation: &str) -> Ticket {
        let key = JobId::random().to_string().parse().unwrap();
        start(&self.client, NewJob::new(key).label(label), conversation).await
    }

    pub async fn finish(&self, ticket: Ticket, outcome: Outcome, evidence: Evidence) -> Ticket {
        self.client.report_job(JobEvent::ended(ticket.job, outcome, evidence)).await.unwrap();
        ticket
    }

    /// Runs a job to its end.
    pub async fn ran(&self, label: &str, conversation: &str, exit_code: i32) -> Ticket {
        let ticket = self.run(label, conversation).await;
        self.end(ticket.job, exit_code).await;
        ticket
    }
}

impl Deref for Scene {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

pub async fn start(client: &Client, job: NewJob, conversation: &str) -> Ticket {
    let job = job.wake(conversation.parse::<Conversation>().unwrap());
    let created = client.create_job(job).await.unwrap();
    client.report_job(JobEvent::started(created.job.id)).await.unwrap();
    Ticket { job: created.job.id, continuation: created.registrations[0].id }
}
