//! Black-box tests of what the real broker keeps on disk: across restarts, under backlogs, when
//! resources run low and when files are damaged.

mod alarms;
mod backlogs;
mod damage;
mod definitions;
mod features;
mod fixture;
mod folder;
mod formats;
mod messages;
mod metrics;
#[allow(dead_code, reason = "tests/ctl uses the rest")]
#[path = "../ctl/operator.rs"]
mod operator;
mod policies;
#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;
