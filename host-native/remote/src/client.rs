//! The requests to an HTTP server or to S3.

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use autocache::internal::{Remote, RemoteState};
use autocache_core::remote::variables::{LOGIN, TOKEN};
use autocache_core::remote::{Credentials, Listed};
use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::request::Builder;
use ureq::http::{HeaderValue, Method, Request, Response, StatusCode, header};
use ureq::{Agent, Body, SendBody};
use url::Url;

use crate::backend::{Backend, Expected, Listable, Object, Put, Source, oversized};
use crate::connection::Route;
use crate::deadline::{SLOWEST, too_slow};
use crate::keys::secret;
use crate::refusal::Refusal;
use crate::s3::S3;
use crate::{Fault, Result, aws, certificate, connection};

pub const ATTEMPTS: u32 = 3;
const FIRST_BACKOFF_MS: u64 = 50;
/// The most that S3 takes in one PUT.
const MAX_S3_OBJECT: u64 = 5_000_000_000;
/// A transfer of at least this many bytes a second never times out. Dozens may share one link in a push or a pull.
const SLOWEST_SHARE: f64 = SLOWEST / 64.0;
/// This much of a body may still be in the system's buffers when we have written it.
const BUFFERED: u64 = 4 << 20;
/// We ask before sending a larger body. A server that refuses one closes the connection, and its answer would be lost.
const MAX_UNASKED: u64 = 64 << 10;
/// A page of a listing has at most a thousand objects.
const MAX_PAGE: u64 = 16 << 20;

enum Address {
    Http {
        base: Url,
        authorization: Option<HeaderValue>,
    },
    S3(S3),
}

pub struct Client {
    agent: Agent,
    address: Address,
    timeout: Duration,
    patience: Duration,
    /// Whether the server has answered 417 to `Expect`.
    rejects_expect: AtomicBool,
    /// Whether it has answered 400.
    was_request_bad: AtomicBool,
}

fn authorization(remote: &Remote) -> Result<Option<HeaderValue>> {
    // A request without credentials gives nothing away, and the server decides what it may do.
    let token = secret(TOKEN, remote.files.token.as_deref())?.filter(|text| !text.is_empty());
    let login = secret(LOGIN, remote.files.login.as_deref())?.filter(|text| !text.is_empty());
    let value = match (token, login) {
        (None, None) => return Ok(None),
        (Some(token), None) => format!("Bearer {token}"),
        (None, Some(login)) if login.contains(':') => {
            format!("Basic {}", BASE64_STANDARD.encode(login))
        }
        (None, Some(_)) => return Err(Fault("the login is not USER:PASSWORD".into())),
        (Some(_), Some(_)) => return Err(Fault("both a token and a login are set".into())),
    };
    let value = HeaderValue::try_from(value).map(Some);
    value.map_err(|_| Fault("the token is not one line of text".into()))
}

fn time_for(bytes: u64) -> Duration {
    Duration::from_secs_f64(bytes as f64 / SLOWEST_SHARE)
}

impl Client {
    pub fn new(state: &RemoteState, patience: Duration) -> Result<Self> {
        let (remote, route) = (state.remote, Route::ByVariables);
        let (agent, address) = match remote.url.strip_prefix("s3://") {
            Some(address) => {
                let settings = aws::Settings::load(remote.timeout, state.store.folder())?;
                let s3 = S3::new(address, &settings)?;
                let authorities = settings.authorities.as_deref();
                let agent = connection::agent(s3.base(), route, remote.timeout, authorities)?;
                (agent, Address::S3(s3))
            }
            None => {
                let base = Url::parse(&format!("{}/", remote.url))?;
                let authorization = authorization(remote)?;
                (
                    connection::agent(&base, route, remote.timeout, None)?,
                    Address::Http {
                        base,
                        authorization,
                    },
                )
            }
        };
        Ok(Self {
            agent,
            address,
            timeout: remote.timeout,
            patience,
            rejects_expect: AtomicBool::new(false),
            was_request_bad: AtomicBool::new(false),
        })
    }

    pub fn was_request_bad(&self) -> bool {
        self.was_request_bad.load(Ordering::Relaxed)
    }

    fn is_s3(&self) -> bool {
        matches!(self.address, Address::S3(_))
    }

    fn request(&self, method: Method, name: &str) -> Builder {
        let mut request = Request::builder().method(&method);
        // bazel-remote takes and gives an action's result as JSON only when it is asked to.
        let format = match name.starts_with("ac/") {
            true => "application/json",
            false => "application/octet-stream",
        };
        request = match method {
            Method::PUT => request.header(header::CONTENT_TYPE, format),
            _ if name.starts_with("ac/") => request.header(header::ACCEPT, format),
            _ => request,
        };
        match &self.address {
            Address::S3(s3) => request.uri(s3.url(&method, name).as_str()),
            Address::Http {
                base,
                authorization,
            } => authorization
                .iter()
                .fold(request.uri(format!("{base}{name}")), |request, value| {
                    request.header(header::AUTHORIZATION, value)
                }),
        }
    }

