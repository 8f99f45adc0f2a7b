//! `leveretctl`: the commands of `rabbitmqctl`, `rabbitmq-diagnostics` and `rabbitmq-plugins`, as a
//! client of the management API. One set of commands serves all the names it may be linked under.

mod api;
mod columns;
mod commands;
mod console;
mod failure;
mod node;
mod password;
mod socket;
mod table;
mod target;

use std::process::ExitCode;

use clap::Parser;

use self::{
    api::Api,
    commands::{Command, Ctl},
    console::Console,
    failure::{Exit, Result},
    target::Target,
};

/// Operates a Leveret broker with the commands of rabbitmqctl.
#[derive(Parser)]
#[command(name = "leveretctl", version, args_override_self = true)]
struct Options {
    #[command(subcommand)]
    command: Command,

    /// The virtual host
    #[arg(short = 'p', long, global = true, default_value = "/")]
    vhost: String,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    console: Console,
}

fn main() -> ExitCode {
    let options = match Options::try_parse() {
        Ok(options) => options,
        Err(error) => {
            // This fails only if nobody is reading.
            let _ = error.print();
            return if error.use_stderr() { Exit::Usage.into() } else { ExitCode::SUCCESS };
        }
    };
    let console = options.console;
    match run(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            console.complain(&failure);
            failure.exit.into()
        }
    }
}

fn run(Options { command, vhost, target, console }: Options) -> Result<()> {
    let ctl = Ctl { api: Api::new(target)?, console, vhost };
    let answer = command.run(&ctl)?;
    console.show(answer, || ctl.api.node_name())
}
