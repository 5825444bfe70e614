//! OAuth for a remote server. Its tokens are in a file that only this account can read, as the models' keys are.

use crate::server::config::McpConfig;
use anyhow::{Context, ensure};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use std::io;
use std::path::{Path, PathBuf};
use support::{blocking, digest, write_private};

/// Named by the server's address, so that no token goes to another.
#[derive(Clone)]
pub struct TokenFile(PathBuf);

/// A sign-in that waits for the browser to come back.
pub struct Pending {
    session: AuthorizationSession,
    state: String,
}

fn stored(error: io::Error) -> AuthError {
    AuthError::InternalError(format!("its tokens cannot be kept ({error})"))
}

#[async_trait::async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(tokio::fs::read(&self.0).await.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let path = self.0.clone();
        let write = move || {
            std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
            write_private(&path, &serde_json::to_vec(&credentials)?)
        };
        blocking(write).await.map_err(stored)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        match tokio::fs::remove_file(&self.0).await {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(stored(error)),
            _ => Ok(()),
        }
    }
}

impl TokenFile {
    pub fn new(folder: &Path, url: &str) -> Self {
        Self(folder.join(format!("{}.json", digest(url))))
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    async fn manager(&self, url: &str) -> Result<AuthorizationManager, AuthError> {
        // The owner chose the server, and a team's own often signs in at a private address.
        let mut manager = AuthorizationManager::new_allowing_private_addresses(url).await?;
        manager.set_credential_store(self.clone());
        Ok(manager)
    }

    /// `None` unless the owner has signed in.
    pub async fn signed_in(&self, url: &str, config: &McpConfig) -> anyhow::Result<Option<AuthorizationManager>> {
        if !self.exists() {
            return Ok(None);
        }
        let mut manager = self.manager(url).await?;
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        if let Some((id, secret)) = config.oauth.id.as_ref().zip(config.oauth.secret.as_ref()) {
            manager.configure_client(OAuthClientConfig::new(id, url).with_client_secret(secret))?;
        }
        Ok(Some(manager))
    }

    /// Gives the address to send the browser to.
    pub async fn begin(&self, url: &str, config: &McpConfig, redirect_uri: &str) -> anyhow::Result<(String, Pending)> {
        let mut manager = self.manager(url).await?;
        let found = manager.resolve_metadata_from_challenge(None).await?;
        manager.set_metadata(found.metadata);
        let mut request = AuthorizationRequest::new(redirect_uri).with_client_name("Codumentor");
        if let Some(id) = &config.oauth.id {
            request = request.with_preregistered_client(id);
        }
        if let Some(secret) = &config.oauth.secret {
            request = request.with_client_secret(secret);
        }
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        let page = Url::parse(session.get_authorization_url())?;
        ensure!(matches!(page.scheme(), "http" | "https"), "its page for signing in is no web page");
        let (_, state) = page.query_pairs().find(|(name, _)| name == "state").context("its address has no state")?;
        Ok((page.to_string(), Pending { state: state.into_owned(), session }))
    }
}

impl Pending {
    pub fn is_answered_by(&self, state: &str) -> bool {
        digest(&self.state) == digest(state)
    }

    pub async fn finish(self, code: &str, issuer: Option<&str>) -> anyhow::Result<()> {
        self.session.handle_callback_with_issuer(code, &self.state, issuer).await?;
        Ok(())
    }
}
