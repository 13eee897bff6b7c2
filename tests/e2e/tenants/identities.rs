//! Workload identity, with an issuer such as a CI service's. `kubernetes::` has a cluster's.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{SystemTime, UNIX_EPOCH},
};

use axum::{Router, routing::get};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use futures::StreamExt;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use wakeline_client::{Client, Code, Error, NewToken, QuotaChange, Rights, Scope};
use wakeline_harness::{Deployment, eventually, soon, when};

use super::scene::{conversation, job};

struct Key(&'static str, EcdsaKeyPair);

impl Key {
    fn new(id: &'static str) -> Self {
        let made = EcdsaKeyPair::generate_pkcs8(&P256, &SystemRandom::new()).unwrap();
        Self(id, EcdsaKeyPair::from_pkcs8(&P256, made.as_ref(), &SystemRandom::new()).unwrap())
    }

    fn public(&self) -> Value {
        let (x, y) = self.1.public_key().as_ref()[1..].split_at(32);
        json!({ "kty": "EC", "crv": "P-256", "kid": self.0, "x": BASE64.encode(x), "y": BASE64.encode(y) })
    }

    fn sign_as(&self, algorithm: &str, claims: &Value) -> String {
        let parts = [&json!({ "alg": algorithm, "kid": self.0 }), claims];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        format!(
            "{signed}.{}",
            BASE64.encode(self.1.sign(&SystemRandom::new(), signed.as_bytes()).unwrap())
        )
    }
}

struct Scene {
    stack: Deployment,
    issuer: String,
    key: Key,
    /// What the issuer publishes, and how often it has been asked.
    published: Arc<Mutex<(Value, usize)>>,
    file: PathBuf,
    _folder: tempfile::TempDir,
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

fn rules(issuer: &str, repository: &str) -> String {
    format!(
        "issuers:
  - issuer: {issuer}
    audience: wakeline
    rules:
      - claims: {{sub: 'repo:{repository}:*'}}
        tenant: acme
        scopes: [runner, wake]
        hosts: ['{{actor}}-*']
"
    )
}

impl Scene {
    async fn start() -> Self {
        let (listener, key) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Key::new("first"));
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        let published =
            Arc::new(Mutex::new((json!({ "keys": [{ "kty": "unheard-of" }, key.public()] }), 0)));
        let (found, shared) =
            (json!({ "issuer": issuer, "jwks_uri": format!("{issuer}/keys") }), published.clone());
        let keys = async move || {
            let (keys, asked) = &mut *shared.lock().unwrap();
            *asked += 1;
            keys.to_string()
        };
        let site = Router::new().route("/.well-known/openid-configuration", get(found.to_string()));
        tokio::spawn(axum::serve(listener, site.route("/keys", get(keys))).into_future());
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("identities.yaml");
        fs::write(&file, rules(&issuer, "acme/shop")).unwrap();
        let stack = Deployment::with(&[("WAKELINE_IDENTITIES", file.to_str().unwrap())]).await;
        Self { stack, issuer, key, published, file, _folder: folder }
    }

    fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({
            "iss": self.issuer, "aud": "wakeline", "sub": "repo:acme/shop:main", "actor": "bot", "exp": now() + 600,
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        claims
    }

    fn client(&self, key: &Key, changes: Value) -> Client {
        self.stack.client.with_token(&key.sign_as("ES256", &self.claims(changes))).unwrap()
    }
}

#[tokio::test]
async fn a_workload_gets_its_rules_tenant_scopes_hosts_and_quota() {
    let scene = Scene::start().await;
    let most = QuotaChange { open_jobs: Some(Some(1)), ..QuotaChange::default() };
    scene.stack.client.set_quota(Some(&"acme".parse().unwrap()), most).await.unwrap();
    let ci = scene.client(&scene.key, json!({}));
    let reason = |error: Error| error.reason().unwrap().to_owned();

    assert_eq!(ci.tenant(None).await.unwrap().name.as_str(), "acme");
    assert_eq!(
        reason(ci.create_job(job("a").wake(conversation("other:chat"))).await.unwrap_err()),
        "OTHER_HOST"
    );
    let created = ci.create_job(job("a").wake(conversation("bot-1:chat"))).await.unwrap();
    ci.continuation(created.registrations[0].id).await.unwrap();
    assert_eq!(reason(ci.create_job(job("b")).await.unwrap_err()), "QUOTA_EXCEEDED");
    assert_eq!(
        reason(ci.pause_conversation(&conversation("bot-1:chat")).await.unwrap_err()),
        "LACKS_SCOPE"
    );
    assert_eq!(reason(ci.set_quota(None, most).await.unwrap_err()), "LACKS_SCOPE");

    let token =
        |job| NewToken::new("step".parse().unwrap(), Rights { job, ..Rights::of(Scope::Runner) });
    assert_eq!(reason(ci.create_token(token(None)).await.unwrap_err()), "NOT_DELEGABLE");
    let issued = ci.create_token(token(Some(created.job.id))).await.unwrap();
    assert!(issued.token.expires_at.is_some() && issued.token.created_by == "repo:acme/shop:main");
    assert_eq!(
        reason(ci.revoke_token(None, issued.token.id).await.unwrap_err()),
        "TOKEN_NOT_FOUND"
    );
}

#[tokio::test]
async fn a_bad_token_is_refused_with_its_cause_and_cannot_flood_the_issuer() {
    let scene = Scene::start().await;
    let signed = |changes| scene.key.sign_as("ES256", &scene.claims(changes));
    let unsigned = scene.key.sign_as("none", &scene.claims(json!({})));
    let mut user = scene.stack.user();
    for (token, cause) in [
        (signed(json!({ "exp": now() - 1 })), "it has expired"),
        (signed(json!({ "exp": null })), "it has no exp claim"),
        (signed(json!({ "nbf": now() + 600 })), "not valid yet"),
        (signed(json!({ "aud": "another" })), "its audience must be \"wakeline\""),
        (
            signed(json!({ "sub": "repo:acme/shop-fork:main" })),
            "no rule admits \"repo:acme/shop-fork:main\"",
        ),
        (signed(json!({ "iss": format!("{}/other", scene.issuer) })), "/other\" is not trusted"),
        (signed(json!({ "padding": "x".repeat(7000) })), "longer than 8 KiB"),
        (
            Key::new("first").sign_as("ES256", &scene.claims(json!({}))),
            "its signature is not its issuer's",
        ),
        (scene.key.sign_as("RS256", &scene.claims(json!({}))), "its signature is not its issuer's"),
        (scene.key.sign_as("HS256", &scene.claims(json!({}))), "HS256 is not accepted"),
        (format!("{}.", unsigned.rsplit_once('.').unwrap().0), "not a signed JWT"),
    ] {
        user.set("WAKELINE_TOKEN", token).wakeline(&["job", "list"]).await.fails(1, cause);
    }

    let in_use = scene.client(&scene.key, json!({}));
    let id = in_use.create_job(job("a")).await.unwrap().job.id;
    let _open = in_use.watch_job(id).await.unwrap();
    let next = Key::new("second");
    for _ in 0..100 {
        let refusal = scene.client(&next, json!({})).tenant(None).await.unwrap_err();
        assert!(refusal.to_string().contains("no key with its key id"), "{refusal}");
    }
    assert!(scene.published.lock().unwrap().1 < 50);
    scene.published.lock().unwrap().0 = json!({ "keys": [next.public()] });
    eventually("the new key work", async || scene.client(&next, json!({})).tenant(None).await)
        .await;
    scene.client(&scene.key, json!({ "jti": 1 })).tenant(None).await.unwrap_err();
    let refused = async || when(in_use.job(id).await, Result::is_err);
    eventually("the withdrawn key stop working", refused).await.unwrap_err();
}

#[tokio::test]
async fn a_stream_ends_when_its_token_expires_or_its_rule_goes_but_not_for_a_broken_file() {
    let scene = Scene::start().await;
    let lasting = scene.client(&scene.key, json!({}));
    let id = lasting.create_job(job("a")).await.unwrap().job.id;
    let brief = async || scene.client(&scene.key, json!({ "exp": now() + 3 })).watch_job(id).await;
    let (brief, kept) = (eventually("a watch", brief).await, lasting.watch_job(id).await.unwrap());
    let end_of = async |stream: futures::stream::BoxStream<'_, Result<_, Error>>| {
        let mut errors = stream.filter_map(|it| std::future::ready(it.err()));
        assert_eq!(
            soon("its end", errors.next()).await.unwrap().code(),
            Some(Code::Unauthenticated)
        );
    };
    end_of(brief.boxed()).await;

    fs::write(&scene.file, "issuers: [{issuer").unwrap();
    scene.stack.job_events.logs("keeping the earlier identities", 1).await;
    lasting.job(id).await.unwrap();
    fs::write(&scene.file, rules(&scene.issuer, "acme/other")).unwrap();
    end_of(kept.boxed()).await;
    eventually("a refusal", async || when(lasting.job(id).await, Result::is_err))
        .await
        .unwrap_err();
}
