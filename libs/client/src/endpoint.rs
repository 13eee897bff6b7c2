//! One service's address: a host and a port, or a Unix socket.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::transport::{self, Channel};

use crate::{Error, SocketDir, TlsFiles};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEP_ALIVE: Duration = Duration::from_secs(20);

/// Clones share one connection.
#[derive(Clone)]
pub(crate) struct Endpoint(Arc<Shared>);

struct Shared {
    url: String,
    tls: TlsFiles,
    latest: Mutex<Latest>,
}

struct Latest {
    /// What the TLS files last held, whether or not it could be used.
    contents: Contents,
    route: Route,
    channel: Channel,
}

type Contents = [Option<Vec<u8>>; 3];

fn contents(TlsFiles { ca, cert, key }: &TlsFiles) -> Contents {
    [ca, cert, key].map(|path| fs::read(path.as_ref()?).ok())
}

impl Endpoint {
    pub fn new(url: &str, tls: &TlsFiles) -> Result<Self, Error> {
        let (contents, route) = (contents(tls), Route::new(url, tls)?);
        let latest = Mutex::new(Latest { contents, channel: route.connect_lazy(), route });
        Ok(Self(Arc::new(Shared { url: url.into(), tls: tls.clone(), latest })))
    }

    pub fn is_socket(&self) -> bool {
        self.0.url.starts_with("unix:")
    }

    /// The connection that calls share.
    pub fn channel(&self) -> Channel {
        self.latest().channel.clone()
    }

    pub fn new_channel(&self) -> Channel {
        self.latest().route.connect_lazy()
    }

    /// A certificate and its key are seldom replaced at the same instant, so files that cannot be
    /// used change nothing. Calls in progress keep the connection that they have.
    fn latest(&self) -> MutexGuard<'_, Latest> {
        let Shared { url, tls, latest } = &*self.0;
        let mut latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
        let contents = contents(tls);
        if contents != latest.contents {
            latest.contents = contents;
            match Route::new(url, tls) {
                Ok(route) => (latest.channel, latest.route) = (route.connect_lazy(), route),
                Err(error) => tracing::warn!("keeping the earlier TLS files: {error}"),
            }
        }
        latest
    }
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Endpoint").field(&self.0.url).finish()
    }
}

struct Route {
    transport: transport::Endpoint,
    socket: Option<PathBuf>,
}

impl Route {
    fn new(url: &str, files: &TlsFiles) -> Result<Self, Error> {
        let unusable = || Error::Settings(format!("{url:?} is not a URL such as http://host:7430"));
        let socket = url.strip_prefix("unix:").map(std::path::absolute);
        let socket = socket.transpose().map_err(|_| unusable())?;
        let origin = if socket.is_some() { "http://localhost" } else { url };
        let plain = transport::Endpoint::from_shared(origin.to_owned())
            .map_err(|_| unusable())?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE);
        let transport = match plain.uri().scheme_str() {
            Some("http") if *files != TlsFiles::default() => {
                let problem = format!("TLS files are given, so {url} must start with https://");
                return Err(Error::Settings(problem));
            }
            Some("http") => plain,
            Some("https") => {
                let tls = files.for_client().map_err(|unusable| Error::Settings(unusable.0))?;
                plain.tls_config(tls).map_err(|error| {
                    let cause = std::error::Error::source(&error).unwrap_or(&error);
                    Error::Settings(format!("cannot set up TLS for {url}: {cause}"))
                })?
            }
            _ => return Err(unusable()),
        };
        Ok(Self { transport, socket })
    }

    fn connect_lazy(&self) -> Channel {
        let Some(socket) = self.socket.clone() else { return self.transport.connect_lazy() };
        self.transport.connect_with_connector_lazy(tower::service_fn(move |_| {
            let socket = socket.clone();
            async move { connect(&socket).await.map(TokioIo::new) }
        }))
    }
}

async fn connect(socket: &Path) -> io::Result<UnixStream> {
    let (dir, name) = socket.parent().zip(socket.file_name()).ok_or(io::ErrorKind::NotFound)?;
    let dir = SocketDir::of(dir, name)?;
    UnixStream::connect(dir.path().join(name)).await
}
