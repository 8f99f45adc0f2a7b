//! A peer's mistake as a value: a reply code and a reason.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u16)]
pub enum ReplyCode {
    NoRoute = 312,
    ConnectionForced = 320,
    AccessRefused = 403,
    NotFound = 404,
    ResourceLocked = 405,
    PreconditionFailed = 406,
    FrameError = 501,
    SyntaxError = 502,
    CommandInvalid = 503,
    ChannelError = 504,
    UnexpectedFrame = 505,
    NotAllowed = 530,
    NotImplemented = 540,
    InternalError = 541,
}

impl ReplyCode {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoRoute => "NO_ROUTE",
            Self::ConnectionForced => "CONNECTION_FORCED",
            Self::AccessRefused => "ACCESS_REFUSED",
            Self::NotFound => "NOT_FOUND",
            Self::ResourceLocked => "RESOURCE_LOCKED",
            Self::PreconditionFailed => "PRECONDITION_FAILED",
            Self::FrameError => "FRAME_ERROR",
            Self::SyntaxError => "SYNTAX_ERROR",
            Self::CommandInvalid => "COMMAND_INVALID",
            Self::ChannelError => "CHANNEL_ERROR",
            Self::UnexpectedFrame => "UNEXPECTED_FRAME",
            Self::NotAllowed => "NOT_ALLOWED",
            Self::NotImplemented => "NOT_IMPLEMENTED",
            Self::InternalError => "INTERNAL_ERROR",
        }
    }

    /// Whether the code ends only the channel it arose on.
    pub fn spares_connection(self) -> bool {
        (400..500).contains(&(self as u16))
    }

    #[cold]
    pub fn because(self, reason: impl fmt::Display) -> Error {
        Error(Box::new(Detail { code: self, reason: reason.to_string() }))
    }
}

/// Boxed, so that a `Result` on the hot path stays in registers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Detail>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Detail {
    code: ReplyCode,
    reason: String,
}

impl Error {
    pub fn code(&self) -> ReplyCode {
        self.0.code
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// The text of a close frame, cut to fit a short string.
    pub fn reply_text(&self) -> String {
        const ELLIPSIS: &str = "...";
        let mut text = self.to_string();
        if text.len() > usize::from(u8::MAX) {
            text.truncate(text.floor_char_boundary(usize::from(u8::MAX) - ELLIPSIS.len()));
            text.push_str(ELLIPSIS);
        }
        text
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} - {}", self.0.code.name(), self.0.reason)
    }
}

impl std::error::Error for Error {}
