//! TLS: which servers are trusted, the client's own certificate, and what a failed handshake means.

use std::io;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct};
use rustls::{RootCertStore, SignatureScheme};

use crate::Secret;

const KEPT_FOR: Duration = Duration::from_secs(10);

/// Named here, because the process-wide default belongs to the program that uses this library.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without aws-lc")]
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(ring::default_provider()));

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

#[derive(Debug, Clone, Default)]
pub struct Trust {
    /// None for the system's.
    pub authorities: Option<Secret>,
    pub accepts_any_host: bool,
}

impl Trust {
    pub fn of(authorities: Secret) -> Result<Self, String> {
        read_roots(&authorities)?;
        Ok(Self { authorities: Some(authorities), accepts_any_host: false })
    }

    /// From the files as they are now.
    pub fn config(&self, identity: Option<&Identity>) -> Result<ClientConfig, String> {
        let roots = self.authorities.as_ref().map_or_else(|| Ok(SYSTEM_ROOTS.clone()), read_roots)?;
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| format!("cannot set up TLS: {error}"))?;
        let builder = if self.accepts_any_host {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyHost(roots)))
        } else {
            builder.with_root_certificates(roots)
        };
        Ok(match identity.map(Identity::read).transpose()? {
            Some(certified) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified))),
            None => builder.with_no_client_auth(),
        })
    }
}

fn read_certificates(file: &Secret) -> Result<Vec<CertificateDer<'static>>, String> {
    let certificates: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(file.read()?.as_bytes()).map(Result::ok).collect();
    certificates.filter(|all| !all.is_empty()).ok_or_else(|| format!("{} is not a certificate in PEM", file.what))
}

fn read_roots(file: &Secret) -> Result<Arc<RootCertStore>, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(read_certificates(file)?);
    if roots.is_empty() { Err(format!("{} is damaged", file.what)) } else { Ok(Arc::new(roots)) }
}

/// A certificate and its key.
#[derive(Debug, Clone)]
pub struct Identity {
    chain: Secret,
    key: Secret,
}

impl Identity {
    pub fn new(chain: Secret, key: Secret) -> Result<Self, String> {
        let identity = Self { chain, key };
        identity.read().map(|_| identity)
    }

    pub fn read(&self) -> Result<CertifiedKey, String> {
        let what = self.key.what;
        let chain = read_certificates(&self.chain)?;
        let key = PrivateKeyDer::from_pem_slice(self.key.read()?.as_bytes())
            .map_err(|_| format!("{what} is not a private key in PEM, without a passphrase"))?;
        let key = (PROVIDER.key_provider.load_private_key(key))
            .map_err(|_| format!("{what} is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519"))?;
        // Brokers take X.509 version 1, which OpenSSL often makes and which rustls's own check cannot parse.
        if let (Some(own), Some(public)) = (chain.first(), key.public_key())
            && !own.windows(public.len().max(1)).any(|bytes| bytes == &*public)
        {
            return Err(format!("{what} does not belong to its certificate"));
        }
        Ok(CertifiedKey::new(chain, key))
    }
}

/// A client that was made from certificates. It is soon made anew, since their files may have been replaced.
#[derive(Debug, Default)]
pub struct KeptClient<T>(Mutex<Option<(Instant, T)>>);

impl<T: Clone> KeptClient<T> {
    pub fn get_or_make<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = kept.as_ref().filter(|(made, _)| made.elapsed() < KEPT_FOR) {
            return Ok(client.clone());
        }
        let client = make()?;
        *kept = Some((Instant::now(), client.clone()));
        Ok(client)
    }

    pub fn forget(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Every check but that of the name.
#[derive(Debug)]
struct AnyHost(Arc<RootCertStore>);

impl ServerCertVerifier for AnyHost {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (parsed, algorithms) =
            (ParsedCertificate::try_from(certificate)?, PROVIDER.signature_verification_algorithms);
        verify_server_cert_signed_by_trust_anchor(&parsed, &self.0, intermediates, now, algorithms.all)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

/// The failure of TLS that is behind an error, if one is.
pub fn tls_failure<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a rustls::Error> {
    // The `source` of an I/O error skips the error that it wraps.
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => tls_failure(wrapper.get_ref()?),
        None => error.downcast_ref().or_else(|| tls_failure(error.source()?)),
    }
}

/// If TLS is behind the error and would fail in the same way again: why.
pub fn lasting_failure(error: &(dyn std::error::Error + 'static), has_client_certificate: bool) -> Option<String> {
    use AlertDescription::{
        AccessDenied, BadCertificate, CertificateExpired, CertificateRequired, CertificateRevoked, CertificateUnknown,
        DecryptError, HandshakeFailure, InternalError, ProtocolVersion, UnknownCA, UnsupportedCertificate,
    };

    Some(match tls_failure(error)? {
        rustls::Error::InvalidCertificate(flaw) => describe_flaw(flaw),
        rustls::Error::AlertReceived(CertificateRequired) => "it requires a client certificate".to_owned(),
        rustls::Error::AlertReceived(
            alert @ (AccessDenied
            | BadCertificate
            | CertificateExpired
            | CertificateRevoked
            | CertificateUnknown
            | DecryptError
            | UnknownCA
            | UnsupportedCertificate),
        ) => format!("it refused the client certificate ({alert:?})"),
        // A Pulsar broker's answer to a certificate from an authority that it does not know.
        rustls::Error::AlertReceived(InternalError) if has_client_certificate => {
            "it refused the client certificate".to_owned()
        }
        rustls::Error::AlertReceived(HandshakeFailure | ProtocolVersion) | rustls::Error::PeerIncompatible(_) => {
            "it wants another client certificate, or has no TLS version or cipher in common with this client".to_owned()
        }
        _ => return None,
    })
}

fn describe_flaw(flaw: &CertificateError) -> String {
    match flaw {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "its certificate is not from a trusted authority; give the right CA file".to_owned()
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            format!("its certificate is for another host name ({flaw})")
        }
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => "its certificate has expired".to_owned(),
        _ => format!("its certificate is not valid ({flaw})"),
    }
}
