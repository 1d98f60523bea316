//! Arguments, output and exit codes: 0 for success, 1 for a refusal or a failure, 2 for a mistake in the arguments.

mod api;
mod bodies;
mod catalog;
mod explain;
mod generate;
mod load;
mod monitor;
mod output;
mod request_flags;
pub(crate) mod saved_request;
mod send;
mod serve;
mod testing;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use output::{CommandResult, Failure, write_out};

/// A PeopleSoft Integration Broker: test harness, durable hub and load tester
#[derive(Parser)]
#[command(
    name = "psigw",
    version,
    arg_required_else_help = true,
    max_term_width = 110
)]
#[command(
    after_help = "Example:\n  psigw serve\n  psigw send 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Check(catalog::Check),
    Explain(explain::Explain),
    Send(send::Send),
    Encode(bodies::Encode),
    Decode(bodies::Decode),
    Generate(generate::Generate),
    Import(catalog::Import),
    Verify(testing::Verify),
    Fault(testing::Fault),
    Reset(testing::Reset),
    Publish(testing::Publish),
    Load(Box<load::Load>),
    Monitor(monitor::Monitor),
    CopyStore(serve::CopyStore),
    /// Print shell completions
    #[command(
        after_help = "Example:\n  psigw completions bash > ~/.local/share/bash-completion/completions/psigw"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// The `psigw` binary's `main`.
pub fn command_line() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(failure) => {
            let (problem, code) = match failure {
                Failure::Usage(problem) => (problem, 2),
                Failure::Other(problem) => (problem, 1),
            };
            problem
                .lines()
                .for_each(|line| eprintln!("error: {}", crate::model::printable(line)));
            ExitCode::from(code)
        }
    }
}

fn run(command: Command) -> CommandResult {
    match command {
        Command::Serve(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Send(command) => on_one_thread(command.run()),
        Command::Encode(command) => command.run(),
        Command::Decode(command) => command.run(),
        Command::Generate(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Verify(command) => on_one_thread(command.run()),
        Command::Fault(command) => on_one_thread(command.run()),
        Command::Reset(command) => on_one_thread(command.run()),
        Command::Publish(command) => on_one_thread(command.run()),
        Command::Monitor(command) => on_one_thread(command.run()),
        Command::Load(command) => command.run(),
        Command::CopyStore(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "psigw", &mut script);
            write_out(script)
        }
    }
}

fn on_one_thread(command: impl Future<Output = CommandResult>) -> CommandResult {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| error.to_string())?
        .block_on(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        fn examine(command: &clap::Command) {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            assert!(
                help.starts_with("Example"),
                "{} has no example",
                command.get_name()
            );
            for example in help
                .lines()
                .filter_map(|line| line.find("psigw ").map(|start| &line[start..]))
            {
                let example = example.split(['>', '|']).next().unwrap();
                // Quoted text counts as one word.
                let words = example.split('"').enumerate().flat_map(|(index, part)| {
                    if index % 2 == 1 {
                        vec![part]
                    } else {
                        part.split_whitespace().collect()
                    }
                });
                assert!(Arguments::try_parse_from(words).is_ok(), "{example}");
            }
            command.get_subcommands().for_each(examine);
        }
        Arguments::command().debug_assert();
        examine(&Arguments::command());
    }
}
