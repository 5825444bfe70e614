//! The owner's signing in to a remote server, and out of it.

use super::oauth::TokenFile;
use super::{Server, State};
use crate::server::plugins::PluginError;
use anyhow::anyhow;
use rmcp::transport::auth::CredentialStore;

impl Server {
    pub(super) fn token_file(&self) -> Option<TokenFile> {
        Some(TokenFile::new(&self.launcher.sign_ins, self.filled.lock().config.url.as_ref()?))
    }

    /// Gives the address to send the browser to. An earlier try that has not come back is given up.
    pub async fn begin_sign_in(&self, redirect_uri: &str) -> Result<String, PluginError> {
        let config = self.filled.lock().config.clone();
        let Some((file, url)) = self.token_file().zip(config.url.as_ref()) else {
            return Err(PluginError::SignIn("only a server with a url is signed in to".to_owned()));
        };
        let (page, pending) = file.begin(url, &config, redirect_uri).await.map_err(|error| {
            let remedy = "If the service registers no clients by itself, give the entry `oauth.clientId`";
            PluginError::SignIn(format!("{}. {remedy}", self.in_words(&error)))
        })?;
        *self.pending.lock() = Some(pending);
        Ok(page)
    }

    /// `code` is the service's, or else its refusal. The outcome shows on Extensions.
    pub async fn finish_sign_in(&self, state: &str, code: Result<&str, &str>, issuer: Option<&str>) {
        let pending = self.pending.lock().take_if(|pending| pending.is_answered_by(state));
        let Some(pending) = pending else {
            if self.connection().is_none() {
                self.enter(State::WantsSignIn(Some(
                    "that try was over, as another had begun or the server had restarted".to_owned(),
                )));
            }
            return;
        };
        let finished = match code {
            Ok(code) => pending.finish(code, issuer).await,
            Err(refusal) => Err(anyhow!("the service says {refusal}")),
        };
        match finished {
            Ok(()) => self.connect().await,
            Err(error) => self.enter(State::WantsSignIn(Some(self.in_words(&error)))),
        }
    }

    pub async fn sign_out(&self) -> Result<(), PluginError> {
        if let Some(file) = self.token_file() {
            file.clear().await.map_err(|error| PluginError::SignIn(error.to_string()))?;
            self.connect().await;
        }
        Ok(())
    }
}
