//! A server's entry with its variables filled in, and the secrets that this brings.

use crate::server::config::{McpConfig, read_text};
use anyhow::{Context, anyhow};
use std::path::Path;
use support::{expand_home, with_variables, without_secrets};

const SECRET_WORDS: [&str; 6] = ["key", "token", "secret", "pass", "auth", "header"];

#[derive(Clone, Default)]
pub struct Filled {
    pub config: McpConfig,
    secrets: Vec<String>,
}

/// VS Code asks the user for an `${input:api-key}`. Here it is the variable API_KEY.
fn variable_for(name: &str) -> String {
    name.strip_prefix("input:").map_or_else(|| name.to_owned(), |id| id.to_uppercase().replace(['-', '.'], "_"))
}

fn place(name: &str, workspace: &Path) -> Option<String> {
    let path = match name {
        "workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" => workspace.to_owned(),
        "workspaceFolderBasename" => workspace.file_name()?.into(),
        "userHome" | "HOME" => std::env::home_dir()?,
        "pathSeparator" | "/" => "/".into(),
        _ => return None,
    };
    Some(path.to_string_lossy().into_owned())
}

impl Filled {
    /// `folder` is that of the file which has the entry.
    pub fn of(config: &McpConfig, workspace: &Path, folder: &Path) -> anyhow::Result<Self> {
        let mut config = config.clone();
        let mut secrets = Vec::new();
        let single = [
            &mut config.command,
            &mut config.url,
            &mut config.env_file,
            &mut config.oauth.id,
            &mut config.oauth.secret,
        ];
        let texts = single.into_iter().flatten().chain([&mut config.cwd]).chain(&mut config.args);
        for text in texts.chain(config.env.values_mut()).chain(config.headers.values_mut()) {
            let value_of = |name: &str| {
                let from_environment =
                    || std::env::var(variable_for(name)).ok().inspect(|value| secrets.push(value.clone()));
                place(name, workspace).or_else(from_environment)
            };
            *text = with_variables(text, value_of)
                .map_err(|name| anyhow!("the variable {} is not set", variable_for(&name)))?;
        }
        if let Some(file) = &config.env_file {
            let text =
                read_text(&folder.join(expand_home(file.as_ref()))).with_context(|| format!("envFile {file}"))?;
            for (name, value) in text.lines().filter_map(assignment) {
                config.env.entry(name.to_owned()).or_insert(value.to_owned());
            }
        }
        // An error is of little use without its paths.
        secrets.extend(config.env.values().filter(|value| !value.starts_with('/')).cloned());
        let is_flag =
            |word: &str| word.starts_with('-') && SECRET_WORDS.iter().any(|own| word.to_lowercase().contains(own));
        for (position, argument) in config.args.iter().enumerate() {
            let follows_flag = position > 0 && is_flag(&config.args[position - 1]);
            secrets.extend(follows_flag.then(|| argument.clone()));
            secrets.extend(argument.split_once('=').map(|(_, value)| value.to_owned()));
        }
        let addresses = config
            .args
            .iter()
            .chain(config.env.values())
            .chain(&config.url)
            .filter_map(|text| reqwest::Url::parse(text).ok());
        secrets.extend(addresses.filter_map(|url| url.password().map(str::to_owned)));
        secrets.extend(config.headers.values().chain(&config.oauth.secret).cloned());
        let url = config.url.as_deref().and_then(|url| reqwest::Url::parse(url).ok());
        secrets.extend(url.iter().flat_map(|url| url.query_pairs()).map(|(_, value)| value.into_owned()));
        Ok(Self { config, secrets })
    }

    /// Some services have the key in the path, so only the origin of the address stays.
    pub fn without_secrets(&self, text: &str) -> String {
        let url = self.config.url.as_deref().and_then(|url| reqwest::Url::parse(url).ok());
        let text =
            url.map_or_else(|| text.to_owned(), |url| text.replace(url.as_str(), &url.origin().ascii_serialization()));
        without_secrets(&text, &self.secrets)
    }
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = value.trim();
    let quoted = ['"', '\''].iter().find_map(|quote| Some(value.strip_prefix(*quote)?.rsplit_once(*quote)?.0));
    (!name.starts_with('#')).then_some((name.trim(), quoted.or(value.split(" #").next())?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn a_quoted_value_comes_back_from_its_line(
            start in " ?(export )?",
            name in "[A-C_]{1,4}",
            value in seeded::text(&["=", " #", "'", "\"", " ", "export ", "a"], 6),
            quote in "['\"]",
            end in "( # A comment)?\r?",
        ) {
            let line = format!("{start}{name} = {quote}{value}{quote}{end}");
            prop_assert_eq!(assignment(&line), Some((name.as_str(), value.as_str())));
            let comment = format!("#{line}");
            prop_assert_eq!(assignment(&comment), None);
        }
    }
}
