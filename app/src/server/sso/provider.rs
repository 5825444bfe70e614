//! Speaking OpenID Connect to the provider. Its description and its keys are fetched for each exchange, which is how a
//! new key is picked up.

use super::SsoError;
use crate::server::config::Oidc;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreErrorResponseType, CoreProviderMetadata, CoreTokenResponse,
};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    RefreshToken, RequestTokenError, Scope, StandardErrorResponse, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::error::Error;
use std::time::Duration;

pub const CALLBACK: &str = "/login/sso/callback";
const PATIENCE: Duration = Duration::from_secs(10);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// What a browser keeps between leaving for the provider and coming back.
#[derive(Serialize, Deserialize)]
pub struct Departure {
    pub state: String,
    nonce: String,
    verifier: String,
}

/// What the provider says of someone.
pub struct Testimony {
    pub subject: String,
    pub name: String,
    pub groups: Vec<String>,
    pub refresh_token: Option<String>,
}

pub struct Refreshed(CoreTokenResponse);

impl Refreshed {
    pub fn refresh_token(&self) -> Option<&str> {
        self.0.refresh_token().map(|token| token.secret().as_str())
    }
}

pub struct Provider<'a> {
    config: &'a Oidc,
    client: Client,
    http: reqwest::Client,
}

fn in_words(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |own| (*own).source());
    support::clip(&causes.map(ToString::to_string).collect::<Vec<_>>().join(": "), 300)
}

fn unreachable(error: impl Error) -> SsoError {
    SsoError::Unreachable(in_words(&error))
}

/// Only `invalid_grant` says something of the user. Any other error may pass.
fn refusal<Cause: Error>(error: RequestTokenError<Cause, StandardErrorResponse<CoreErrorResponseType>>) -> SsoError {
    match &error {
        RequestTokenError::ServerResponse(answer) if *answer.error() == CoreErrorResponseType::InvalidGrant => {
            SsoError::Refused("the provider no longer accepts this sign-in".to_owned())
        }
        // Its own text would quote the answer, which may hold tokens.
        RequestTokenError::Parse(..) => SsoError::Unreachable("its answer cannot be read".to_owned()),
        _ => SsoError::Unreachable(in_words(&error)),
    }
}

async fn send(http: reqwest::Client, request: HttpRequest) -> Result<HttpResponse, reqwest::Error> {
    let answer = http.execute(request.try_into()?).await?;
    let mut response = HttpResponse::default();
    *response.status_mut() = answer.status();
    *response.headers_mut() = answer.headers().clone();
    *response.body_mut() = answer.bytes().await?.into();
    Ok(response)
}

impl<'a> Provider<'a> {
    pub async fn discover(config: &'a Oidc) -> Result<Self, SsoError> {
        let http = models::client_builder(&config.issuer).timeout(PATIENCE).build().map_err(unreachable)?;
        let issuer = IssuerUrl::new(config.issuer.clone()).map_err(unreachable)?;
        let sender = |request| send(http.clone(), request);
        let metadata = CoreProviderMetadata::discover_async(issuer, &sender).await.map_err(unreachable)?;
        let secret = config.client_secret.clone().map(ClientSecret::new);
        let callback = RedirectUrl::new(config.url.trim_end_matches('/').to_owned() + CALLBACK).map_err(unreachable)?;
        let client = CoreClient::from_provider_metadata(metadata, ClientId::new(config.client_id.clone()), secret);
        Ok(Self { config, client: client.set_redirect_uri(callback), http })
    }

