//! One socket to one broker: requests and their answers, keep-alive, renewed credentials, and what comes for consumers
//! and producers.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use frazil_security::Credentials;
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use crate::Security;
use crate::link::lock;
use crate::raw::flow::Window;
use crate::raw::handshake::{Accepted, Handshake, Input, Output, answer_challenge, describe};
use crate::raw::wire::commands::Command;
use crate::raw::wire::{Frame, OutgoingFrame, encode_frame, read_frame};
use crate::raw::{Entry, EntryId, Error, Reply};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A quiet broker is pinged this often, and given up on after [`SILENT_ROUNDS`].
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const SILENT_ROUNDS: u32 = 3;
/// Room for entries that were stored while the broker's own limit was higher than it is now.
const MIN_FRAME_LIMIT: usize = 128 << 20;

pub(crate) type Outbox = mpsc::UnboundedSender<OutgoingFrame>;

#[derive(Debug)]
pub(crate) struct Connection {
    pub outbox: Outbox,
    pub max_message_bytes: usize,
    shared: Arc<Shared>,
    next_id: AtomicU64,
    task: AbortHandle,
}

#[derive(Debug, Default)]
struct Shared {
    routes: Mutex<Routes>,
    heard: AtomicBool,
    challenged: Notify,
    /// The latest credentials and those before them, either of which a message of the broker's may quote.
    presented: Mutex<[Credentials; 2]>,
}

/// Closes the connection if its task is dropped, as when the runtime that opened it shuts down.
struct Driver(Arc<Shared>);

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.close(Error::Interrupted("the connection was closed".to_owned()));
    }
}

#[derive(Debug, Default)]
struct Routes {
    closed: Option<Error>,
    requests: HashMap<u64, oneshot::Sender<Result<Command, Error>>>,
    consumers: HashMap<u64, Inbox>,
    producers: HashMap<u64, mpsc::UnboundedSender<Reply>>,
}

#[derive(Debug)]
pub(crate) struct Inbox {
    pub entries: mpsc::UnboundedSender<Result<Entry, Error>>,
    pub window: Arc<Window>,
    pub is_active: watch::Sender<Option<bool>>,
}

impl Connection {
    pub async fn open(handshake: Handshake<'_>) -> Result<Self, Error> {
        let Accepted { input, output, max_message_bytes, credentials } = handshake.perform().await?;
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared { presented: Mutex::new([credentials, Credentials::None]), ..Shared::default() });
        let (driver, replies) = (Driver(shared.clone()), outbox.clone());
        let (address, security) = (handshake.address.to_owned(), handshake.security.clone());
        let task = tokio::spawn(async move {
            let Driver(driver) = &driver;
            let lost = |error| Error::Interrupted(format!("lost the broker at {address}: {}", describe(&error)));
            let max_frame = max_message_bytes.max(MIN_FRAME_LIMIT) + (1 << 20);
            driver.close(tokio::select! {
                Err(error) = driver.receive(input, &replies, max_frame) => lost(error),
                Err(error) = transmit(output, outgoing) => lost(error),
                error = driver.keep_alive(&replies) => lost(error),
                error = driver.answer_challenges(&security, &replies) => error,
                never = security.keep_fresh() => match never {},
            });
        });
        Ok(Self { outbox, max_message_bytes, shared, next_id: AtomicU64::new(0), task: task.abort_handle() })
    }

    pub fn is_open(&self) -> bool {
        self.shared.routes().closed.is_none()
    }

    /// For a request, a consumer or a producer.
    pub fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// A command sent on a closed connection is lost, as it would be on one that is about to close.
    pub fn send(&self, command: Command) {
        let _ = self.outbox.send(encode_frame(command));
    }

    pub async fn request(&self, command: impl FnOnce(u64) -> Command) -> Result<Command, Error> {
        let (id, (sender, answer)) = (self.new_id(), oneshot::channel());
        self.shared.open_routes()?.requests.insert(id, sender);
        let command = command(id);
        let kind = command.kind();
        self.send(command);
        match timeout(REQUEST_TIMEOUT, answer).await {
            Ok(Ok(answer)) => answer,
            _ => {
                self.shared.routes().requests.remove(&id);
                let seconds = REQUEST_TIMEOUT.as_secs();
                Err(Error::Interrupted(format!("the broker did not answer in {seconds} seconds (to command {kind})")))
            }
        }
    }

    pub fn add_consumer(&self, id: u64, inbox: Inbox) -> Result<(), Error> {
        self.shared.open_routes()?.consumers.insert(id, inbox);
        Ok(())
    }

    pub fn remove_consumer(&self, id: u64) {
        self.shared.routes().consumers.remove(&id);
    }

    pub fn add_producer(&self, id: u64, replies: mpsc::UnboundedSender<Reply>) -> Result<(), Error> {
        self.shared.open_routes()?.producers.insert(id, replies);
        Ok(())
    }

    pub fn remove_producer(&self, id: u64) {
        self.shared.routes().producers.remove(&id);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) fn unexpected_answer() -> Error {
    Error::Interrupted("the broker answered a request with the wrong command".to_owned())
}

