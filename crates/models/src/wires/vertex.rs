//! Claude on Google's Vertex AI: Anthropic's format, with the model in the address.

use super::anthropic::Anthropic;
use super::{Parser, Wire};
use crate::endpoint::Facts;
use crate::{Endpoint, Prompt};
use protocol::Provider;
use serde_json::Value;

pub struct Vertex;

impl Wire for Vertex {
    fn provider(&self) -> Provider {
        Provider::named("anthropic-vertex")
    }

    fn label(&self) -> &'static str {
        "Anthropic Messages on Vertex AI"
    }

    fn listing_path(&self) -> Option<&'static str> {
        None
    }

    fn path(&self, endpoint: &Endpoint) -> String {
        format!("/publishers/anthropic/models/{}:streamRawPredict", endpoint.name)
    }

    fn efforts(&self) -> &'static [&'static str] {
        Anthropic.efforts()
    }

    fn marks_cache(&self, endpoint: &Endpoint, facts: &Facts) -> bool {
        Anthropic.marks_cache(endpoint, facts)
    }

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>, facts: &Facts) -> Value {
        let mut body = Anthropic.body(endpoint, prompt, facts);
        body.as_object_mut().map(|fields| fields.shift_remove("model"));
        body["anthropic_version"] = "vertex-2023-10-16".into();
        body
    }

    fn parser(&self) -> Box<dyn Parser> {
        Anthropic.parser()
    }
}
