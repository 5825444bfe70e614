//! The `oidc` section: the identity provider, and what its groups may do.

use anyhow::ensure;
use protocol::{ProjectAccess, ProjectId, Role};
use serde::Deserialize;
use std::collections::BTreeMap;

pub const SECRET_VARIABLE: &str = "CODUMENTOR_OIDC_SECRET";
const DEFAULT_RECHECK_SECONDS: u32 = 900;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// Codumentor's own address, as browsers have it.
    pub url: String,
    /// What the sign-in page calls the provider.
    pub name: Option<String>,
    scopes: Option<Vec<String>>,
    groups_claim: Option<String>,
    prompt: Option<String>,
    recheck_s: Option<std::num::NonZeroU32>,
    groups: BTreeMap<String, Grant>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "member, reader, or a role with a list of projects")]
enum Grant {
    Everywhere(Role),
    In { role: Role, projects: Vec<String> },
}

impl Grant {
    fn role(&self) -> Role {
        let (Self::Everywhere(role) | Self::In { role, .. }) = self;
        *role
    }
}

impl Oidc {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let is_safe = |url: reqwest::Url| {
            let is_own = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
            url.scheme() == "https" || (url.scheme() == "http" && is_own)
        };
        ensure!(self.issuer.parse().is_ok_and(is_safe), "oidc.issuer must be the provider's https:// address.");
        let is_page = |url: reqwest::Url| url.scheme().starts_with("http") && url.query().is_none();
        ensure!(
            self.url.parse().is_ok_and(is_page),
            "oidc.url must be the address at which people open Codumentor, as in https://example.org/codumentor."
        );
        ensure!(
            !self.groups.is_empty(),
            "oidc.groups is empty, so nobody could sign in. Add one, as in `staff: member`."
        );
        let is_owner = |grant: &Grant| grant.role() == Role::Owner;
        ensure!(!self.groups.values().any(is_owner), "oidc.groups gives member or reader. There is only one owner.");
        Ok(())
    }

    pub fn scopes(&self) -> Vec<String> {
        self.scopes.clone().unwrap_or_else(|| ["profile", "groups", "offline_access"].map(String::from).into())
    }

    /// By the standard, a provider gives no refresh token without `consent`. An empty text sends none.
    pub fn prompt(&self) -> Option<&str> {
        let usual = self.scopes().iter().any(|scope| scope == "offline_access").then_some("consent");
        self.prompt.as_deref().or(usual).filter(|prompt| !prompt.is_empty())
    }

    pub fn groups_claim(&self) -> &str {
        self.groups_claim.as_deref().unwrap_or("groups")
    }

    pub fn recheck_millis(&self) -> i64 {
        1000 * i64::from(self.recheck_s.map_or(DEFAULT_RECHECK_SECONDS, u32::from))
    }

    /// The most that any of the groups gives. `projects` has each one's id and name. `None` if that is nothing.
    pub fn access(&self, groups: &[String], projects: &[(ProjectId, String)]) -> Option<(Role, ProjectAccess)> {
        let grants: Vec<&Grant> = groups.iter().filter_map(|group| self.groups.get(group)).collect();
        let highest = grants.iter().map(|grant| grant.role()).max()?;
        if grants.iter().any(|grant| matches!(grant, Grant::Everywhere(role) if *role == highest)) {
            return Some((highest, ProjectAccess::All));
        }
        let mut roles = BTreeMap::new();
        for (id, name) in projects {
            // A name that two projects have stands for neither.
            let is_unique = projects.iter().filter(|(_, other)| other == name).count() == 1;
            let covers = |grant: &&&Grant| match grant {
                Grant::Everywhere(_) => true,
                Grant::In { projects, .. } => {
                    projects.iter().any(|own| own == id.as_str() || (is_unique && own == name))
                }
            };
            roles.extend(grants.iter().filter(covers).map(|grant| grant.role()).max().map(|role| (id.clone(), role)));
        }
        Some((*roles.values().max()?, ProjectAccess::Only(roles)))
    }
}
