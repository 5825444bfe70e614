//! An event's body as `type` and `data`. serde can derive that form too, but then reads it with two
//! copies of every event's code, which the page would have to download.

use super::{EventBody, PluginEvent};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::{Map, Value};

/// docs/api.md lists the types, and the data of each.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Envelope {
    pub r#type: String,
    #[cfg_attr(feature = "schema", schema(value_type = Object))]
    pub data: Value,
}

impl Envelope {
    pub fn of(body: &EventBody) -> serde_json::Result<Self> {
        if let EventBody::Plugin(PluginEvent { event_type, data }) = body {
            return Ok(Self { r#type: event_type.clone(), data: data.clone().into() });
        }
        if let EventBody::Unknown { event_type } = body {
            return Ok(Self { r#type: event_type.clone(), data: Map::new().into() });
        }
        let tagged = Map::deserialize(EventBody::serialize(body, serde_json::value::Serializer)?)?;
        let (r#type, data) = tagged.into_iter().next().unwrap_or_default();
        Ok(Self { r#type, data })
    }

    pub fn into_body(self) -> EventBody {
        let event_type = self.r#type;
        match self.data {
            Value::Object(data) if event_type.starts_with("plugin.") => {
                EventBody::Plugin(PluginEvent { event_type, data })
            }
            data => {
                let tagged = Map::from_iter([(event_type.clone(), data)]);
                EventBody::deserialize(Value::Object(tagged)).unwrap_or(EventBody::Unknown { event_type })
            }
        }
    }
}

impl Serialize for EventBody {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Envelope::of(self).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for EventBody {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Envelope::deserialize(deserializer).map(Envelope::into_body)
    }
}
