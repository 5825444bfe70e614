//! How server functions travel: as the plain JSON API that docs/api.md describes, not in Leptos's own encoding.

use crate::browser::http::{self, Method, Patience};
use crate::error::{ApiError, Result};
use leptos::server_fn::codec::JsonEncoding;
use leptos::server_fn::error::{FromServerFnError, ServerFnErrorErr};
use leptos::server_fn::{self, Protocol};
use send_wrapper::SendWrapper;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::marker::PhantomData;

#[cfg(feature = "ssr")]
pub use serving::Context;

/// The `protocol` of every server function: how it is sent, and who may call it.
pub struct Api<How, Who = SignedIn>(PhantomData<(How, Who)>);

pub trait Verb {
    const METHOD: Method;
    /// Whether the arguments are a JSON body. Otherwise they are the query.
    const HAS_BODY: bool;
    const PATIENCE: Patience = Patience::Short;
}

pub struct Get;
pub struct Delete;
pub struct Post;
pub struct Put;
/// A POST whose arguments are the query.
pub struct PostQuery;
/// A POST that waits on a model.
pub struct SlowPost;

impl Verb for Get {
    const METHOD: Method = Method::GET;
    const HAS_BODY: bool = false;
}

impl Verb for Delete {
    const METHOD: Method = Method::DELETE;
    const HAS_BODY: bool = false;
}

impl Verb for Post {
    const METHOD: Method = Method::POST;
    const HAS_BODY: bool = true;
}

impl Verb for Put {
    const METHOD: Method = Method::PUT;
    const HAS_BODY: bool = true;
}

impl Verb for PostQuery {
    const METHOD: Method = Method::POST;
    const HAS_BODY: bool = false;
}

impl Verb for SlowPost {
    const METHOD: Method = Method::POST;
    const HAS_BODY: bool = true;
    const PATIENCE: Patience = Patience::Long;
}

pub trait Guard {
    const NEEDS_OWNER: bool;
}

pub struct SignedIn;
pub struct OwnerOnly;

impl Guard for SignedIn {
    const NEEDS_OWNER: bool = false;
}

impl Guard for OwnerOnly {
    const NEEDS_OWNER: bool = true;
}

#[cfg(feature = "ssr")]
type Server = server_fn::axum::AxumServerFnBackend;
#[cfg(not(feature = "ssr"))]
type Server = server_fn::mock::BrowserMockServer;
type Request = <Server as server_fn::server::Server<ApiError>>::Request;
type Response = <Server as server_fn::server::Server<ApiError>>::Response;

impl<How, Who, Input, Output, Client> Protocol<Input, Output, Client, Server, ApiError> for Api<How, Who>
where
    How: Verb,
    Who: Guard,
    Input: Serialize + DeserializeOwned + Send,
    Output: Serialize + DeserializeOwned + Send,
    Client: server_fn::client::Client<ApiError>,
{
    const METHOD: Method = How::METHOD;

    #[cfg(feature = "ssr")]
    async fn run_server<Function, Call>(request: Request, function: Function) -> Result<Response>
    where
        Function: Fn(Input) -> Call + Send,
        Call: Future<Output = Result<Output>> + Send,
    {
        use axum::response::IntoResponse;

        // Leptos gives every error the status 500, so the errors are made into responses here.
        let outcome = match serving::admit(request, Who::NEEDS_OWNER, How::HAS_BODY).await {
            Ok(input) => function(input).await,
            Err(refusal) => Err(refusal),
        };
        Ok(outcome.map(axum::Json).into_response())
    }

    #[cfg(not(feature = "ssr"))]
    async fn run_server<Function, Call>(_: Request, _: Function) -> Result<Response>
    where
        Function: Fn(Input) -> Call + Send,
        Call: Future<Output = Result<Output>> + Send,
    {
        unreachable!("the page serves no requests")
    }

    fn run_client(path: &str, input: Input) -> impl Future<Output = Result<Output>> + Send {
        let arguments = serde_json::to_value(input).unwrap_or_default();
        let request = if How::HAS_BODY {
            http::Request::new(How::METHOD, path).json(&arguments)
        } else {
            http::Request::new(How::METHOD, path).query(&arguments)
        };
        // The page has one thread, so the future never leaves it.
        SendWrapper::new(request.patience(How::PATIENCE).send())
    }
}

impl FromServerFnError for ApiError {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        Self::new(500, "internal", error.to_string())
    }
}

#[cfg(feature = "ssr")]
mod serving {
    use crate::error::{ApiError, Result};
    use crate::server::http::site::Site;
    use crate::server::http::site::extract::{Body, Caller, Owner, Query};
    use axum::extract::{FromRequest, FromRequestParts, Request};
    use leptos::prelude::{provide_context, use_context};
    use protocol::User;
    use serde::de::DeserializeOwned;
    use std::sync::Arc;

    /// What the body of a server function works with. Only a request that passed its guard has one.
    #[derive(Clone)]
    pub struct Context {
        pub site: Arc<Site>,
        pub user: User,
    }

    impl Context {
        pub fn get() -> Result<Self> {
            use_context().ok_or_else(|| ApiError::internal("a server function was called outside a request"))
        }
    }

    /// Checks the caller before their arguments are read, so that a refusal says nothing about those.
    pub async fn admit<Input: DeserializeOwned>(request: Request, needs_owner: bool, has_body: bool) -> Result<Input> {
        let (mut parts, body) = request.into_parts();
        let Caller(user) = Caller::from_request_parts(&mut parts, &()).await?;
        if needs_owner {
            Owner::from_request_parts(&mut parts, &()).await?;
        }
        let site = parts.extensions.remove().ok_or_else(|| ApiError::internal("the request names no site"))?;
        provide_context(Context { site, user });
        if has_body {
            Ok(Body::from_request(Request::from_parts(parts, body), &()).await?.0)
        } else {
            Ok(Query::from_request_parts(&mut parts, &()).await?.0)
        }
    }
}
