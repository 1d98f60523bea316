use clap::{CommandFactory, Parser};

use super::Arguments;
use crate::config::tests::blocks_of_the_manual;

#[test]
fn the_flags_are_consistent() {
    Arguments::command().debug_assert();
}

#[test]
fn every_command_has_examples_that_parse() {
    assert_examples_parse(&Arguments::command());
}

#[test]
fn the_manuals_commands_parse() {
    let mut count = 0;
    for (page, script) in blocks_of_the_manual(&["sh", "bash"]) {
        count += assert_commands_parse(&page, &script);
    }

    for (page, session) in blocks_of_the_manual(&["console"]) {
        for typed in session.lines().filter(|line| line.starts_with("$ ")) {
            count += assert_commands_parse(&page, typed);
        }
    }

    assert!(count > 50, "only {count} commands were found");
}

fn assert_examples_parse(command: &clap::Command) {
    let help = command.get_after_help().map(ToString::to_string);
    let help = help.unwrap_or_default();
    let name = command.get_name();
    assert!(help.starts_with("Example"), "{name} has no example");
    assert_ne!(assert_commands_parse(name, &help), 0, "{name}");

    for subcommand in command.get_subcommands() {
        assert_examples_parse(subcommand);
    }
}

/// Returns how many times the script runs psigw.
fn assert_commands_parse(origin: &str, script: &str) -> usize {
    let script = script.replace("\\\n", "");
    let lines = script.lines().filter(|line| line.contains("psigw "));

    let mut count = 0;
    for line in lines.filter(|line| !line.starts_with("npx ")) {
        let words = shlex::split(line).unwrap_or_else(|| panic!("{origin}: {line}"));
        for command in words.split(|word| ["|", "||", "<", ">", ">>", "&"].contains(&word.as_str()))
        {
            let Some(start) = command.iter().position(|word| word == "psigw") else {
                continue;
            };
            if let Err(error) = Arguments::try_parse_from(&command[start..]) {
                panic!("{origin}: {line}\n{error}");
            }
            count += 1;
        }
    }
    count
}
