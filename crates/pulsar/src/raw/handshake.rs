//! From an address to a socket on which the broker has accepted this client: TCP, TLS, and the credentials.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use frazil_security::Credentials;
use frazil_security::tls::{lasting_failure, tls_failure};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::Security;
use crate::raw::Error;
use crate::raw::wire::authenticating::{AuthData, AuthResponse, Connect, Features};
use crate::raw::wire::commands::Command;
use crate::raw::wire::{encode_frame, read_frame};

const CLIENT_VERSION: &str = concat!("frazil-", env!("CARGO_PKG_VERSION"));
const PROTOCOL_VERSION: i32 = 21;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const AUTHENTICATION_ERROR: i32 = 3;
/// What a broker takes that announces no limit.
const DEFAULT_MAX_MESSAGE_BYTES: usize = 5 << 20;

pub(crate) type Input = BufReader<Box<dyn AsyncRead + Send + Unpin>>;
pub(crate) type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub(crate) struct Handshake<'a> {
    /// `host:port`.
    pub address: &'a str,
    /// With this, `address` is a proxy that is asked to pass the connection on.
    pub proxy_to_broker: Option<&'a str>,
    pub is_tls: bool,
    pub security: &'a Security,
}

pub(crate) struct Accepted {
    pub input: Input,
    pub output: Output,
    pub max_message_bytes: usize,
    pub credentials: Credentials,
}

impl Handshake<'_> {
    pub async fn perform(&self) -> Result<Accepted, Error> {
        let mut credentials = self.security.credentials(None).await?;
        if let Some(accepted) = self.present(&credentials).await? {
            return Ok(accepted);
        }
        // A token that was kept may have ended early, as when the issuer changes its keys.
        let renewed = self.security.credentials(Some(&credentials)).await?;
        if renewed != credentials {
            credentials = renewed;
            if let Some(accepted) = self.present(&credentials).await? {
                return Ok(accepted);
            }
        }
        Err(Error::Rejected(format!("the broker at {} {}", self.address, credentials.rejection())))
    }

    /// None if the broker does not take these credentials.
    async fn present(&self, credentials: &Credentials) -> Result<Option<Accepted>, Error> {
        let tls = self.is_tls.then(|| self.security.tls_config()).transpose()?;
        let exchange = async {
            let (mut input, mut output) = self.dial(tls).await?;
            let answer = self.greet(&mut input, &mut output, credentials).await?;
            Ok((input, output, answer))
        };
        let (input, output, answer) = timeout(CONNECT_TIMEOUT, exchange)
            .await
            .map_err(|_| self.unreachable(format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs())))?
            .map_err(|error| self.explain(&error))?;
        match answer {
            Some(Command::Connected(connected)) => {
                let max_message_bytes =
                    connected.max_message_size.map_or(DEFAULT_MAX_MESSAGE_BYTES, |size| size.max(0) as usize);
                Ok(Some(Accepted { input, output, max_message_bytes, credentials: credentials.clone() }))
            }
            Some(Command::Failure(failure)) if failure.error == AUTHENTICATION_ERROR => Ok(None),
            Some(Command::Failure(failure)) => {
                Err(Error::from_server(failure.error, credentials.redact(&failure.message)))
            }
            _ => Err(self.unreachable("the answer is not a Pulsar broker's".to_owned())),
        }
    }

    async fn dial(&self, tls: Option<rustls::ClientConfig>) -> io::Result<(Input, Output)> {
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        let (input, output): (Box<dyn AsyncRead + Send + Unpin>, Output) = match tls {
            Some(config) => {
                let host = self.address.rsplit_once(':').map_or(self.address, |(host, _)| host);
                let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(io::Error::other)?;
                let stream = TlsConnector::from(Arc::new(config)).connect(name, socket).await?;
                let (input, output) = tokio::io::split(stream);
                (Box::new(input), Box::new(output))
            }
            None => {
                let (input, output) = socket.into_split();
                (Box::new(input), Box::new(output))
            }
        };
        Ok((BufReader::with_capacity(16 << 10, input), output))
    }

    async fn greet(
        &self,
        input: &mut Input,
        output: &mut Output,
        credentials: &Credentials,
    ) -> io::Result<Option<Command>> {
        let mut command = Command::Connect(Connect {
            client_version: CLIENT_VERSION.to_owned(),
            protocol_version: Some(PROTOCOL_VERSION),
            auth_method: credentials.method().map(str::to_owned),
            auth_data: credentials.data(),
            proxy_to_broker: self.proxy_to_broker.map(str::to_owned),
            features: Some(Features { auth_refresh: Some(true), broker_entry_metadata: Some(true) }),
        });
        loop {
            // If this fails, so does reading, and that may bring the TLS alert that says why.
            let _ = output.write_all(&encode_frame(command).head).await;
            let _ = output.flush().await;
            match read_frame(input, 64 << 10).await?.command {
                Some(Command::AuthChallenge(())) => command = answer_challenge(credentials),
                answer => return Ok(answer),
            }
        }
    }

    fn explain(&self, error: &io::Error) -> Error {
        use io::ErrorKind::{ConnectionReset, InvalidData, UnexpectedEof};
        if let Some(why) = lasting_failure(error, self.security.has_client_certificate()) {
            return Error::Rejected(format!("TLS with the broker at {} failed: {why}", self.address));
        }
        let hint = match (error.kind(), self.is_tls) {
            _ if matches!(tls_failure(error), Some(rustls::Error::AlertReceived(_))) => "",
            (ConnectionReset | InvalidData | UnexpectedEof, true) => "; a port without TLS needs pulsar://",
            (ConnectionReset | InvalidData | UnexpectedEof, false) => {
                "; a port with TLS needs pulsar+ssl://, and the HTTP port will not do"
            }
            _ => "",
        };
        self.unreachable(describe(error) + hint)
    }

    fn unreachable(&self, cause: String) -> Error {
        Error::Unreachable { address: self.address.to_owned(), cause }
    }
}

/// None of the supported methods has rounds, so every challenge asks for the credentials as they are now.
pub(crate) fn answer_challenge(credentials: &Credentials) -> Command {
    Command::AuthResponse(AuthResponse {
        client_version: Some(CLIENT_VERSION.to_owned()),
        response: Some(AuthData { method: credentials.method().map(str::to_owned), data: credentials.data() }),
        protocol_version: Some(PROTOCOL_VERSION),
    })
}

pub(crate) fn describe(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "the connection was closed".to_owned(),
        kind if error.raw_os_error().is_some() => kind.to_string(),
        _ => error.to_string(),
    }
}
