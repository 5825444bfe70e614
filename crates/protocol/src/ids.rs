//! A type for each kind of id, so that one cannot be passed for another. On the wire they are plain values.

use serde::{Deserialize, Serialize};
use std::fmt;

macro_rules! text_id {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    };
}

macro_rules! number_id {
    ($name:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

text_id!(ConversationId);
text_id!(TurnId);
text_id!(
    /// Of one reply of a model.
    MessageId
);
text_id!(CallId);
text_id!(
    /// Of a request for approval.
    RequestId
);
text_id!(
    /// Of a row of the transcript.
    ItemId
);
text_id!(ProjectId);
text_id!(QuestionId);
text_id!(AttachmentId);
text_id!(FolderJobId);
text_id!(TokenId);
number_id!(UserId);
number_id!(MemoryId);
number_id!(CommentId);

impl UserId {
    /// Every store starts with this user, whom the owner's token signs in.
    pub const OWNER: Self = Self(1);
}

impl ItemId {
    pub fn of_call(call_id: &CallId) -> Self {
        Self(format!("call-{call_id}"))
    }

    pub fn of_message(message_id: &MessageId) -> Self {
        Self(format!("message-{message_id}"))
    }
}
