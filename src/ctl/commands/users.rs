//! Users, their tags and their passwords.

use clap::Subcommand;
use leveret::topology::records::PasswordHash;
use serde_json::{Value, json};

use super::{Ctl, text};
use crate::{
    columns::{Columns, Style},
    console::Answer,
    failure::{Exit, Result},
    password::given_or_read,
};

const USERS: Columns = Columns {
    default: "user tags",
    others: "",
    special: &[("user", "name", Style::Plain), ("tags", "tags", Style::Tags)],
};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Lists users and their tags
    ListUsers,
    /// Adds a user. A password that is left out is read from standard input
    AddUser {
        user: String,
        password: Option<String>,
        /// The password is the output of hash_password
        #[arg(long = "pre-hashed-password")]
        pre_hashed: bool,
    },
    /// Deletes a user and closes their connections
    DeleteUser { user: String },
    /// Replaces a user's password
    ChangePassword { user: String, password: Option<String> },
    /// Leaves a user without a password to log in with
    ClearPassword { user: String },
    /// Replaces a user's tags
    SetUserTags { user: String, tags: Vec<String> },
    /// Checks a user's password
    AuthenticateUser { user: String, password: Option<String> },
    /// Prints a salted hash for a definitions file; needs no broker
    HashPassword { password: Option<String> },
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, .. } = ctl;
        match self {
            Self::ListUsers => {
                console.banner("Listing users ...");
                return ctl.list_defaults(&["users"], &USERS);
            }
            Self::AddUser { user, password, pre_hashed } => {
                console.banner(format!("Adding user \"{user}\" ..."));
                let field = if pre_hashed { "password_hash" } else { "password" };
                let body = json!({ field: given_or_read(password)?, "tags": [] });
                // A PUT would replace the user.
                if api.get(&["users", &user]).try_send()?.is_some() {
                    return Err(Exit::Software.because(format!("User \"{user}\" already exists")));
                }
                api.put(&["users", &user], &body).send()?;
                console.banner(
                    "Done. Don't forget to grant the user permissions to some virtual hosts! \
                     See 'rabbitmqctl help set_permissions' to learn more.",
                );
            }
            Self::DeleteUser { user } => {
                console.banner(format!("Deleting user \"{user}\" ..."));
                api.delete(&["users", &user]).try_send()?;
            }
            Self::ChangePassword { user, password } => {
                console.banner(format!("Changing password for user \"{user}\" ..."));
                let password = given_or_read(password)?;
                update(ctl, &user, &json!({ "password": password }))?;
            }
            Self::ClearPassword { user } => {
                console.banner(format!("Clearing password for user \"{user}\" ..."));
                update(ctl, &user, &json!({ "password_hash": "" }))?;
            }
            Self::SetUserTags { user, tags } => {
                console.banner(format!(
                    "Setting tags for user \"{user}\" to [{}] ...",
                    tags.join(", ")
                ));
                update(ctl, &user, &json!({ "tags": tags }))?;
            }
            Self::AuthenticateUser { user, password } => {
                console.banner(format!("Authenticating user \"{user}\" ..."));
                return authenticate(ctl, &user, &given_or_read(password)?);
            }
            Self::HashPassword { password } => {
                console.banner("Will hash provided password");
                let hash = PasswordHash::new(given_or_read(password)?.as_bytes());
                return Ok(Answer::value(hash.to_base64()));
            }
        }
        Ok(Answer::Done)
    }
}

/// The API keeps the fields that `change` leaves out, but would create a user that is missing.
fn update(ctl: &Ctl, user: &str, change: &Value) -> Result<()> {
    ctl.require_user(user, Exit::NoUser)?;
    ctl.api.put(&["users", user], change).send().map(drop)
}

/// Compares with the stored hash, since a login to the API would also need a management tag.
fn authenticate(ctl: &Ctl, user: &str, password: &str) -> Result<Answer> {
    let hash = ctl.api.get(&["users", user]).try_json()?.and_then(|user: Value| {
        let algorithm = serde_json::from_value(user["hashing_algorithm"].clone()).ok()?;
        PasswordHash::from_base64(algorithm, text(&user, "password_hash")).ok()
    });
    if PasswordHash::verify(hash.as_ref(), password.as_bytes()) {
        return Ok(Answer::message("Success"));
    }
    Err(Exit::BadData.because(format_args!(
        "failed to authenticate user \"{user}\"\nuser '{user}' - invalid credentials"
    )))
}
