//! Who the client is, and whom it trusts.
//!
//! No error made here quotes a plugin's name or parameters, not even a key or a path in them: once they are mistyped,
//! any part may be a secret.

mod authentication;
mod oauth2;
mod params;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use authentication::{Authentication, Plugin};
use frazil_security::tls::Trust;
use frazil_security::{Credentials, Secret};

use crate::raw::{self, ServiceUrl};
use crate::{Error, ErrorKind};

/// Authentication and TLS settings, for [`Client::connect_with`](crate::Client::connect_with).
///
/// The default has no credentials, trusts the system's certificate authorities and checks host names. TLS itself is
/// switched on by a `pulsar+ssl://` URL. `Debug` shows no secret.
///
/// ```no_run
/// use frazil_pulsar::{Authentication, Client, Security};
///
/// # async fn example() -> Result<(), frazil_pulsar::Error> {
/// let token = Authentication::from_plugin("AuthenticationToken", "file:///run/secrets/pulsar")?;
/// let security = Security::default().authentication(token).ca_file("ca.pem")?;
/// let client = Client::connect_with("pulsar+ssl://broker:6651", security).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
#[must_use]
pub struct Security {
    authentication: Option<Authentication>,
    trust: Trust,
}

impl Security {
    /// Presents these credentials.
    pub fn authentication(self, authentication: Authentication) -> Self {
        Self { authentication: Some(authentication), ..self }
    }

    /// Trusts the authorities in this PEM file in place of the system's. It is read now, and for each connection.
    pub fn ca_file(mut self, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let invalid = |why| ErrorKind::Invalid.because(format_args!("{}: {why}", path.display()));
        let file = Secret::in_file("the CA certificate", path.to_owned()).map_err(invalid)?;
        self.trust.authorities = Trust::of(file).map_err(invalid)?.authorities;
        Ok(self)
    }

    /// With `false`, a broker's certificate may be for any host. It must still be from a trusted authority, and valid.
    pub fn verify_host_name(mut self, verify: bool) -> Self {
        self.trust.accepts_any_host = !verify;
        self
    }

    /// Refuses settings that would have no effect on this URL, since whoever gave them believes that there is TLS.
    #[doc(hidden)]
    pub fn check_against(&self, url: &ServiceUrl) -> Result<(), Error> {
        let unused = match &self.trust {
            _ if url.is_tls() => return Ok(()),
            _ if self.has_client_certificate() => "a client certificate",
            Trust { authorities: Some(_), .. } => "a CA file",
            Trust { accepts_any_host: true, .. } => "switching the host-name check off",
            _ => return Ok(()),
        };
        Err(ErrorKind::Invalid.because(format_args!("{unused} needs a pulsar+ssl:// URL, and {url} is without TLS")))
    }

    pub(crate) fn has_client_certificate(&self) -> bool {
        self.authentication.as_ref().is_some_and(|authentication| authentication.identity().is_some())
    }

    /// What to present now. `stale` is what a broker has just refused, or has found expired.
    pub(crate) async fn credentials(&self, stale: Option<&Credentials>) -> Result<Credentials, raw::Error> {
        match &self.authentication {
            Some(authentication) => authentication.credentials(stale).await,
            None => Ok(Credentials::None),
        }
    }

    /// Renews credentials ahead of their expiry, for as long as it is polled.
    pub(crate) async fn keep_fresh(&self) -> std::convert::Infallible {
        if let Some(authentication) = &self.authentication {
            authentication.keep_fresh().await;
        }
        std::future::pending().await
    }

    /// From the files as they are now.
    pub(crate) fn tls_config(&self) -> Result<rustls::ClientConfig, raw::Error> {
        self.trust.config(self.authentication.as_ref().and_then(Authentication::identity)).map_err(being_replaced)
    }
}

/// Every file was sound when the settings were made, so one that is not is most likely being replaced just now.
fn being_replaced(why: String) -> raw::Error {
    raw::Error::Interrupted(why)
}