    /// A request with no body, whose answer may have one of `most` bytes.
    fn read(&self, method: Method, name: &str, most: u64) -> Result<Answer> {
        self.ask(&method, most, || self.request(method.clone(), name))
    }

    fn ask(&self, method: &Method, most: u64, request: impl Fn() -> Builder) -> Result<Answer> {
        self.retrying(method, || {
            let request = request()
                .header(header::ACCEPT_ENCODING, "identity")
                // Objects are replaced, so a proxy's copy may be old.
                .header(header::CACHE_CONTROL, "max-age=0");
            let request = (self.agent.configure_request(request.body(())?))
                .timeout_recv_response(Some(self.timeout))
                .timeout_global(Some(self.timeout + time_for(most)));
            self.agent.run(request.build())
        })
    }

    fn write(&self, name: &str, body: &mut dyn Source, expected: &Expected) -> Result<Answer> {
        let length = body.seek(io::SeekFrom::End(0))?;
        let answer = self.retrying(&Method::PUT, || {
            body.rewind()?;
            let mut request =
                (self.request(Method::PUT, name)).header(header::CONTENT_LENGTH, length);
            if length > MAX_UNASKED && !self.rejects_expect.load(Ordering::Relaxed) {
                request = request.header(header::EXPECT, "100-continue");
            }
            request = match expected {
                Expected::Anything => request,
                Expected::Nothing => request.header(header::IF_NONE_MATCH, "*"),
                Expected::Version(tag) => request.header(header::IF_MATCH, tag),
            };
            let request = request.body(SendBody::from_reader(body))?;
            let stall = Some(self.timeout + time_for(length.min(BUFFERED)));
            let request = (self.agent.configure_request(request))
                .timeout_per_read(stall)
                .timeout_per_write(stall)
                .timeout_global(Some(self.timeout + time_for(length)));
            self.agent.run(request.build())
        });
        Ok(answer?.map(|mut response| {
            // A connection is used again only once its answer has been read.
            let mut rest = response.body_mut().as_reader().take(8 << 10);
            let _ = io::copy(&mut rest, &mut io::sink());
            response
        }))
    }

    /// Sends a request again after a broken connection, and after a refusal that HTTP or S3 defines as temporary.
    fn retrying(
        &self,
        method: &Method,
        mut send: impl FnMut() -> Result<Response<Body>, ureq::Error>,
    ) -> Result<Answer> {
        let (mut attempts, mut failures, mut waited) = (0, 0, Duration::ZERO);
        loop {
            attempts += 1;
            let outcome = send().map(|response| match response.status().is_success() {
                true => Ok(response),
                false => Err(Refusal::of(response)),
            });
            let backoff = fastrand::u64(..=FIRST_BACKOFF_MS << attempts.min(6));
            let backoff = Duration::from_millis(backoff);
            let is_temporary = match &outcome {
                Ok(Ok(_)) => false,
                Ok(Err(refusal)) if let Some(asked) = refusal.wait_asked_for(method) => {
                    let wait = asked.saturating_add(backoff);
                    waited = waited.saturating_add(wait);
                    if waited <= self.patience {
                        std::thread::sleep(wait);
                        continue;
                    }
                    false
                }
                Ok(Err(refusal)) if refusal.status == StatusCode::EXPECTATION_FAILED => {
                    self.rejects_expect.store(true, Ordering::Relaxed);
                    true
                }
                Ok(Err(refusal)) if refusal.status == StatusCode::BAD_REQUEST => {
                    self.was_request_bad.store(true, Ordering::Relaxed);
                    refusal.is_temporary()
                }
                Ok(Err(refusal)) => refusal.is_temporary(),
                Err(ureq::Error::Io(error)) => matches!(
                    error.kind(),
                    BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
                ),
                Err(_) => false,
            };
            failures += 1;
            if !is_temporary || failures >= ATTEMPTS {
                return outcome.map_err(|error| describe(error, self.timeout));
            }
            std::thread::sleep(backoff);
        }
    }

    /// `None` if the answer says only that the object is not there.
    fn found(&self, answer: Answer) -> Result<Option<Response<Body>>> {
        match answer {
            Ok(response) if response.status() == StatusCode::OK => Ok(Some(response)),
            Ok(response) => Err(Refusal::of(response).fault(self.is_s3())),
            Err(refusal) if refusal.is_absence() => Ok(None),
            Err(refusal) => Err(refusal.fault(self.is_s3())),
        }
    }
}