    /// With the address to send the browser to.
    pub fn depart(&self) -> (String, Departure) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let mut request = self.client.authorize_url(flow, CsrfToken::new_random, Nonce::new_random);
        let scopes = self.config.scopes().into_iter().filter(|scope| scope != "openid");
        request = request.add_scopes(scopes.map(Scope::new)).set_pkce_challenge(challenge);
        if let Some(prompt) = self.config.prompt() {
            request = request.add_extra_param("prompt", prompt);
        }
        let (url, state, nonce) = request.url();
        let departure =
            Departure { state: state.into_secret(), nonce: nonce.secret().clone(), verifier: verifier.into_secret() };
        (url.into(), departure)
    }

    pub async fn redeem(&self, code: String, departure: Departure) -> Result<Testimony, SsoError> {
        let request = self.client.exchange_code(AuthorizationCode::new(code)).map_err(unreachable)?;
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(departure.verifier));
        let tokens = request.request_async(&|request| send(self.http.clone(), request)).await.map_err(refusal)?;
        let claims = self.verified_claims(&tokens, Some(Nonce::new(departure.nonce)))?;
        let claims = claims.ok_or_else(|| SsoError::Refused("the provider sent no ID token".to_owned()))?;
        let subject = claims["sub"].as_str().unwrap_or_default().to_owned();
        self.testimony(&tokens, subject, Some(claims)).await
    }

    pub async fn refresh(&self, refresh_token: String) -> Result<Refreshed, SsoError> {
        let token = RefreshToken::new(refresh_token);
        let request = self.client.exchange_refresh_token(&token).map_err(unreachable)?;
        let tokens = request.request_async(&|request| send(self.http.clone(), request)).await.map_err(refusal)?;
        Ok(Refreshed(tokens))
    }

    pub async fn testimony_after(&self, Refreshed(tokens): Refreshed, subject: &str) -> Result<Testimony, SsoError> {
        self.testimony(&tokens, subject.to_owned(), self.verified_claims(&tokens, None)?).await
    }

    /// Checks the signature, the issuer, the audience and the expiry, and the nonce if there is one.
    fn verified_claims(&self, tokens: &CoreTokenResponse, nonce: Option<Nonce>) -> Result<Option<Value>, SsoError> {
        let Some(token) = tokens.id_token() else { return Ok(None) };
        let verifier = self.client.id_token_verifier();
        let verified = match &nonce {
            Some(nonce) => token.claims(&verifier, nonce),
            None => token.claims(&verifier, |_: Option<&Nonce>| Ok(())),
        };
        verified.map_err(|error| SsoError::Refused(format!("the ID token is not valid ({})", in_words(&error))))?;
        // The crate knows only the standard claims, and groups are none.
        let payload = token.to_string().split('.').nth(1).and_then(|part| URL_SAFE_NO_PAD.decode(part).ok());
        Ok(payload.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    async fn testimony(
        &self,
        tokens: &CoreTokenResponse,
        subject: String,
        claims: Option<Value>,
    ) -> Result<Testimony, SsoError> {
        let claims = match (claims, self.client.user_info_url()) {
            (Some(claims), url) if url.is_none() || self.groups_in(&claims).is_some() => claims,
            (_, Some(url)) => {
                let request = self.http.get(url.as_str()).bearer_auth(tokens.access_token().secret());
                let answer = request.send().await.and_then(reqwest::Response::error_for_status);
                answer.map_err(unreachable)?.json().await.map_err(unreachable)?
            }
            (_, None) => return Err(SsoError::Refused("the provider names no groups".to_owned())),
        };
        if claims["sub"] != subject.as_str() {
            return Err(SsoError::Refused("the provider spoke of someone else".to_owned()));
        }
        let has_letters = |name: &&str| name.contains(|sign: char| sign.is_ascii_alphanumeric());
        let name =
            ["preferred_username", "email", "name"].iter().find_map(|claim| claims[claim].as_str().filter(has_letters));
        Ok(Testimony {
            name: name.unwrap_or(&subject).to_owned(),
            groups: self.groups_in(&claims).unwrap_or_default(),
            refresh_token: tokens.refresh_token().map(|token| token.secret().clone()),
            subject,
        })
    }

    /// The claim's name may lead into an object, as `realm_access.roles` does.
    fn groups_in(&self, claims: &Value) -> Option<Vec<String>> {
        let name = self.config.groups_claim();
        match claims.get(name).or_else(|| claims.pointer(&format!("/{}", name.replace('.', "/"))))? {
            Value::String(only) => Some(vec![only.clone()]),
            Value::Array(all) => Some(all.iter().filter_map(Value::as_str).map(str::to_owned).collect()),
            _ => None,
        }
    }
}
