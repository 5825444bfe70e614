//! Usage, budgets and the audit log.

#[cfg(feature = "ssr")]
use super::transport::Context;
use super::transport::{Api, Get, OwnerOnly, Put};
use crate::error::{ApiError, Result};
use leptos::prelude::server;
use protocol::{AuditFilter, AuditPage, AuditSettings, Budgets, Empty, UsageByDay};

/// Get tokens and cost by day, user, model and project: everyone's for the owner, and their own for others
#[cfg_attr(feature = "ssr", utoipa::path(
    get, path = "/ui/usage",
    params(("from" = Option<String>, Query, description = "The first day, as in 2027-01-31. By default 30 days ago.")),
    responses((status = OK, body = UsageByDay))
))]
#[server(name = UsageCall, prefix = "/ui", endpoint = "usage", protocol = Api<Get>)]
pub async fn usage(from: Option<String>) -> Result<UsageByDay, ApiError> {
    let Context { site, user } = Context::get()?;
    Ok(UsageByDay { days: site.usage(&user, from).await? })
}

/// Get the budgets, and how much of each is used
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/budgets", responses((status = OK, body = Budgets))))]
#[server(name = BudgetsCall, prefix = "/ui", endpoint = "budgets", protocol = Api<Get>)]
pub async fn budgets() -> Result<Budgets, ApiError> {
    let Context { site, user } = Context::get()?;
    site.budgets(&user).await
}

/// Replace the budgets
#[cfg_attr(
    feature = "ssr",
    utoipa::path(put, path = "/ui/budgets", request_body = Budgets, responses((status = OK, body = Budgets)))
)]
#[server(name = SaveBudgetsCall, prefix = "/ui", endpoint = "budgets", protocol = Api<Put, OwnerOnly>)]
pub async fn save_budgets(#[server(flatten)] params: Budgets) -> Result<Budgets, ApiError> {
    let Context { site, user } = Context::get()?;
    site.save_budgets(params.budgets).await?;
    site.budgets(&user).await
}

/// Get a page of the audit log, the newest first
#[cfg_attr(
    feature = "ssr",
    utoipa::path(get, path = "/ui/audit", params(AuditFilter), responses((status = OK, body = AuditPage)))
)]
#[server(name = AuditCall, prefix = "/ui", endpoint = "audit", protocol = Api<Get, OwnerOnly>)]
pub async fn audit(
    user: Option<String>,
    kind: Option<protocol::AuditKind>,
    project: Option<String>,
    q: Option<String>,
    from: Option<String>,
    to: Option<String>,
    before: Option<i64>,
) -> Result<AuditPage, ApiError> {
    let Context { site, .. } = Context::get()?;
    site.audit_page(&AuditFilter { user, kind, project, q, from, to, before }).await
}

/// Set how long the audit log is kept, which also switches it on
#[cfg_attr(
    feature = "ssr",
    utoipa::path(put, path = "/ui/audit", request_body = AuditSettings, responses((status = OK, body = Empty)))
)]
#[server(name = KeepAuditCall, prefix = "/ui", endpoint = "audit", protocol = Api<Put, OwnerOnly>)]
pub async fn keep_audit(#[server(flatten)] params: AuditSettings) -> Result<Empty, ApiError> {
    const MAX_DAYS: u32 = 36_500;

    let Context { site, .. } = Context::get()?;
    if !(1..=MAX_DAYS).contains(&params.keep_days) {
        return Err(ApiError::invalid(format!("The audit log is kept for 1 to {MAX_DAYS} days.")));
    }
    site.app.store.keep_audit_for(params.keep_days).await?;
    Ok(Empty {})
}

pub async fn audit_page(filter: AuditFilter) -> Result<AuditPage> {
    let AuditFilter { user, kind, project, q, from, to, before } = filter;
    audit(user, kind, project, q, from, to, before).await
}
