//! Passwords that stay off the command line, where other users of the host could read them.

use std::io::{self, BufRead, IsTerminal, stdin};

use leveret::encoding;

use crate::failure::{Exit, Result};

/// `argument`, or else a line of standard input.
pub fn given_or_read(argument: Option<String>) -> Result<String> {
    if let Some(password) = argument {
        return Ok(password);
    }
    let line =
        if stdin().is_terminal() { rpassword::prompt_password("Password: ") } else { first_line() };
    match line {
        Ok(password) if !password.is_empty() => Ok(password),
        Ok(_) => Err(Exit::BadData.because("Password is not provided via argument or stdin")),
        Err(error) => Err(Exit::BadData.because(format_args!("cannot read the password: {error}"))),
    }
}

fn first_line() -> io::Result<String> {
    let mut line = Vec::new();
    stdin().lock().read_until(b'\n', &mut line)?;
    let line = encoding::unmarked(&line)?;
    line.lines().next().unwrap_or_else(|| Ok(String::new()))
}
