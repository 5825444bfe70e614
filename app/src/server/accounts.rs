//! Users and passwords, for the routes and the command line alike.

use super::Result;
use super::store::Store;
use crate::api::ApiError;
use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash};
use parking_lot::Mutex;
use protocol::{ApiToken, NewUser, Role, TokenParams, User, UserParams};
use std::collections::HashMap;
use std::time::{Duration, Instant};
use support::blocking;
use tokio::sync::Semaphore;

const FREE_TRIES: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FORGET_AFTER: Duration = Duration::from_secs(3600);

/// Each hash takes 19 MB and a core.
static HASHING: Semaphore = Semaphore::const_new(2);

async fn hash(password: String) -> Result<String> {
    let _slot = HASHING.acquire().await;
    blocking(move || Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string()))
        .await
        .map_err(ApiError::internal)
}

async fn hash_new(password: String) -> Result<String> {
    if !(8..=1000).contains(&password.chars().count()) {
        return Err(ApiError::invalid("A password has from 8 to 1000 characters."));
    }
    hash(password).await
}

fn one_owner() -> ApiError {
    ApiError::new(409, "one_owner", "There is exactly one owner, who stays. Other users are members or readers.")
}

pub async fn named(store: &Store, name: &str) -> Result<User> {
    let found = store.user_named(name).await?.map(|(user, _)| user);
    found.ok_or_else(|| {
        ApiError::new(404, "user_not_found", "There is no user with that name. List the users to see their names.")
    })
}

pub async fn add(store: &Store, new: NewUser) -> Result<User> {
    let name = new.name.trim();
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric())
        || name.len() > 64
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c))
    {
        return Err(ApiError::invalid("A name starts with a letter or digit, and has up to 64 of those and . _ - @"));
    }
    if new.role == Role::Owner {
        return Err(one_owner());
    }
    store.add_user(name, new.role, &hash_new(new.password).await?).await
}

pub async fn change(store: &Store, name: &str, params: UserParams) -> Result<()> {
    let user = named(store, name).await?;
    let role = params.role.unwrap_or(user.role);
    if (role == Role::Owner) != (user.role == Role::Owner) {
        return Err(one_owner());
    }
    let hash = match params.password {
        Some(password) => Some(hash_new(password).await?),
        None => None,
    };
    store.change_user(user.id, role, hash.as_deref()).await
}

pub async fn removable(store: &Store, name: &str) -> Result<User> {
    Some(named(store, name).await?).filter(|user| user.role != Role::Owner).ok_or_else(one_owner)
}

pub async fn add_token(store: &Store, params: &TokenParams) -> Result<ApiToken> {
    if params.label.chars().count() > 100 {
        return Err(ApiError::invalid("A token's label has at most 100 characters."));
    }
    store.add_token(&named(store, &params.user).await?, params.label.trim()).await
}

/// Slows guessing down, by name, whether or not anyone has it.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<String, (u32, Instant)>>);

impl Throttle {
    /// Counts the try before it is made, so that many at once gain nothing.
    fn admit(&self, key: &str) -> Result<()> {
        let mut tries = self.0.lock();
        tries.retain(|_, (_, at)| at.elapsed() < FORGET_AFTER);
        let (count, at) = tries.entry(key.to_owned()).or_insert((0, Instant::now()));
        let wait = count
            .checked_sub(FREE_TRIES)
            .map_or(Duration::ZERO, |over| Duration::from_secs(10 << over.min(8)).min(LONGEST_WAIT));
        if let Some(left) = wait.checked_sub(at.elapsed()).filter(|left| !left.is_zero()) {
            return Err(ApiError::new(
                429,
                "throttled",
                format!("Too many tries. Wait {} seconds, then try again.", left.as_secs() + 1),
            ));
        }
        (*count, *at) = (*count + 1, Instant::now());
        Ok(())
    }

    pub async fn sign_in(&self, store: &Store, name: &str, password: String) -> Result<User> {
        let key = support::digest(name.trim().to_lowercase());
        self.admit(&key)?;
        let wrong = || ApiError::new(401, "unauthorized", "The name or the password is wrong.");
        let Some((user, Some(stored))) = store.user_named(name).await? else {
            // Takes as long as a check, so that the time does not tell which names exist.
            return hash(password).await.and(Err(wrong()));
        };
        let _slot = HASHING.acquire().await;
        let verify = move || {
            PasswordHash::new(&stored)
                .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
        };
        blocking(verify).await.then_some(()).ok_or_else(wrong)?;
        self.0.lock().remove(&key);
        Ok(user)
    }
}
