//! How the HTTP API and the web UI are served, on whichever listener.

use std::time::Duration;

use anyhow::{Result, ensure};
use http::HeaderMap;

pub struct Site {
    /// Added to every answer.
    pub headers: HeaderMap,
    /// Empty, or with a slash at the start and none at the end.
    pub path_prefix: String,
    pub session_lifetime: Duration,
}

impl Default for Site {
    fn default() -> Self {
        let session_lifetime = Duration::from_hours(8);
        Self { headers: HeaderMap::new(), path_prefix: String::new(), session_lifetime }
    }
}

impl Site {
    pub(super) fn set_path_prefix(&mut self, path: &str) -> Result<()> {
        self.path_prefix.clear();
        for segment in path.split('/').filter(|it| !it.is_empty()) {
            let is_plain =
                segment.chars().all(|it| it.is_ascii_alphanumeric() || "-._~".contains(it));
            ensure!(
                is_plain && !matches!(segment, "." | ".."),
                "expected a path of letters, digits and -._~, such as /broker"
            );
            self.path_prefix.extend(["/", segment]);
        }
        Ok(())
    }
}
