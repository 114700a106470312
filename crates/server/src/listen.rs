//! Connections: accepting them, bounding what each can hold, and ending them gracefully.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use frazil_registry::Registry;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use crate::app::{App, Shared};
use crate::routes::routes;
use crate::{Certificate, Options, guard};

/// Also how long an idle connection is kept, which should be longer than a load balancer keeps it.
const HEADER_PATIENCE: Duration = Duration::from_secs(65);
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(20);
const MAX_HEADER_BYTES: usize = 64 << 10;

/// Until `stop`, and then until the requests that have begun are answered.
pub async fn serve(listener: TcpListener, registry: Arc<Registry>, options: Options, stop: impl Future<Output = ()>) {
    let tls = options.certificate.as_ref().map(Certificate::acceptor);
    let app = Arc::new(App { registry: registry.clone(), options, metrics: Default::default() });
    let (routes, connections, mut stop) = (routes(app.clone()), GracefulShutdown::new(), pin!(stop));
    let background = tokio::spawn(registry.clone().keep_up());
    loop {
        let stream = tokio::select! { stream = accept(&listener) => stream, () = &mut stop => break };
        let (app, routes, tls, watcher) = (app.clone(), routes.clone(), tls.clone(), connections.watcher());
        tokio::spawn(async move {
            let Some(tls) = tls else { return converse(stream, app, routes, watcher).await };
            if let Ok(Ok(stream)) = timeout(HANDSHAKE_PATIENCE, tls.accept(stream)).await {
                converse(stream, app, routes, watcher).await;
            }
        });
    }
    drop(listener);
    let _ = timeout(SHUTDOWN_PATIENCE, connections.shutdown()).await;
    background.abort();
    let _ = timeout(Duration::from_secs(5), registry.close()).await;
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    app: Shared,
    routes: Router,
    watcher: Watcher,
) {
    let service = service_fn(move |request: hyper::Request<_>| {
        let answer = guard::answer(app.clone(), routes.clone(), request.map(Body::new));
        async move { Ok::<_, Infallible>(answer.await) }
    });
    // A client that breaks off is its own affair.
    let _ = watcher.watch(bounded_http().serve_connection(TokioIo::new(stream), service)).await;
}

/// For ever, and with the same bounds on a connection. The routes must not read a request's body.
pub async fn serve_routes(listener: TcpListener, routes: Router) {
    loop {
        let (stream, routes) = (accept(&listener).await, routes.clone());
        let service = service_fn(move |request| routes.clone().oneshot(request));
        tokio::spawn(bounded_http().serve_connection(TokioIo::new(stream), service));
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                return stream;
            }
            // Most likely out of file descriptors, until some connections end.
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

fn bounded_http() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE).max_buf_size(MAX_HEADER_BYTES);
    builder
}
