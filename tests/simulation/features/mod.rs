//! Queue and exchange features while messages are paged, time passes and the broker restarts.

mod consumers;
mod dead_letters;
mod delays;
mod floods;
mod model;
mod moves;
mod stage;
mod timeouts;
