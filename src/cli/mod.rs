//! The command line: arguments, output and exit status.
//!
//! The status is 0 for success, 1 for a refusal or a failure, and 2 for a mistake in the arguments.

mod admin_client;
mod bodies;
mod catalog;
mod compare;
mod copy_store;
mod explain;
mod generate;
mod harness;
mod input;
mod load;
mod monitor;
mod output;
mod peer;
mod probe;
mod publish;
mod request_flags;
pub(crate) mod saved_request;
mod send;
mod serve;
mod signals;
#[cfg(test)]
mod tests;
mod transform;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use output::{CommandResult, Failure, write_out};

use crate::model::printable;

/// A PeopleSoft Integration Broker: test harness, durable hub and load tester
#[derive(Parser)]
#[command(
    name = "psigw",
    version,
    arg_required_else_help = true,
    max_term_width = 110
)]
#[command(after_help = "Example:\n  \
        psigw serve\n  \
        psigw send 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Check(catalog::Check),
    Explain(explain::Explain),
    Transform(transform::Transform),
    Send(send::Send),
    Encode(bodies::Encode),
    Decode(bodies::Decode),
    Generate(generate::Generate),
    Import(catalog::Import),
    Probe(probe::Probe),
    Compare(compare::Compare),
    Verify(harness::Verify),
    Fault(harness::Fault),
    Reset(harness::Reset),
    Publish(publish::Publish),
    Load(Box<load::Load>),
    Monitor(monitor::Monitor),
    CopyStore(copy_store::CopyStore),
    /// Print shell completions
    #[command(after_help = "Example:\n  \
        psigw completions bash > ~/.local/share/bash-completion/completions/psigw")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// The `psigw` binary's `main`.
pub fn command_line() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(Failure::Other(problem)) => report(&problem, ExitCode::FAILURE),
        Err(Failure::Usage(problem)) => report(&problem, ExitCode::from(2)),
    }
}

fn report(problem: &str, status: ExitCode) -> ExitCode {
    for line in problem.lines() {
        eprintln!("error: {}", printable(line));
    }
    status
}

fn run(command: Command) -> CommandResult {
    match command {
        Command::Serve(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Transform(command) => on_one_thread(command.run()),
        Command::Send(command) => on_one_thread(command.run()),
        Command::Encode(command) => command.run(),
        Command::Decode(command) => command.run(),
        Command::Generate(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Probe(command) => on_one_thread(command.run()),
        Command::Compare(command) => on_one_thread(command.run()),
        Command::Verify(command) => on_one_thread(command.run()),
        Command::Fault(command) => on_one_thread(command.run()),
        Command::Reset(command) => on_one_thread(command.run()),
        Command::Publish(command) => command.run(),
        Command::Monitor(command) => on_one_thread(command.run()),
        Command::Load(command) => command.run(),
        Command::CopyStore(command) => command.run(),
        Command::Completions { shell } => write_completions(shell),
    }
}

fn write_completions(shell: clap_complete::Shell) -> CommandResult {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "psigw", &mut script);
    write_out(script)
}

fn on_one_thread<T>(command: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| error.to_string())?
        .block_on(command)
}
