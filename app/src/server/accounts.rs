//! Users and passwords, for the routes and the command line alike.

use super::store::{Store, StoreError};
use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash};
use parking_lot::Mutex;
use protocol::{ApiToken, NewUser, Role, TokenParams, User, UserParams};
use std::collections::HashMap;
use std::time::Duration;
use support::Clock;
use support::blocking;
use tokio::sync::Semaphore;
use tokio::time::Instant;

const FREE_TRIES: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FORGET_AFTER: Duration = Duration::from_secs(3600);

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error("A name starts with a letter or digit, and has up to 64 of those and . _ - @")]
    BadName,
    #[error("A password has from 8 to 1000 characters.")]
    BadPassword,
    #[error("A token's label has at most 100 characters.")]
    LongLabel,
    #[error("There is exactly one owner, who stays. Other users are members or readers.")]
    OneOwner,
    #[error("There is no user with that name. List the users to see their names.")]
    UserNotFound,
    #[error("The name or the password is wrong.")]
    WrongPassword,
    #[error("Too many tries. Wait {seconds} seconds, then try again.")]
    Throttled { seconds: u64 },
    #[error(transparent)]
    Store(#[from] StoreError),
}

type Result<T> = std::result::Result<T, AccountError>;

/// Each hash takes 19 MB and a core.
static HASHING: Semaphore = Semaphore::const_new(2);

/// Bounds the requests that hold a password while they wait for their turn.
static WAITING: Semaphore = Semaphore::const_new(200);

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let _place = WAITING.try_acquire().map_err(|_| AccountError::Throttled { seconds: 5 })?;
    let slot = HASHING.acquire().await;
    // The slot goes with the work, which runs on if its client hangs up.
    let work_in_slot = move || {
        let _slot = slot;
        work()
    };
    Ok(blocking(work_in_slot).await)
}

async fn hash(password: String) -> Result<String> {
    let hashed = in_turn(move || Argon2::default().hash_password(password.as_bytes())).await?;
    Ok(hashed.map_err(StoreError::internal)?.to_string())
}

async fn hash_new(password: String) -> Result<String> {
    if !(8..=1000).contains(&password.chars().count()) {
        return Err(AccountError::BadPassword);
    }
    hash(password).await
}

pub async fn named(store: &Store, name: &str) -> Result<User> {
    let (user, _) = store.user_named(name).await?.ok_or(AccountError::UserNotFound)?;
    Ok(user)
}

pub async fn add(store: &Store, new: NewUser) -> Result<User> {
    let name = new.name.trim();
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric())
        || name.len() > 64
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c))
    {
        return Err(AccountError::BadName);
    }
    if new.role == Role::Owner {
        return Err(AccountError::OneOwner);
    }
    Ok(store.add_user(name, new.role, &hash_new(new.password).await?).await?)
}

pub async fn change(store: &Store, name: &str, params: UserParams) -> Result<()> {
    let user = named(store, name).await?;
    let role = params.role.unwrap_or(user.role);
    if (role == Role::Owner) != (user.role == Role::Owner) {
        return Err(AccountError::OneOwner);
    }
    let hash = match params.password {
        Some(password) => Some(hash_new(password).await?),
        None => None,
    };
    Ok(store.change_user(user.id, role, hash.as_deref()).await?)
}

pub async fn removable(store: &Store, name: &str) -> Result<User> {
    let user = named(store, name).await?;
    if user.role == Role::Owner { Err(AccountError::OneOwner) } else { Ok(user) }
}

pub async fn add_token(store: &Store, params: &TokenParams) -> Result<ApiToken> {
    if params.label.chars().count() > 100 {
        return Err(AccountError::LongLabel);
    }
    let user = named(store, &params.user).await?;
    Ok(store.add_token(&user, params.label.trim()).await?)
}

/// Slows guessing down, by name, whether or not anyone has it.
pub struct Throttle {
    /// By the digest of a name, how often it was tried, and when last.
    tries: Mutex<HashMap<String, (u32, Instant)>>,
    clock: Clock,
}

impl Throttle {
    pub fn new(clock: Clock) -> Self {
        Self { tries: Mutex::default(), clock }
    }

    pub async fn sign_in(&self, store: &Store, name: &str, password: String) -> Result<User> {
        let key = support::digest(name.trim().to_lowercase());
        self.admit(&key)?;
        let Some((user, Some(stored))) = store.user_named(name).await? else {
            // Takes as long as a check, so that the time does not tell which names exist.
            hash(password).await?;
            return Err(AccountError::WrongPassword);
        };
        let verify = move || {
            PasswordHash::new(&stored)
                .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
        };
        if !in_turn(verify).await? {
            return Err(AccountError::WrongPassword);
        }
        self.tries.lock().remove(&key);
        Ok(user)
    }

    /// Counts the try before it is made, so that many at once gain nothing.
    fn admit(&self, key: &str) -> Result<()> {
        let now = self.clock.instant();
        let mut tries = self.tries.lock();
        tries.retain(|_, (_, at)| now - *at < FORGET_AFTER);
        let (count, at) = tries.entry(key.to_owned()).or_insert((0, now));
        if let Some(over) = count.checked_sub(FREE_TRIES) {
            let wait = Duration::from_secs(10 << over.min(8)).min(LONGEST_WAIT);
            let left = wait.saturating_sub(now - *at);
            if !left.is_zero() {
                return Err(AccountError::Throttled { seconds: left.as_secs() + 1 });
            }
        }
        *count += 1;
        *at = now;
        Ok(())
    }
}
