//! Fetching a model from huggingface.co: resumable, and checked before it is used.

use super::{Local, Source, server};
use crate::config::variable;
use crate::http::client_for;
use anyhow::{Context, anyhow, bail, ensure};
use parking_lot::Mutex;
use protocol::{DownloadState, LocalStatus};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, header};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use support::blocking;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Download {
    parts: Vec<Remote>,
    /// Cancelled once it has ended, for whatever reason.
    ended: CancellationToken,
    error: Mutex<Option<String>>,
}

#[derive(Clone)]
struct Remote {
    url: String,
    /// Where it is to be.
    path: PathBuf,

    bytes: u64,
    sha256: String,
}

impl Remote {
    /// Named by the checksum, so that a file which changed upstream is not resumed.
    fn partial(&self) -> PathBuf {
        self.path.with_added_extension(format!("{}.part", &self.sha256[..12]))
    }
}

fn size(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
}

impl Local {
    pub async fn status(&self, name: &str) -> Result<LocalStatus, String> {
        let source = self.source(name)?;
        let status = |state, bytes, total_bytes, error| LocalStatus {
            has_server: server::program().is_some(),
            state,
            bytes,
            total_bytes,
            error,
        };
        let Some(missing) = source.parts().into_iter().find(|part| size(&part.path).is_none()) else {
            let bytes = source.parts().iter().filter_map(|part| size(&part.path)).sum();
            return Ok(status(DownloadState::Ready, bytes, bytes, None));
        };
        let absent = || format!("There is no file {} on the server. Check the path.", missing.path.display());
        let download = self.downloads.lock().get(source.url.as_ref().ok_or_else(absent)?).cloned();
        let parts = match &download {
            Some(download) => download.parts.clone(),
            None => describe_parts(&source).await?,
        };
        let is_active = download.as_ref().is_some_and(|download| !download.ended.is_cancelled());
        let state = if is_active { DownloadState::Downloading } else { DownloadState::Absent };
        let bytes = parts.iter().filter_map(|part| size(&part.path).or_else(|| size(&part.partial()))).sum();
        let error = download.and_then(|download| download.error.lock().clone());
        Ok(status(state, bytes, parts.iter().map(|part| part.bytes).sum(), error))
    }

    /// Starts or resumes the download, which goes on in the background.
    pub async fn download(&self, name: &str) -> Result<(), String> {
        let source = self.source(name)?;
        let lacks_a_part = source.parts().iter().any(|part| size(&part.path).is_none());
        let Some(url) = source.url.clone().filter(|_| lacks_a_part) else { return Ok(()) };
        let parts = describe_parts(&source).await?;
        let mut downloads = self.downloads.lock();
        if downloads.get(&url).is_some_and(|download| !download.ended.is_cancelled()) {
            return Ok(());
        }
        let download = Arc::new(Download { parts, ended: CancellationToken::new(), error: Mutex::default() });
        downloads.insert(url, download.clone());
        tokio::spawn(async move {
            let fetching = async {
                for part in download.parts.iter().filter(|part| size(&part.path).is_none()) {
                    fetch(part).await?;
                }
                anyhow::Ok(())
            };
            if let Some(Err(error)) = download.ended.run_until_cancelled(fetching).await {
                *download.error.lock() = Some(error.to_string());
            }
            download.ended.cancel();
        });
        Ok(())
    }

    pub fn pause(&self, name: &str) -> Result<(), String> {
        let download = self.source(name)?.url.and_then(|url| self.downloads.lock().get(&url).cloned());
        if let Some(download) = download {
            download.ended.cancel();
        }
        Ok(())
    }
}

