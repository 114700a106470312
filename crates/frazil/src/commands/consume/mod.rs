//! `frazil consume`.

mod kafka;
mod printer;
mod pulsar;

use std::io;

use frazil_engine::{Error, ErrorKind};
use tokio::signal::unix::{SignalKind, signal};

use self::printer::Printer;
use super::summary::warn_of_unknown_fields;
use crate::arguments::Consume;
use crate::show::counted;

/// The outer error is one of printing.
type Printed = io::Result<Result<(), Error>>;

pub async fn consume(options: &Consume) -> Result<(), Error> {
    let (types, registry) = (options.types.load()?, options.registry.load()?);
    let mut printer = Printer::new(options, types.value.is_some());
    let outcome = match frazil_kafka::is_url(&options.url) {
        true => kafka::print(options, types, registry, &mut printer).await?,
        false => pulsar::print(options, types, registry, &mut printer).await?,
    };
    warn_of_unknown_fields(printer.unknown_fields);
    match outcome.and_then(|outcome| printer.flush().map(|()| outcome)) {
        // A reader that has seen enough, such as `head`, is no error.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(ErrorKind::Failed.because(format_args!("cannot print the messages: {error}"))),
        Ok(Ok(())) if printer.failures > 0 => Err(ErrorKind::Failed.because(format_args!(
            "{} could not be decoded; --type bytes prints every payload as it is",
            counted(printer.failures, "message")
        ))),
        Ok(outcome) => outcome,
    }
}

async fn interrupted() {
    match (signal(SignalKind::interrupt()), signal(SignalKind::terminate())) {
        (Ok(mut interrupt), Ok(mut terminate)) => tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        },
        _ => std::future::pending().await,
    }
}
