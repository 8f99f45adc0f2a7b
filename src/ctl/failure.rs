//! Why a command failed, with the exit code that scripts know from `rabbitmqctl`.

use std::{fmt::Display, process::ExitCode};

pub type Result<T> = std::result::Result<T, Failure>;

/// The codes of `sysexits.h`. `rabbitmqctl` picks among them command by command, and so do we.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Usage = 64,
    BadData = 65,
    NoUser = 67,
    Unavailable = 69,
    Software = 70,
    Io = 74,
    Timeout = 75,
    NoPermission = 77,
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Exit {
    pub fn because(self, message: impl Display) -> Failure {
        Failure { exit: self, message: message.to_string() }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
