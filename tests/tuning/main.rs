//! Latency per queue and the advisor, through the real broker. Each test imposes the delays that
//! it looks for, and none depends on anything being fast.

mod advice;
mod latency;
#[allow(dead_code, reason = "tests/ctl uses the rest")]
#[path = "../ctl/operator.rs"]
mod operator;
mod situation;
#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;
