//! `codumentor user`, which works whether or not the server runs.

use crate::Place;
use app::server::accounts;
use app::server::store::{Store, is_outdated};
use clap::{Args, Subcommand};
use protocol::{NewUser, ProjectAccess, Role, TokenId, TokenParams, UserId, UserParams};
use std::io::IsTerminal;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    place: Place,
}

#[derive(Subcommand)]
enum Action {
    /// List the users and their API tokens
    List,
    /// Add a user; the password is asked for, or read from standard input
    Add {
        name: String,
        /// member or reader
        #[arg(long, default_value = "member", value_parser = role)]
        role: Role,
    },
    /// Set a user's password, which ends their sessions
    Password { name: String },
    /// Make a user a member or a reader
    Role {
        name: String,
        #[arg(value_parser = role)]
        role: Role,
    },
    /// Remove a user, with their conversations
    Remove { name: String },
    /// Make an API token for a user, and print it
    Token {
        name: String,
        /// What it is for
        #[arg(long, default_value = "")]
        label: String,
    },
    /// Revoke an API token by its id
    Revoke { id: TokenId },
}

fn role(word: &str) -> Result<Role, &'static str> {
    [Role::Member, Role::Reader]
        .into_iter()
        .find(|role| role.word().eq_ignore_ascii_case(word))
        .ok_or("it must be member or reader")
}

fn password() -> std::io::Result<String> {
    if std::io::stdin().is_terminal() {
        return rpassword::prompt_password("Password: ");
    }
    std::io::stdin().lines().next().transpose().map(Option::unwrap_or_default)
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let (config, mut data) = options.place.open()?;
    data.create()?;
    // A server of the earlier release would go on writing in its own format.
    if config.database.is_none() && is_outdated(data.path()).await {
        data = data.lock()?;
    }
    let store = Store::open(data.path(), config.database.as_ref(), support::Clock::default()).await?;
    match options.action {
        Action::List => {
            let tokens = store.tokens(None).await?;
            for user in store.users().await? {
                println!("{}\t{}", user.name, user.role.word());
                for token in tokens.iter().filter(|token| token.user == user.name) {
                    println!("  token {}\t{}", token.id, token.label);
                }
            }
        }
        Action::Add { name, role } => drop(
            accounts::add(&store, NewUser { name, role, password: password()?, projects: ProjectAccess::All }).await?,
        ),
        Action::Password { name } => {
            accounts::change(&store, &name, UserParams { password: Some(password()?), ..UserParams::default() }).await?
        }
        Action::Role { name, role } => {
            accounts::change(&store, &name, UserParams { role: Some(role), ..UserParams::default() }).await?
        }
        Action::Remove { name } => store.remove_user(&accounts::removable(&store, &name).await?).await?,
        Action::Token { name, label } => {
            let token = accounts::add_token(&store, &TokenParams { user: name, label }, UserId::OWNER).await?;
            println!("{}", token.secret.unwrap_or_default());
        }
        Action::Revoke { id } => store.revoke_token(&id, UserId::OWNER).await?,
    }
    store.close().await;
    Ok(())
}
