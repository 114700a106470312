//! The server's certificate, which is read again so that a renewed one needs no restart.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use frazil_security::Secret;
use frazil_security::tls::{Identity, PROVIDER};
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

const FRESH_FOR: Duration = Duration::from_secs(5);

pub struct Certificate(Arc<ServerConfig>);

#[derive(Debug)]
struct Renewed {
    files: Identity,
    last: Mutex<(Instant, Arc<CertifiedKey>)>,
}

impl Certificate {
    pub fn new(chain: Secret, key: Secret) -> Result<Self, String> {
        let files = Identity::new(chain, key)?;
        let last = Mutex::new((Instant::now(), files.read()?.into()));
        let builder = ServerConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| format!("cannot set up TLS: {error}"))?.with_no_client_auth();
        Ok(Self(builder.with_cert_resolver(Arc::new(Renewed { files, last })).into()))
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        self.0.clone().into()
    }
}

impl ResolvesServerCert for Renewed {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if last.0.elapsed() > FRESH_FOR {
            last.0 = Instant::now();
            match self.files.read() {
                Ok(renewed) => last.1 = renewed.into(),
                Err(why) => tracing::warn!("the certificate stays as it was: {why}"),
            }
        }
        Some(last.1.clone())
    }
}
