//! The console: a web page that shows a tenant, and steers it as far as the viewer may.
//!
//! It has no token and stores nothing. The browser loads a shell that holds no data, and then asks for
//! views with the viewer's token, which is passed on to the services through the public SDK.

mod actions;
mod address;
mod attention;
mod latency;
mod local;
mod pages;
mod parts;
mod sign_in;
mod viewer;
mod whom;

use axum::{
    Router,
    extract::{RawQuery, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::map_response,
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use wakeline_client::Client;

pub use crate::local::LocalStack;
use crate::{address::Address, viewer::Viewer};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 7] = [
    ("/", "text/html; charset=utf-8", include_str!("../assets/shell.html")),
    ("/console/console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
    ("/console/console.js", SCRIPT, include_str!("../assets/console.js")),
    ("/console/act.js", SCRIPT, include_str!("../assets/act.js")),
    ("/console/morph.js", SCRIPT, include_str!("../assets/morph.js")),
    ("/console/token.js", SCRIPT, include_str!("../assets/token.js")),
    ("/console/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'";

#[derive(Clone)]
struct Console {
    client: Client,
    local: Option<LocalStack>,
}

impl Console {
    /// A client that is the viewer, and acts only in the tenant that the address names, if it names one.
    fn client_for(&self, headers: &HeaderMap, address: &Address) -> Option<Client> {
        let shown = bearer(headers)?;
        let token = self.local.as_ref().and_then(|local| local.tickets.token(shown));
        let client = self.client.with_token(token.as_deref().unwrap_or(shown)).ok()?;
        let tenant = address.optional("tenant").ok()?;
        Some(tenant.into_iter().fold(client, Client::in_tenant))
    }
}

/// Serves `/` and paths under `/console/`. It uses the client's connections, and never its token.
pub fn routes(client: Client, local: Option<LocalStack>) -> Router {
    let mut router = Router::new()
        .route("/console/view", get(view))
        .route("/console/act", post(actions::take))
        .route("/console/code", post(sign_in::with_code))
        .route("/console/token", post(sign_in::with_token));
    for (path, kind, text) in FILES {
        router = router.route(path, get(([(header::CONTENT_TYPE, kind)], text)));
    }
    router.route_layer(map_response(guarded)).with_state(Console { client, local })
}

async fn view(
    State(console): State<Console>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let address = Address::parse(&query.unwrap_or_default());
    let Some(client) = console.client_for(&headers, &address) else {
        return refused(StatusCode::UNAUTHORIZED);
    };
    let viewer = Viewer::meet(client, &address, console.local.as_ref()).await;
    let page = pages::show(&viewer, &address).await;
    viewer.refusal().map_or_else(|| Html(page.into_string()).into_response(), refused)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")
}

fn refused(status: StatusCode) -> Response {
    let remedy = "The console needs a token with the read scope.\n";
    (status, [(header::WWW_AUTHENTICATE, "Bearer")], remedy).into_response()
}

async fn guarded(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