type Answer = Result<Response<Body>, Refusal>;

impl Listable for Client {
    fn list(&self) -> Result<Vec<Listed>> {
        let (mut all, mut token) = (Vec::new(), None);
        while let Address::S3(s3) = &self.address {
            let request = || Request::get(s3.listing(token.as_deref()).as_str());
            let answer = self.ask(&Method::GET, MAX_PAGE, request)?;
            let body = answer.map_err(|refusal| refusal.fault(true))?.into_body();
            let page = body.into_with_config().limit(MAX_PAGE).read_to_string();
            let (listed, next) =
                s3.read_listing(&page.map_err(|error| describe(error, self.timeout))?)?;
            all.extend(listed);
            if next.is_none() || next == token {
                break;
            }
            token = next;
        }
        Ok(all)
    }

    fn remove(&self, name: &str) -> Result<()> {
        match self.read(Method::DELETE, name, 0)? {
            Err(refusal) if !refusal.is_absence() => {
                let Fault(why) = refusal.fault(true);
                Err(Fault(format!("{why}; removing needs s3:DeleteObject")))
            }
            _ => Ok(()),
        }
    }
}

impl Backend for Client {
    fn listable(&self) -> Option<&dyn Listable> {
        self.is_s3().then_some(self)
    }

    fn add_credentials(&self, all: &mut Credentials) {
        match &self.address {
            Address::S3(s3) => s3.add_credentials(all),
            Address::Http { authorization, .. } => {
                // A tool that logs its requests shows a login in this form.
                let encoded = authorization
                    .as_ref()
                    .and_then(|header| header.as_bytes().strip_prefix(b"Basic "));
                all.add(LOGIN, encoded.unwrap_or_default());
            }
        }
    }

    fn get(&self, name: &str, most: u64) -> Result<Option<Object<'_>>> {
        let Some(response) = self.found(self.read(Method::GET, name, most)?)? else {
            return Ok(None);
        };
        if response.body().content_length() > Some(most) {
            return Err(oversized(name));
        }
        let tag = response.headers().get(header::ETAG);
        // `If-Match` never matches a weak tag.
        let tag = tag.and_then(|tag| tag.to_str().ok().filter(|tag| !tag.starts_with("W/")));
        Ok(Some(Object {
            version: tag.map(String::from),
            body: Box::new(response.into_body().into_reader().take(most)),
        }))
    }

    fn has(&self, name: &str) -> Result<bool> {
        let answer = match self.read(Method::HEAD, name, 0)? {
            Err(refusal) if matches!(refusal.status.as_u16(), 405 | 501) => {
                self.read(Method::GET, name, 0)?
            }
            answer => answer,
        };
        Ok(self.found(answer)?.is_some())
    }

    fn put(&self, name: &str, body: &mut dyn Source) -> Result<Put> {
        if self.is_s3() && body.seek(io::SeekFrom::End(0))? > MAX_S3_OBJECT {
            return Ok(Put::TooLarge);
        }
        match self.write(name, body, &Expected::Anything)? {
            Ok(_) => Ok(Put::Stored),
            Err(refusal) if refusal.is_about_size() => Ok(Put::TooLarge),
            Err(refusal) => Err(refusal.fault(self.is_s3())),
        }
    }

    fn put_if(&self, name: &str, bytes: &[u8], expected: &Expected) -> Result<bool> {
        match self.write(name, &mut io::Cursor::new(bytes), expected)? {
            Ok(_) => Ok(true),
            // S3 answers 409 while another conditional write is under way, and 404 if the object has expired.
            Err(refusal) if matches!(refusal.status.as_u16(), 404 | 409 | 412) => Ok(false),
            Err(refusal) => Err(refusal.fault(self.is_s3())),
        }
    }
}

/// Describes `error` in our own words. Some of ureq's messages quote the URL, which for S3 holds the access key's id and the
/// token.
pub fn describe(error: ureq::Error, timeout: Duration) -> Fault {
    Fault(match error {
        ureq::Error::Timeout(_) => too_slow(timeout),
        ureq::Error::Io(error) => match error.get_ref().and_then(|it| it.downcast_ref()) {
            Some(error) => certificate::describe(error),
            None => error.to_string(),
        },
        ureq::Error::HostNotFound => "its host was not found".into(),
        ureq::Error::ConnectionFailed => "the connection failed".into(),
        ureq::Error::Rustls(error) => certificate::describe(&error),
        ureq::Error::ConnectProxyFailed(_) | ureq::Error::InvalidProxyUrl => {
            "the proxy failed; it has to allow CONNECT to the remote's port".into()
        }
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "its address is not valid".into(),
        _ => "its answer is not HTTP".into(),
    })
}
