//! Starting, watching and stopping llama-server.

use super::{Local, Source};
use crate::ModelConfig;
use crate::http::client_for;
use process::{Helper, Leftovers, Supervised};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use support::random_text;

const DEFAULT_WINDOW: u64 = 32_768;
const LOAD_TIME: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Address {
    pub base_url: String,
    /// Loopback is open to every account and web page on the machine.
    pub key: String,
}

pub struct Running {
    arguments: Vec<String>,
    address: Address,
    process: Supervised,
    is_loaded: bool,
}

pub fn program() -> Option<PathBuf> {
    which::which(std::env::var_os("CODUMENTOR_LLAMA_SERVER").unwrap_or_else(|| "llama-server".into())).ok()
}

impl Running {
    fn serves(&mut self, arguments: &[String]) -> bool {
        self.arguments == arguments && matches!(self.process.0.try_wait(), Ok(None))
    }
}

impl Local {
    fn arguments(&self, model: &ModelConfig) -> Result<Vec<String>, String> {
        let mut parts = self.source(&model.name)?.parts();
        if let Some(Source { path, .. }) = parts.iter().find(|part| !part.path.is_file()) {
            return Err(format!(
                "The model file {} is not there. Download it in Settings, or check the path.",
                path.display()
            ));
        }
        let path = parts.swap_remove(0).path;
        let window = model.context_window.map_or(DEFAULT_WINDOW, u64::from).to_string();
        // One slot has the whole window. The cache brings a conversation back after a side job, and
        // by default would take 8 GB alone.
        let own = [
            "--model",
            &path.to_string_lossy(),
            "--ctx-size",
            &window,
            "--parallel",
            "1",
            "--cache-ram",
            "1024",
            "--jinja",
        ];
        Ok(own.into_iter().map(str::to_owned).chain(model.server_args.iter().cloned()).collect())
    }

    pub fn is_running(&self, model: &ModelConfig) -> bool {
        let Ok(arguments) = self.arguments(model) else { return false };
        let Ok(mut running) = self.running.try_lock() else { return false };
        running.as_mut().is_some_and(|running| running.is_loaded && running.serves(&arguments))
    }

    /// Starts the model's server unless it is up, which also replaces one that has died.
    pub async fn serve(&self, model: &ModelConfig) -> Result<Address, String> {
        let arguments = self.arguments(model)?;
        let mut slot = self.running.lock().await;
        if let Some(mut old) = slot.take_if(|running| !running.serves(&arguments)) {
            let _ = old.process.stop().await;
        }
        let log = self.folder.join("llama-server.log");
        // In the slot while it loads, so that a caller who gives up does not take it along.
        let running = match &mut *slot {
            Some(running) => running,
            empty => {
                let program = program().ok_or(
                    "llama-server is not installed. Get llama.cpp (brew install llama.cpp, \
                     or conda-forge's llama.cpp) and put it on PATH.",
                )?;
                let started = start(&self.helper, &program, arguments, &log)
                    .map_err(|error| format!("llama-server cannot be started: {error}."))?;
                empty.insert(started)
            }
        };
        running.is_loaded =
            running.is_loaded || matches!(tokio::time::timeout(LOAD_TIME, loads(running)).await, Ok(true));
        if !running.is_loaded {
            *slot = None;
            let output = std::fs::read(&log).unwrap_or_default();
            let output = String::from_utf8_lossy(&output);
            let complaint = output.lines().find(|line| line.to_lowercase().contains("error")).or(output.lines().last());
            return Err(format!(
                "llama-server did not load the model ({}). Check the file and the free memory; the log is {}.",
                complaint.unwrap_or("no output").trim(),
                log.display()
            ));
        }
        Ok(running.address.clone())
    }
}

fn start(helper: &Helper, program: &Path, arguments: Vec<String>, log: &Path) -> io::Result<Running> {
    std::fs::create_dir_all(log.parent().unwrap_or(log))?;
    let log = std::fs::File::create(log)?;
    let key = random_text(32);
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut command = helper.supervised(program, Leftovers::Ignore);
    command.args(&arguments).args(["--host", "127.0.0.1", "--port", &port.to_string()]).env("LLAMA_API_KEY", &key);
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    let address = Address { base_url: format!("http://127.0.0.1:{port}/v1"), key };
    Ok(Running { arguments, address, process: Supervised::spawn(command)?, is_loaded: false })
}

/// Waits until the server is healthy, or has exited.
async fn loads(running: &mut Running) -> bool {
    let url = format!("{}/health", running.address.base_url.trim_end_matches("/v1"));
    while let Ok(None) = running.process.0.try_wait()
        && let Ok(client) = client_for(&url)
    {
        if client.get(&url).send().await.is_ok_and(|response| response.status().is_success()) {
            return true;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    false
}
