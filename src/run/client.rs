//! The few calls of the API that a turn needs.

use anyhow::{anyhow, bail};
use app::error::ErrorEnvelope;
use app::server::data_dir::Door;
use reqwest::{Method, RequestBuilder, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;

const GONE: &str = "The server stopped before the turn had ended. What it did is in the conversation.";

pub struct Client {
    http: reqwest::Client,
    door: Door,
}

/// A conversation's stream.
pub struct Events {
    response: Response,
    unread: Vec<u8>,
}

impl Client {
    pub fn new(door: Door) -> anyhow::Result<Self> {
        // The server is on this machine, and loading the system's certificates takes time.
        Ok(Self { http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, door })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        Ok(self.answer(self.request(Method::GET, path)).await?.json().await?)
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        Ok(self.answer(self.request(method, path).json(body)).await?.json().await?)
    }

    pub async fn events(&self, path: &str) -> anyhow::Result<Events> {
        Ok(Events { response: self.answer(self.request(Method::GET, path)).await?, unread: Vec::new() })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.door.url)).bearer_auth(&self.door.key)
    }

    async fn answer(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let unreachable =
            |_| anyhow!("The server at {} has the data folder, and does not answer. Try again.", self.door.url);
        let response = request.send().await.map_err(unreachable)?;
        if !response.status().is_success() {
            bail!("{}", response.json::<ErrorEnvelope>().await?.error.message);
        }
        Ok(response)
    }
}

impl Events {
    /// The JSON of the next event. Safe to cancel.
    pub async fn next(&mut self) -> anyhow::Result<String> {
        loop {
            // Our server writes each event as its id and one line of data. Heartbeats have no id.
            while let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let message = String::from_utf8(self.unread.drain(..end + 2).collect())?;
                if let Some(data) = message.lines().find_map(|line| line.strip_prefix("data: "))
                    && message.starts_with("id:")
                {
                    return Ok(data.to_owned());
                }
            }
            let chunk = self.response.chunk().await.ok().flatten().ok_or_else(|| anyhow!(GONE))?;
            self.unread.extend_from_slice(&chunk);
        }
    }
}
