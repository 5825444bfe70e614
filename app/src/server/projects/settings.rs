//! Describing projects, and changing their settings.

use super::{Checkouts, Project, ProjectError, Result};
use crate::server::store::StoredProject;
use protocol::{CheckoutKind, ProjectId, ProjectList, ProjectParams, ProjectSettings, Role, User};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

const MAX_CHECKS: usize = 20;
const MAX_TEXT_BYTES: usize = 20_000;
/// A file that a kind of project has, and the command that usually tests it.
const USUAL_TESTS: [(&str, &str); 3] =
    [("Cargo.toml", "cargo test"), ("go.mod", "go test ./..."), ("pyproject.toml", "python3 -m pytest")];

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(ProjectError::Invalid(message.into()))
}

pub(super) fn checked(mut settings: ProjectSettings) -> Result<ProjectSettings> {
    let tidy = |text: &str| text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
    settings.checks = settings.checks.iter().map(|(name, command)| (tidy(name), tidy(command))).collect();
    settings.setup = tidy(&settings.setup);
    if settings.checks.len() > MAX_CHECKS
        || settings.checks.iter().any(|(name, command)| !(1..=100).contains(&name.len()) || command.is_empty())
    {
        return invalid(format!("A project has at most {MAX_CHECKS} checks, each with a short name and a command."));
    }
    let is_unfit = |text: &String| text.len() > MAX_TEXT_BYTES || text.contains('\0');
    if settings.checks.values().chain([&settings.setup, &settings.instructions]).any(is_unfit) {
        return invalid("A command, or the instructions, have at most 20 KB and no NUL. Put more in a file.");
    }
    settings.allow = rules::normalise(&settings.allow).map_err(ProjectError::Invalid)?;
    settings.deny = rules::normalise(&settings.deny).map_err(ProjectError::Invalid)?;
    settings.forge.take_if(|forge| forge.url.trim().is_empty());
    if let Some(forge) = &mut settings.forge {
        forge.url = forge.url.trim().trim_end_matches('/').trim_end_matches(".git").to_owned();
        let is_page = |url: reqwest::Url| {
            let is_plain = url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
                && url.fragment().is_none();
            matches!(url.scheme(), "http" | "https") && is_plain && url.path().matches('/').count() >= 2
        };
        if !forge.url.parse().is_ok_and(is_page) {
            return invalid(
                "The forge's address is that of the repository's page, as in https://github.com/OWNER/NAME.",
            );
        }
    }
    Ok(settings)
}

fn suggested_checks(root: &Path) -> BTreeMap<String, String> {
    let usual = USUAL_TESTS.iter().find(|(file, _)| root.join(file).is_file());
    let mut checks = BTreeMap::from_iter(usual.map(|(_, command)| ("test".to_owned(), (*command).to_owned())));
    // A project's own environment has its packages, and the system's Python does not.
    let own_python = [".venv/bin/python", "venv/bin/python"].into_iter().find(|path| root.join(path).exists());
    if let Some((command, python)) = checks.get_mut("test").zip(own_python) {
        *command = command.replace("python3", python);
    }
    let file = Some(root.join("package.json")).filter(|file| file.is_file());
    let text = file.and_then(|file| crate::server::config::read_text(&file).ok()).unwrap_or_default();
    let package: Value = serde_json::from_str(&text).unwrap_or_default();
    for name in ["test", "lint", "typecheck", "build"].into_iter().filter(|name| package["scripts"][name].is_string()) {
        checks.entry(name.to_owned()).or_insert(format!("npm run {name}"));
    }
    checks
}

impl Project {
    /// Others than the owner learn only what they need to work in it.
    pub fn describe(&self, user: &User) -> protocol::Project {
        let settings = self.settings();
        let name = self.in_place.workspace().name();
        if user.role != Role::Owner {
            let settings = ProjectSettings { checkout: settings.checkout, ..ProjectSettings::default() };
            let is_read_only = !user.may_change(&self.id);
            return protocol::Project { id: self.id.clone(), name, settings, is_read_only, ..Default::default() };
        }
        protocol::Project {
            id: self.id.clone(),
            is_read_only: false,
            path: self.root().to_string_lossy().into_owned(),
            has_token: self.token().is_some(),
            suggested_checks: suggested_checks(self.root()),
            settings,
            name,
        }
    }
}

impl Checkouts {
    pub fn describe(&self, user: &User) -> ProjectList {
        ProjectList {
            projects: self.known_to(user).iter().map(|project| project.describe(user)).collect(),
            cloning: self.0.cloning.lock().values().filter(|_| user.role == Role::Owner).cloned().collect(),
        }
    }

    pub async fn configure(&self, id: &ProjectId, params: ProjectParams) -> Result<()> {
        let _one_at_a_time = self.0.changing.lock().await;
        let project = self.project(Some(id))?;
        let old = project.settings();
        if params.checkout == Some(CheckoutKind::Branch) && old.checkout != CheckoutKind::Branch {
            project.check_separable().await?;
            let own = project.clone();
            support::blocking(move || own.origin().target()).await?;
        }
        let settings = checked(ProjectSettings {
            checks: params.checks.unwrap_or(old.checks),
            setup: params.setup.unwrap_or(old.setup),
            checkout: params.checkout.unwrap_or(old.checkout),
            allow: params.allow.unwrap_or(old.allow),
            deny: params.deny.unwrap_or(old.deny),
            instructions: params.instructions.unwrap_or(old.instructions),
            forge: params.forge.or(old.forge.clone()),
        })?;
        let kept = project.token().filter(|_| settings.forge == old.forge);
        let token = params.token.map(|token| token.trim().to_owned()).or(kept).filter(|token| !token.is_empty());
        if token.as_ref().is_some_and(|token| token.len() > 1000 || !token.chars().all(|sign| sign.is_ascii_graphic()))
        {
            return invalid("A token is one word. Copy it again.");
        }
        let root = (!project.is_first).then(|| project.root().to_owned());
        let stored = StoredProject { id: id.clone(), root, settings, token };
        self.store().save_project(&stored).await?;
        project.take_settings(stored);
        self.store().announce_projects();
        Ok(())
    }

    /// Its files stay where they are, a clone's too.
    pub async fn remove(&self, id: &ProjectId) -> Result<()> {
        let _one_at_a_time = self.0.changing.lock().await;
        let project = self.project(Some(id))?;
        if !self.store().remove_project(id).await? {
            return Err(ProjectError::InUse);
        }
        self.0.projects.write().retain(|own| own.id != *id);
        self.store().announce_projects();
        support::blocking(move || support::remove_tree(&project.folder)).await;
        Ok(())
    }
}
