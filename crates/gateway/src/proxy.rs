//! An HTTP proxy for one command.

use crate::route::{self, Failure, Gatekeeper, Route};
use crate::{join, relay};
use http_body_util::{Either, Empty, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::upgrade::Upgraded;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// Further ones wait.
const MAX_CONNECTIONS: usize = 256;

type Answer = Response<Either<Incoming, Full<Bytes>>>;
/// What a connection goes on with once it has stopped being HTTP.
type Sequel = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Dropping it closes every connection.
pub async fn serve(listener: TcpListener, keeper: Arc<impl Gatekeeper>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, keeper.clone()))),
                // The server has no file left to open.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn converse(stream: TcpStream, keeper: Arc<impl Gatekeeper>) {
    let next = Arc::new(Mutex::new(None));
    let service = service_fn(|request| {
        let keeper = keeper.clone();
        let next = next.clone();
        async move {
            let (answer, sequel) = forward(request, &*keeper).await.unwrap_or_else(|failure| (refusal(failure), None));
            if let Ok(mut next) = next.lock() {
                *next = sequel;
            }
            Ok::<_, Infallible>(answer)
        }
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    let _ = builder.half_close(true).serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    let sequel = next.lock().ok().and_then(|mut next| next.take());
    if let Some(sequel) = sequel {
        sequel.await;
    }
}

fn refusal(failure: Failure) -> Answer {
    let (status, text) = match failure {
        Failure::Refused(text) => (StatusCode::FORBIDDEN, text),
        Failure::Unreachable(text) => (StatusCode::BAD_GATEWAY, text),
    };
    let mut answer = Response::new(Either::Right(Full::from(text + "\n")));
    *answer.status_mut() = status;
    answer
}

pub fn broken(error: hyper::Error) -> Failure {
    Failure::Unreachable(format!("The connection broke: {error}."))
}

async fn forward(
    mut request: Request<Incoming>,
    keeper: &impl Gatekeeper,
) -> Result<(Answer, Option<Sequel>), Failure> {
    let uri = request.uri().clone();
    let is_tunnel = request.method() == Method::CONNECT;
    let misuse = || Failure::Refused("This is a proxy. It takes CONNECT, or a whole http:// address.".to_owned());
    let host = uri.host().filter(|_| is_tunnel || uri.scheme_str() == Some("http")).ok_or_else(misuse)?;
    let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
    let route = route::open(keeper, host, port, if is_tunnel { "https" } else { "http" }).await?;
    if is_tunnel {
        return tunnel(request, route).await;
    }
    // Many sites share an address, so the header must not name another than was allowed.
    let authority = uri.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
    request.headers_mut().insert(HOST, HeaderValue::try_from(authority).map_err(|_| misuse())?);
    request.headers_mut().remove(PROXY_AUTHORIZATION);
    let stream = address_to(route, &mut request);
    let (response, tunnel) = relay(request, stream).await.map_err(broken)?;
    Ok((response.map(Either::Left), tunnel.map(|tunnel| Box::pin(tunnel.run()) as Sequel)))
}

async fn tunnel(request: Request<Incoming>, route: Route) -> Result<(Answer, Option<Sequel>), Failure> {
    let target = request.uri().clone();
    let near = hyper::upgrade::on(request);
    let sequel: Sequel = match route {
        Route::Direct(stream) => Box::pin(join(near, stream)),
        Route::Upstream(stream, login) => Box::pin(join(near, through_upstream(stream, login, target).await?)),
    };
    Ok((Response::new(Either::Right(Full::default())), Some(sequel)))
}

/// Makes a request that has its whole address fit the connection.
pub fn address_to<Sent>(route: Route, request: &mut Request<Sent>) -> TcpStream {
    match route {
        Route::Direct(stream) => {
            *request.uri_mut() = request.uri().path_and_query().cloned().map_or_else(Uri::default, Uri::from);
            stream
        }
        Route::Upstream(stream, login) => {
            request.headers_mut().extend(login.map(|login| (PROXY_AUTHORIZATION, login)));
            stream
        }
    }
}

/// Has the server's own proxy connect to `target`, which is a host and a port.
pub async fn through_upstream(
    stream: TcpStream,
    login: Option<HeaderValue>,
    target: Uri,
) -> Result<TokioIo<Upgraded>, Failure> {
    let mut onward = Request::new(Empty::<Bytes>::new());
    *onward.method_mut() = Method::CONNECT;
    onward.headers_mut().extend(HeaderValue::try_from(target.to_string()).ok().map(|host| (HOST, host)));
    onward.headers_mut().extend(login.map(|login| (PROXY_AUTHORIZATION, login)));
    *onward.uri_mut() = target;
    let (response, _) = relay(onward, stream).await.map_err(broken)?;
    if !response.status().is_success() {
        return Err(Failure::Unreachable(format!("The server's own proxy answered {}.", response.status())));
    }
    Ok(TokioIo::new(hyper::upgrade::on(response).await.map_err(broken)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    /// It refuses every host, so nothing is looked up or connected to.
    #[derive(Default)]
    struct Refuser(Mutex<Vec<(String, u16)>>);

    impl Gatekeeper for Refuser {
        async fn admit(&self, host: &str, port: u16, _: route::Reach) -> Result<(), String> {
            self.0.lock().unwrap().push((host.to_owned(), port));
            Err("No.".to_owned())
        }
    }

    /// The proxy's answer, and what its keeper was asked.
    fn exchange(head: &str) -> (String, Vec<(String, u16)>) {
        let keeper = Arc::new(Refuser::default());
        let mut answer = Vec::new();
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let (stream, _) = listener.accept().await.unwrap();
            client.write_all(head.as_bytes()).await.unwrap();
            client.shutdown().await.unwrap();
            converse(stream, keeper.clone()).await;
            // A connection that is closed with a part of the request unread ends in a reset.
            let _ = client.read_to_end(&mut answer).await;
        });
        let asked = keeper.0.lock().unwrap().clone();
        (String::from_utf8_lossy(&answer).into_owned(), asked)
    }

    proptest! {
        #![proptest_config(seeded::config(100))]

        #[test]
        fn the_target_is_judged_whatever_the_headers_say(
            (method, scheme, path) in prop::sample::select(vec![("CONNECT", "", ""), ("GET", "http://", "/a@b:1")]),
            login in "(other\\.example(:1)?@)?",
            host in "[a-cA-C]{1,5}\\.example\\.?",
            port in 1..=u16::MAX,
            headers in "((Host|X-Forwarded-Host|Proxy-Authorization): [a-c.:é]{1,9}\r\n){0,2}",
        ) {
            let head = format!("{method} {scheme}{login}{host}:{port}{path} HTTP/1.1\r\n{headers}\r\n");
            let (answer, asked) = exchange(&head);
            prop_assert!(answer.starts_with("HTTP/1.1 403"), "{}", answer);
            prop_assert_eq!(asked, vec![(host.trim_end_matches('.').to_lowercase(), port)]);
        }

        #[test]
        fn no_head_gets_past_a_keeper_who_refuses(
            start in "(CONNECT |GET http://|GET https://|POST /|OPTIONS )",
            target in seeded::text(&["a", ".example", ".", ":", "80", "99999", "@", "/", "[::1]", "[", "%2e", "*"], 5),
            headers in seeded::text(&["Host: a\r\n", "Upgrade: b\r\n", "Content-Length: 1\r\n", "\r\n", ":"], 3),
        ) {
            let (answer, asked) = exchange(&format!("{start}{target} HTTP/1.1\r\n{headers}\r\n"));
            prop_assert!(answer.is_empty() || answer.starts_with("HTTP/1.1 4"), "{}", answer);
            for (host, _) in asked {
                prop_assert!(host.is_ascii() && !host.ends_with('.') && !host.contains(['@', '/', '%']), "{}", host);
            }
        }
    }
}
