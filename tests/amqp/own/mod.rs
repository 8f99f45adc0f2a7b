//! What is Leveret's own, and so always runs against the real binary: the process, its metrics and
//! limits, and promises that RabbitMQ does not make.

mod crowds;
mod dashboards;
mod delays;
mod differences;
mod limits;
mod metrics;
mod overload;
mod process;
