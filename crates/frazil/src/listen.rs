//! Opening the port of the registry, or of a job's metrics.

use std::net::SocketAddr;

use frazil_engine::{Error, ErrorKind};
use tokio::net::TcpListener;

/// Also gives the address that the system has chosen. In an error, `purpose` follows the address.
pub async fn listen(address: &str, purpose: &str) -> Result<(SocketAddr, TcpListener), Error> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map_err(|error| {
        let cause =
            if error.raw_os_error().is_some() { error.kind().to_string() } else { "there is no such host".to_owned() };
        ErrorKind::Failed.because(format_args!("cannot listen on {address}{purpose}: {cause}"))
    })
}
