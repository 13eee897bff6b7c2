//! Reaching Postgres as libpq would with the same settings. sqlx passes over those that it does not
//! know, so each is honoured here, or refused by name.

mod authority;
mod settings;
mod source;
mod tunnel;

use std::{env, io};

use sqlx::{
    ConnectOptions, Executor, PgConnection, Row,
    postgres::{PgConnectOptions, PgSslMode},
};

pub use self::source::{DatabaseUrl, Source};
use self::{settings::Settings, tunnel::Tunnel};

pub struct Server {
    options: PgConnectOptions,
    /// Present if the server's certificate must come from one given authority.
    tunnel: Option<Tunnel>,
    /// A statement that must answer `off`, for `target_session_attrs`.
    role_check: Option<&'static str>,
    /// Whether a connection prepares each statement only once.
    pub keeps_statements: bool,
}

impl Server {
    /// The error names the setting, and repeats no value that could be a secret.
    pub fn at(url: &str) -> Result<Self, String> {
        let settings = Settings::read(url, &|name| env::var(name).ok())?;
        // PgBouncer refuses the start-up parameter for float digits, and no float is stored.
        let options = PgConnectOptions::from_url(&settings.for_sqlx)
            .map_err(|error| error.to_string())?
            .application_name("wakeline")
            .extra_float_digits(None)
            // sqlx would take PGSSLROOTCERT for a path, whatever the URL says. The tunnel checks it.
            .ssl_root_cert_from_pem(Vec::new())
            .disable_statement_logging();
        let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
        let (mode, authority) =
            if is_socket { (PgSslMode::Disable, None) } else { settings.tls()? };
        let tunnel = authority.map(|authority| Tunnel::new(authority, mode, &options, &settings));
        Ok(Self {
            options: options.ssl_mode(mode),
            tunnel: tunnel.transpose()?,
            role_check: settings.role_check(),
            keeps_statements: !settings
                .for_sqlx
                .query_pairs()
                .any(|(name, value)| name == "statement-cache-capacity" && value.parse() == Ok(0)),
        })
    }

    pub async fn connect(&self) -> Result<PgConnection, sqlx::Error> {
        let mut connection = match &self.tunnel {
            Some(tunnel) => tunnel.connect(self.options.clone()).await?,
            None => self.options.connect().await?,
        };
        if let Some(check) = self.role_check
            && connection.fetch_one(check).await?.try_get::<&str, _>(0)? != "off"
        {
            return Err(io::Error::other("it is not what target_session_attrs asks for").into());
        }
        Ok(connection)
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Server").field(&self.options.get_host()).finish()
    }
}
