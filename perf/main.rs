//! `leveret-perf`: a load generator for any AMQP 0-9-1 broker.

mod client;
mod compare;
mod gauge;
mod load;
mod options;
mod pipe;
mod relay;
mod report;
mod study;
mod table;
mod traffic;
mod transport;
mod workload;

use std::{
    env,
    process::{self, ExitCode},
};

use clap::{ArgAction, Parser, Subcommand};

/// A load generator for any AMQP 0-9-1 broker, with RabbitMQ PerfTest's flags.
#[derive(Parser)]
#[command(name = "leveret-perf", version, args_conflicts_with_subcommands = true)]
#[command(disable_help_flag = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    options: options::Options,
    /// Print help
    #[arg(short = '?', long, action = ArgAction::Help, global = true)]
    help: (),
}

#[derive(Subcommand)]
enum Command {
    /// Sends the same messages through each type of exchange, at several binding counts
    Exchanges(study::exchanges::Options),
    /// Varies one or two settings, prints throughput against latency, and marks the knee
    Sweep(study::sweep::Options),
    /// Runs the standard scenarios against several brokers in turn, and prints their ratios
    Compare(compare::Options),
    /// Times each queue feature on several brokers in turn, with few and with many messages waiting
    Features(compare::features::Options),
    /// Times awkward loads and chores on several brokers in turn, at a usual size and at ten times that
    Corners(compare::corners::Options),
    /// Copies each connection's bytes, unread, to the next connection: the floor for any broker
    Relay {
        /// The port to listen on, on loopback
        port: u16,
    },
}

/// `clap` quotes an argument that is out of place, which may be a URI with a password.
fn parse_arguments() -> Cli {
    Cli::try_parse_from(env::args_os().map(options::lengthen_flag)).unwrap_or_else(|error| {
        if error.use_stderr() && error.to_string().contains('@') {
            eprintln!("leveret-perf: an argument with an @ is out of place; see --help");
            process::exit(error.exit_code());
        }
        error.exit()
    })
}

fn main() -> ExitCode {
    let cli = parse_arguments();
    leveret::server::raise_file_limit();
    let result = match cli.command {
        None => report::run(&cli.options),
        Some(Command::Exchanges(options)) => study::exchanges::run(&options),
        Some(Command::Sweep(options)) => study::sweep::run(&options),
        Some(Command::Compare(options)) => compare::run(&options),
        Some(Command::Features(options)) => compare::features::run(&options),
        Some(Command::Corners(options)) => compare::corners::run(&options),
        Some(Command::Relay { port }) => relay::run(port),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("leveret-perf: {error:#}");
            ExitCode::FAILURE
        }
    }
}