impl Shared {
    fn routes(&self) -> MutexGuard<'_, Routes> {
        self.routes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open_routes(&self) -> Result<MutexGuard<'_, Routes>, Error> {
        let routes = self.routes();
        routes.closed.clone().map_or(Ok(routes), Err)
    }

    /// Never waits for a consumer: answers and pings share this socket, and would be stuck behind its entries.
    async fn receive(&self, mut input: Input, replies: &Outbox, max_frame: usize) -> io::Result<()> {
        loop {
            let Frame { command, rest } = read_frame(&mut input, max_frame).await?;
            self.heard.store(true, Ordering::Relaxed);
            match command {
                Some(Command::Delivery(delivery)) => {
                    let mut entry = Entry::parse(delivery.id.into(), rest);
                    entry.unacknowledged = delivery.unacknowledged;
                    self.deliver(delivery.consumer_id, entry);
                }
                Some(Command::Receipt(receipt)) => {
                    let id = receipt.id.map_or(EntryId::EARLIEST, EntryId::from);
                    self.reply(receipt.producer_id, Reply::Stored { sequence: receipt.sequence, id });
                }
                Some(Command::SendFailure(failure)) => {
                    let error = self.refusal(failure.error, &failure.message);
                    self.reply(failure.producer_id, Reply::Refused { sequence: failure.sequence, error });
                }
                Some(Command::CloseProducer(close)) => {
                    self.reply(
                        close.producer_id,
                        Reply::Lost(Error::Interrupted("the broker closed the topic".to_owned())),
                    );
                }
                Some(Command::AuthChallenge(())) => self.challenged.notify_one(),
                Some(Command::Ping(())) => drop(replies.send(encode_frame(Command::Pong(())))),
                Some(Command::CloseConsumer(close)) => {
                    self.fail_consumer(close.consumer_id, Error::Interrupted("the broker closed the topic".to_owned()));
                }
                Some(Command::ActiveChange(change)) => {
                    if let Some(inbox) = self.routes().consumers.get(&change.consumer_id) {
                        inbox.is_active.send_replace(Some(change.is_active));
                    }
                }
                Some(command) => self.answer(command),
                None => {}
            }
        }
    }

    fn deliver(&self, consumer_id: u64, mut entry: Entry) {
        let routes = self.routes();
        let Some(inbox) = routes.consumers.get(&consumer_id) else { return };
        if inbox.window.admit(&mut entry) {
            let _ = inbox.entries.send(Ok(entry));
        } else {
            drop(routes);
            self.fail_consumer(consumer_id, Error::Overflowed);
        }
    }

    fn reply(&self, producer_id: u64, reply: Reply) {
        if let Some(replies) = self.routes().producers.get(&producer_id) {
            let _ = replies.send(reply);
        }
    }

    /// Nothing is delivered after the error, so a consumer never sees a log with a hole in it.
    fn fail_consumer(&self, consumer_id: u64, error: Error) {
        if let Some(inbox) = self.routes().consumers.remove(&consumer_id) {
            let _ = inbox.entries.send(Err(error));
        }
    }

    fn answer(&self, command: Command) {
        let Some((request_id, failure)) = command.answer() else { return };
        let failure = failure.map(|(code, message)| self.refusal(code, message));
        if let Some(request) = self.routes().requests.remove(&request_id) {
            let _ = request.send(failure.map_or(Ok(command), Err));
        }
    }

    fn refusal(&self, code: i32, message: &str) -> Error {
        let [latest, earlier] = &*lock(&self.presented);
        Error::from_server(code, earlier.redact(&latest.redact(message)))
    }

    /// Apart from `receive`, which must not wait for an issuer. Returns if there are no credentials to be had. A broker
    /// that does not like the answer hangs up, and the next handshake tells why.
    async fn answer_challenges(&self, security: &Security, outbox: &Outbox) -> Error {
        loop {
            self.challenged.notified().await;
            let expired = lock(&self.presented)[0].clone();
            let renewed = match security.credentials(Some(&expired)).await {
                Ok(renewed) => renewed,
                Err(error) => return error,
            };
            let answer = encode_frame(answer_challenge(&renewed));
            *lock(&self.presented) = [renewed, expired];
            let _ = outbox.send(answer);
        }
    }

    async fn keep_alive(&self, outbox: &Outbox) -> io::Error {
        let mut silent_rounds = 0;
        while silent_rounds < SILENT_ROUNDS {
            sleep(KEEP_ALIVE).await;
            silent_rounds = if self.heard.swap(false, Ordering::Relaxed) { 0 } else { silent_rounds + 1 };
            if silent_rounds > 0 {
                let _ = outbox.send(encode_frame(Command::Ping(())));
            }
        }
        io::Error::other("it does not answer pings")
    }

    fn close(&self, error: Error) {
        let mut routes = self.routes();
        for (_, request) in routes.requests.drain() {
            let _ = request.send(Err(error.clone()));
        }
        for (_, inbox) in routes.consumers.drain() {
            let _ = inbox.entries.send(Err(error.clone()));
        }
        for (_, replies) in routes.producers.drain() {
            let _ = replies.send(Reply::Lost(error.clone()));
        }
        routes.closed.get_or_insert(error);
    }
}

async fn transmit(output: Output, mut outgoing: mpsc::UnboundedReceiver<OutgoingFrame>) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    while let Some(frame) = outgoing.recv().await {
        output.write_all(&frame.head).await?;
        output.write_all(&frame.entry).await?;
        if outgoing.is_empty() {
            output.flush().await?;
        }
    }
    Ok(())
}
