//! The command line. Results go to standard output; progress and logs go to standard error.

#[cfg(target_os = "linux")]
mod allocator;
mod arguments;
mod commands;
mod listen;
mod metrics;
mod rows;
mod show;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use frazil_engine::job::all_cores;
use frazil_engine::{Error, ErrorKind};

use crate::arguments::{Arguments, Command, DltCommand, SchemaCommand, TableCommand};
use crate::terminal::Terminal;

/// Schemas and values are walked by recursion, to the limit on nesting.
const STACK_BYTES: usize = 16 << 20;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let terminal = Terminal::new(arguments.log_format);
    let Err(error) = execute(arguments.command, &terminal) else { return ExitCode::SUCCESS };
    tracing::error!("{error}");
    ExitCode::from(match error.kind {
        ErrorKind::Usage => 2,
        ErrorKind::Stopped => 3,
        ErrorKind::Failed | ErrorKind::Unavailable | ErrorKind::Full => 1,
    })
}

fn execute(command: Command, terminal: &Terminal) -> Result<(), Error> {
    match command {
        Command::Run { job, gaps, json } => {
            let mut job = job.load()?;
            job.feeds.iter_mut().for_each(|feed| feed.source.accepted_gaps.extend(gaps.accept_gap.iter().cloned()));
            block_on(job.parallelism(), commands::run(&job, json, terminal))
        }
        Command::Sync(sync) => {
            let job = sync.job()?;
            block_on(job.parallelism(), commands::run(&job, sync.json, terminal))
        }
        Command::Check { job, schema } => block_on(1, commands::check(&job.load()?, schema.as_deref())),
        Command::Produce(produce) => block_on(0, commands::produce(&produce)),
        Command::Consume(consume) => block_on(0, commands::consume(&consume)),
        Command::Schema(SchemaCommand::Check(check)) => commands::check_schema(&check),
        Command::Serve(serve) => block_on(all_cores() - 1, commands::serve(&serve)),
        Command::Account(command) => block_on(0, commands::manage_accounts(&command)),
        Command::Schema(SchemaCommand::Registry(command)) => block_on(0, commands::use_registry(&command)),
        Command::Schema(SchemaCommand::Infer(infer)) => block_on(1, commands::infer_schema(&infer.job()?, infer.json)),
        Command::Table(TableCommand::Show { place, json }) => block_on(1, commands::show_table(&place, json)),
        Command::Table(TableCommand::Head { place, rows, json }) => block_on(1, commands::head(&place, rows, json)),
        Command::Dlt(DltCommand::Replay { job, json }) => {
            let job = job.load()?.into_replay()?;
            block_on(job.parallelism(), commands::run(&job, json, terminal))
        }
        Command::Table(TableCommand::Maintain(maintain)) => block_on(1, commands::maintain(&maintain)),
        Command::Dlt(DltCommand::List { place, json }) => block_on(1, commands::list_dead_letters(&place, json)),
        Command::Completions { shell } => commands::completions(shell),
        Command::Manual { to } => commands::manual(to.as_deref()),
    }
}

/// With one thread more than there are workers, the sockets are served even while every worker is busy.
fn block_on(workers: usize, command: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(workers + 1).thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = runtime.map_err(|error| ErrorKind::Failed.because(format_args!("cannot start threads: {error}")))?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}
