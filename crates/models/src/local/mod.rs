//! `provider: local`: a GGUF file, fetched if need be, behind a llama-server of our own.

mod download;
mod server;

use parking_lot::Mutex;
use process::Helper;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::expand_home;

const MAX_PARTS: u16 = 500;

pub struct Local {
    folder: PathBuf,
    helper: Helper,
    downloads: Mutex<HashMap<String, Arc<download::Download>>>,
    /// One model at a time: each takes gigabytes.
    running: tokio::sync::Mutex<Option<server::Running>>,
}

/// Where a model's file is or will be, and where it comes from if it is not the user's own.
struct Source {
    path: PathBuf,
    url: Option<String>,
}

impl Source {
    /// A large model comes as `NAME-00001-of-00003.gguf` and so on. llama-server gets the first, and needs them all.
    fn parts(&self) -> Vec<Self> {
        let path = self.path.to_string_lossy();
        let ending = path.get(path.len().saturating_sub("-00001-of-00003.gguf".len())..).unwrap_or_default();
        let count = ending.split_once("-of-").and_then(|(_, count)| count.strip_suffix(".gguf")?.parse::<u16>().ok());
        let Some(count) = count.filter(|count| (1..=MAX_PARTS).contains(count) && ending.starts_with("-0")) else {
            return vec![Self { path: self.path.clone(), url: self.url.clone() }];
        };
        let part = |number: u16| {
            let renamed = |name: &str| format!("{}-{number:05}-of-{count:05}.gguf", name.trim_end_matches(ending));
            Self { path: renamed(&path).into(), url: self.url.as_deref().map(renamed) }
        };
        (1..=count).map(part).collect()
    }
}

fn hub() -> String {
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
    hub.trim_end_matches('/').to_owned()
}

impl Local {
    pub(super) fn new(folder: PathBuf, helper: Helper) -> Self {
        Self { folder, helper, downloads: Mutex::default(), running: tokio::sync::Mutex::default() }
    }

    fn source(&self, name: &str) -> Result<Source, String> {
        let name = name.trim();
        if name.starts_with(['/', '~']) {
            return Ok(Source { path: expand_home(Path::new(name)), url: None });
        }
        // As copied from the address bar of the file's page.
        let name = name.trim_start_matches("https://huggingface.co/").trim_end_matches("?download=true");
        let name = name.replacen("/blob/main/", "/", 1).replacen("/resolve/main/", "/", 1);
        let is_plain = |part: &str| {
            !part.is_empty()
                && !part.starts_with('.')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match name.splitn(3, '/').collect::<Vec<_>>()[..] {
            [owner, repository, file] if name.split('/').all(is_plain) && file.to_lowercase().ends_with(".gguf") => {
                let url = format!("{}/{owner}/{repository}/resolve/main/{file}", hub());
                Ok(Source { path: self.folder.join(&name), url: Some(url) })
            }
            _ => Err(
                "A local model is owner/repository/file.gguf on huggingface.co, or the absolute path of a .gguf file."
                    .to_owned(),
            ),
        }
    }
}
