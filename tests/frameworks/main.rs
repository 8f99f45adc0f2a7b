//! Real Celery and Dramatiq workers, and the queue features through Bunny and rabbitmq-c.
//!
//! Each has one program that plays a role named on its command line and prints what it sees. A
//! worker prints `ready` once it has started. Each Celery version needs its own environment.
//!
//! ```sh
//! export PYTHON=venv/bin/python  # with Dramatiq and pika
//! export CELERY_5_5_PYTHON=celery-5.5/bin/python CELERY_5_7_PYTHON=celery-5.7/bin/python
//! cargo test --test frameworks -- --ignored
//! ```
//!
//! With `LEVERET_TEST_URI`, add `--skip own::`. Celery's `celery_delayed_*` queues and exchanges
//! have fixed names, so they stay behind on that broker.

#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;

/// Declares a module with one test for each scenario, which `$play` runs on every [`Stage`].
macro_rules! scenarios {
    ($module:ident, $needs:literal, $play:expr, [$($scenario:ident),+ $(,)?]) => {
        mod $module {
            use super::*;
            $(
                #[test]
                #[ignore = $needs]
                fn $scenario() {
                    Stage::each(|stage| super::$scenario(&$play(stage)));
                }
            )+
        }
    };
}

mod app;
mod celery;
mod clients;
mod dramatiq;
mod stage;