/// Follows redirects, but stops at one that describes the file if only its headers are wanted.
async fn request(method: Method, url: &str, from: u64) -> anyhow::Result<Response> {
    let mut url: Url = url.parse()?;
    let unreachable =
        |cause: String| anyhow!("huggingface.co cannot be reached ({cause}). Check the connection, and try again.");
    for _ in 0..10 {
        let request =
            client_for(url.as_str()).map_err(|error| unreachable(error.detail))?.request(method.clone(), url.clone());
        let request = if from > 0 { request.header(header::RANGE, format!("bytes={from}-")) } else { request };
        // The files themselves are on another host, which must not get the token.
        let is_at_hub = super::hub().parse::<Url>().is_ok_and(|hub| hub.origin() == url.origin());
        let request = variable("HF_TOKEN").filter(|_| is_at_hub).into_iter().fold(request, RequestBuilder::bearer_auth);
        let response = timeout(PATIENCE, request.send()).await.map_err(|_| unreachable("no answer".into()))?;
        let response = response.map_err(|error| unreachable(crate::ModelError::of_transport(&error).detail))?;
        let status = response.status();
        let headers = response.headers();
        if status.is_success() || (method == Method::HEAD && headers.contains_key("x-linked-etag")) {
            return Ok(response);
        }
        let location = headers.get(header::LOCATION).filter(|_| status.is_redirection());
        let location = location.with_context(|| {
            format!("huggingface.co answered {status}. Check the name; a gated or private model needs HF_TOKEN.")
        })?;
        url = url.join(location.to_str()?)?;
    }
    bail!("huggingface.co redirects without end. Check any proxy in between.")
}

async fn describe_parts(source: &Source) -> Result<Vec<Remote>, String> {
    let mut parts = Vec::new();
    for Source { path, url } in source.parts() {
        parts.push(describe(url.unwrap_or_default(), path).await.map_err(|error| error.to_string())?);
    }
    Ok(parts)
}

async fn describe(url: String, path: PathBuf) -> anyhow::Result<Remote> {
    let response = request(Method::HEAD, &url, 0).await?;
    let header = |names: [&str; 2]| names.into_iter().find_map(|name| response.headers().get(name)?.to_str().ok());
    let sha256 =
        header(["x-linked-etag", "etag"]).map(|tag| tag.trim_start_matches("W/").trim_matches('"').to_lowercase());
    let sha256 = sha256.filter(|hex| hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit()));
    let bytes = header(["x-linked-size", "content-length"]).and_then(|bytes| bytes.parse().ok());
    let (sha256, bytes) = sha256
        .zip(bytes)
        .context("huggingface.co gives no size and checksum for that file. Check that it is a model.")?;
    Ok(Remote { url, path, bytes, sha256 })
}

async fn fetch(remote: &Remote) -> anyhow::Result<()> {
    let Remote { url, path, .. } = remote;
    let unwritable =
        |error: std::io::Error| anyhow!("{} cannot be written ({error}). Free some space, and resume.", path.display());
    let partial = remote.partial();
    std::fs::create_dir_all(path.parent().unwrap_or(path)).map_err(unwritable)?;
    let file = std::fs::File::options().create(true).append(true).open(&partial).map_err(unwritable)?;
    file.try_lock().map_err(|_| anyhow!("Another Codumentor is downloading this model. Wait for it."))?;
    let mut file = tokio::fs::File::from_std(file);
    let mut bytes = size(&partial).unwrap_or(0);
    if bytes < remote.bytes {
        let mut response = request(Method::GET, url, bytes).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            bytes = 0;
            file.set_len(0).await.map_err(unwritable)?;
        }
        while bytes < remote.bytes
            && let Ok(Ok(Some(chunk))) = timeout(PATIENCE, response.chunk()).await
        {
            file.write_all(&chunk).await.map_err(unwritable)?;
            bytes += chunk.len() as u64;
        }
        file.flush().await.and(file.sync_all().await).map_err(unwritable)?;
        ensure!(bytes >= remote.bytes, "The download broke off. Resume it: what has arrived is kept.");
    }
    let whole = partial.clone();
    let mut hasher = Sha256::new();
    let hasher = blocking(move || std::io::copy(&mut std::fs::File::open(whole)?, &mut hasher).map(|_| hasher)).await?;
    if format!("{:x}", hasher.finalize()) != remote.sha256 {
        std::fs::remove_file(&partial)?;
        bail!("The file does not match its checksum, and was removed. Download it again.");
    }
    std::fs::rename(partial, path).map_err(unwritable)
}
