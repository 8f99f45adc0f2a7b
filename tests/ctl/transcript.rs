//! Tests written as what a terminal shows.

use crate::support::Broker;

impl Broker {
    /// Runs each line that starts with `$`, split at spaces, and expects the lines below it. They
    /// end with `exit CODE: TEXT` if it must fail and complain of the text. `→` is a tab.
    #[track_caller]
    pub fn replay(&self, transcript: &str) {
        let transcript: Vec<_> =
            transcript.lines().map(|it| it.trim().replace('→', "\t")).collect();
        for step in transcript.chunk_by(|_, next| !next.starts_with('$')) {
            let Some(command) = step[0].strip_prefix("$ ") else { continue };
            let outcome = self.try_ctl(&command.split(' ').collect::<Vec<_>>());
            let mut expected: Vec<_> = step[1..].iter().filter(|it| !it.is_empty()).collect();
            let failure = expected.pop_if(|it| it.starts_with("exit "));
            let (code, complaint) =
                failure.map_or(("0", ""), |it| it[5..].split_once(": ").unwrap());
            assert!(
                outcome.stdout.lines().eq(expected.iter().copied())
                    && outcome.code.to_string() == code
                    && outcome.stderr.contains(complaint),
                "{}\n{outcome:#?}",
                step.join("\n")
            );
        }
    }
}
