//! Loading what the judge needs from the store.

use super::{App, Result};
use crate::api::ApiError;
use crate::transcript::Status;
use approvals::{Policy, PolicyInputs};
use protocol::{Role, User};
use std::sync::Arc;

pub async fn load(app: &App, user_id: i64, status: &Status) -> Result<Arc<Policy>> {
    of_user(app, user_id, status, None).await
}

/// For looking at a shared conversation, whose grants and local folder are not the guest's.
pub async fn load_for_guest(app: &App, user_id: i64, conversation: i64) -> Result<Arc<Policy>> {
    of_user(app, user_id, &Status::default(), Some(app.store.sent_attachment_names(conversation).await?)).await
}

async fn of_user(
    app: &App,
    user_id: i64,
    status: &Status,
    guest_attachments: Option<Vec<String>>,
) -> Result<Arc<Policy>> {
    let (user, own) = tokio::join!(app.store.user(user_id), app.store.rules(user_id));
    let user = user?.ok_or_else(ApiError::conversation_not_found)?;
    let inputs = PolicyInputs {
        role: user.role,
        mode: status.mode,
        own: own?,
        grants: status.grants.clone(),
        binding: binding_rules(app, user.id).await?,
        owners_allow: if user.role == Role::Owner { Vec::new() } else { app.store.rules(User::OWNER_ID).await?.allow },
        no_sandbox: app.sandbox.missing().await,
        guest_attachments,
    };
    Ok(Arc::new(Policy::new(app.workspace.clone(), inputs)))
}

/// The deny rules that a user cannot lift: the config's, and for others the owner's.
pub async fn binding_rules(app: &App, user_id: i64) -> Result<Vec<String>> {
    let mut rules = app.config.deny.clone();
    if user_id != User::OWNER_ID {
        rules.extend(app.store.rules(User::OWNER_ID).await?.deny);
    }
    Ok(rules)
}
