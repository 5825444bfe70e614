//! The message of a turn, from the prompt and from what is piped in.

use super::printer::say;
use anyhow::{anyhow, bail, ensure};
use protocol::limits::MESSAGE_BYTES;
use std::io::{IsTerminal, Read};
use std::time::Duration;

/// A caller that leaves its pipe open would otherwise wait without a word.
const SILENT_FOR: Duration = Duration::from_secs(2);

pub async fn message(prompt: Option<&str>) -> anyhow::Result<String> {
    let prompt = prompt.map(str::trim).filter(|prompt| !matches!(*prompt, "" | "-"));
    let piped = if std::io::stdin().is_terminal() { String::new() } else { piped_text().await? };
    let piped = piped.trim_end();
    match prompt {
        Some(prompt) if piped.is_empty() => Ok(prompt.to_owned()),
        Some(prompt) => Ok(format!("{prompt}\n\n<piped-input>\n{piped}\n</piped-input>")),
        None if piped.is_empty() => bail!("There is nothing to ask. Give a prompt, or pipe one in."),
        None => Ok(piped.to_owned()),
    }
}

async fn piped_text() -> anyhow::Result<String> {
    let mut reading = std::pin::pin!(support::blocking(|| {
        let mut bytes = Vec::new();
        std::io::stdin().take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    }));
    let read = match tokio::time::timeout(SILENT_FOR, &mut reading).await {
        Ok(read) => read,
        Err(_) => {
            say("Waiting for standard input to end. If there is none to give, add < /dev/null.");
            reading.await
        }
    };
    let bytes = read.map_err(|error| anyhow!("Standard input cannot be read ({error}). Pipe in a file's text."))?;
    ensure!(
        bytes.len() <= MESSAGE_BYTES,
        "The piped input is over the limit of 4 MB. Save it in the workspace, and name the file."
    );
    let (text, _) = workspace::text::decode(&bytes)
        .ok_or_else(|| anyhow!("The piped input is not text. Name the file instead."))?;
    Ok(text.replace("\r\n", "\n"))
}
