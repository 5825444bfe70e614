//! Users and passwords, for the routes and the command line alike.

use super::store::{Store, StoreError};
use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash};
use protocol::{
    ApiToken, AuditKind, Millis, NewUser, PasswordParams, ProjectAccess, Role, TokenParams, User, UserId, UserParams,
};
use support::blocking;
use tokio::sync::Semaphore;

const FREE_TRIES: i64 = 5;
const LONGEST_WAIT: Millis = 300_000;
const FORGET_AFTER: Millis = 3_600_000;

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
    #[error("This account is the identity provider's. Change its password or its groups there.")]
    External,
    #[error("There is no project {0}. List the projects to see their ids.")]
    UnknownProject(String),
    #[error("The current password is wrong. Type it again, or have the owner set a new one.")]
    WrongCurrentPassword,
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
    store.user_named(name).await?.ok_or(AccountError::UserNotFound)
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
    check_projects(store, &new.projects).await?;
    Ok(store.add_user(name, highest(new.role, &new.projects), &new.projects, &hash_new(new.password).await?).await?)
}

/// What a user's role is said to be, where it differs by project.
fn highest(role: Role, projects: &ProjectAccess) -> Role {
    let ProjectAccess::Only(roles) = projects else { return role };
    roles.values().max().copied().unwrap_or(role)
}

async fn check_projects(store: &Store, projects: &ProjectAccess) -> Result<()> {
    let ProjectAccess::Only(roles) = projects else { return Ok(()) };
    if roles.values().any(|role| *role == Role::Owner) {
        return Err(AccountError::OneOwner);
    }
    let known = store.projects().await?;
    let unknown = roles.keys().find(|id| known.iter().all(|project| project.id != **id));
    unknown.map_or(Ok(()), |id| Err(AccountError::UnknownProject(id.to_string())))
}

/// A role without projects holds in all that the user has.
pub async fn change(store: &Store, name: &str, params: UserParams) -> Result<()> {
    let user = named(store, name).await?;
    if user.is_external {
        return Err(AccountError::External);
    }
    let role = params.role.unwrap_or(user.role);
    let projects = match (params.projects, &user.projects) {
        (Some(given), _) => check_projects(store, &given).await.map(|()| given)?,
        (None, ProjectAccess::Only(roles)) if params.role.is_some() => {
            ProjectAccess::Only(roles.keys().map(|project| (project.clone(), role)).collect())
        }
        (None, known) => known.clone(),
    };
    if (role == Role::Owner) != (user.role == Role::Owner) || (role == Role::Owner && !projects.is_all()) {
        return Err(AccountError::OneOwner);
    }
    if let Some(password) = params.password {
        store.set_password(&user, &hash_new(password).await?, UserId::OWNER).await?;
    }
    if role != user.role || projects != user.projects {
        store.set_access(&user, highest(role, &projects), &projects).await?;
    }
    Ok(())
}

pub async fn change_own_password(store: &Store, user: &User, params: PasswordParams) -> Result<()> {
    if user.is_external {
        return Err(AccountError::External);
    }
    let hash = hash_new(params.new).await?;
    match sign_in(store, &user.name, params.current).await {
        Ok(_) => Ok(store.set_password(user, &hash, user.id).await?),
        Err(AccountError::WrongPassword) => Err(AccountError::WrongCurrentPassword),
        Err(other) => Err(other),
    }
}

pub async fn removable(store: &Store, name: &str) -> Result<User> {
    let user = named(store, name).await?;
    if user.role == Role::Owner { Err(AccountError::OneOwner) } else { Ok(user) }
}

pub async fn add_token(store: &Store, params: &TokenParams, by: UserId) -> Result<ApiToken> {
    if params.label.chars().count() > 100 {
        return Err(AccountError::LongLabel);
    }
    let user = named(store, &params.user).await?;
    Ok(store.add_token(&user, params.label.trim(), by).await?)
}

/// Guessing is slowed down by name, whether or not anyone has it. A try counts before it is made, so that many at once
/// gain nothing.
pub async fn sign_in(store: &Store, name: &str, password: String) -> Result<User> {
    let key = support::digest(name.trim().to_lowercase());
    let left = store.count_try(&key, FORGET_AFTER, wait_after).await?;
    if left > 0 {
        return Err(AccountError::Throttled { seconds: left as u64 / 1000 + 1 });
    }
    let user = store.user_named(name).await?;
    let stored = store.password_hash(user.as_ref().map_or(UserId(0), |user| user.id)).await?;
    let is_right = match stored {
        Some(stored) => {
            let matches = move |hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok();
            in_turn(move || PasswordHash::new(&stored).is_ok_and(matches)).await?
        }
        // Takes as long as a check, so that the time does not tell which names exist.
        None => hash(password).await.map(|_| false)?,
    };
    match user {
        Some(user) if is_right => Ok(store.forget_tries(&key).await.map(|()| user)?),
        // A name that nobody has may be a password in the wrong field, so it is left out.
        user => {
            store.audit(user.map(|user| user.id), AuditKind::SignIn, "Refuse a wrong name or password").await?;
            Err(AccountError::WrongPassword)
        }
    }
}

fn wait_after(tries: i64) -> Millis {
    if tries < FREE_TRIES { 0 } else { LONGEST_WAIT.min(10_000 << (tries - FREE_TRIES).min(8)) }
}
