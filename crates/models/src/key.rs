//! A model's key: one that is given, or one that a command prints and that expires.

use crate::{ErrorKind, ModelError};
use parking_lot::Mutex;
use process::{Helper, Leftovers, Supervised};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Tokens last an hour or so, but a command may print one that it has had for most of that.
const KEPT_FOR: Duration = Duration::from_secs(300);
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: usize = 100_000;
/// A request that is under way may still be answered with an earlier one.
const REMEMBERED: usize = 4;

#[derive(Clone)]
pub enum Key {
    None,
    Fixed(String),
    Printed(Arc<KeyCommand>),
}

pub struct KeyCommand {
    script: String,
    helper: Helper,
    /// It is held while the command runs, so that requests which come together share one run.
    current: tokio::sync::Mutex<Option<(String, Instant)>>,
    latest: Mutex<Vec<String>>,
}

impl Key {
    pub async fn get(&self) -> Result<Option<String>, ModelError> {
        match self {
            Self::None => Ok(None),
            Self::Fixed(key) => Ok(Some(key.clone())),
            Self::Printed(command) => command.key().await.map(Some),
        }
    }

    /// For when `refused` has been. Says whether there is another to try.
    pub async fn renew(&self, refused: Option<&str>) -> Result<bool, ModelError> {
        let Self::Printed(command) = self else { return Ok(false) };
        command.current.lock().await.take_if(|(key, _)| Some(key.as_str()) == refused);
        Ok(Some(command.key().await?.as_str()) != refused)
    }

    pub fn secrets(&self) -> Vec<String> {
        match self {
            Self::None => Vec::new(),
            Self::Fixed(key) => vec![key.clone()],
            Self::Printed(command) => command.latest.lock().clone(),
        }
    }
}

impl KeyCommand {
    pub fn new(script: String, helper: Helper) -> Self {
        Self { script, helper, current: tokio::sync::Mutex::default(), latest: Mutex::default() }
    }

    async fn key(&self) -> Result<String, ModelError> {
        let mut current = self.current.lock().await;
        if let Some((key, _)) = current.as_ref().filter(|(_, since)| since.elapsed() < KEPT_FOR) {
            return Ok(key.clone());
        }
        let late = |_| Err(format!("it took over {} seconds", PATIENCE.as_secs()));
        let printed = tokio::time::timeout(PATIENCE, self.run()).await.unwrap_or_else(late);
        let key = printed.map_err(|why| ModelError::new(ErrorKind::KeyCommand, why))?;
        let mut latest = self.latest.lock();
        latest.insert(0, key.clone());
        latest.truncate(REMEMBERED);
        *current = Some((key.clone(), Instant::now()));
        Ok(key)
    }

    /// Nothing that it prints goes into the error, as that may be the key.
    async fn run(&self) -> Result<String, String> {
        let mut command = self.helper.supervised("sh", Leftovers::Ignore);
        // Not in the workspace, where a program may take settings from a clone.
        command
            .args(["-c", &self.script])
            .current_dir(std::env::home_dir().filter(|home| home.is_dir()).unwrap_or("/".into()));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = Supervised::spawn(command).map_err(|error| error.to_string())?;
        let output =
            process::exchange(&mut process.0, &[], MAX_OUTPUT_BYTES).await.map_err(|error| error.to_string())?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let key = printed.trim();
        match output.status.code() {
            Some(0) if !key.is_empty() && key.chars().all(|sign| sign.is_ascii_graphic()) => Ok(key.to_owned()),
            Some(0) => Err("it has to print one word, the key".to_owned()),
            code => Err(format!("its exit code was {}", code.unwrap_or(-1))),
        }
    }
}
