//! GET, HEAD and PUT of one object, over HTTP or S3.

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use autocache::internal::Remote;
use ureq::http::{HeaderValue, Method, Request, Response, StatusCode, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, SendBody};
use url::{Host, Url};

use crate::deadline::{SLOWEST, too_slow};
use crate::keys::{secret, variable};
use crate::s3::S3;
use crate::{Fault, Result};

const ATTEMPTS: u32 = 3;
const FIRST_BACKOFF_MS: u64 = 50;
/// The most that S3 takes in one PUT.
const MAX_S3_OBJECT: u64 = 5_000_000_000;
const CONNECTIONS: usize = 32;

enum Address {
    Http {
        base: Url,
        token: Option<HeaderValue>,
    },
    S3(S3),
}

pub struct Client {
    agent: Agent,
    address: Address,
    timeout: Duration,
    /// The total size of the bodies that were sent and received.
    pub moved: AtomicU64,
}

pub trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Put {
    Stored,
    TooLarge,
}

impl Address {
    fn of(remote: &Remote) -> Result<Self> {
        if let Some(address) = remote.url.strip_prefix("s3://") {
            return S3::new(address, &variable).map(Self::S3);
        }
        let bearer = |token| HeaderValue::try_from(format!("Bearer {token}"));
        let token = secret("AUTO_CACHE_REMOTE_TOKEN", remote.token_file.as_deref())?.map(bearer);
        Ok(Self::Http {
            base: Url::parse(&format!("{}/", remote.url))?,
            token: token
                .transpose()
                .map_err(|_| Fault("the token is not one line of text".into()))?,
        })
    }
}

impl Client {
    pub fn new(remote: &Remote) -> Result<Self> {
        let (address, timeout) = (Address::of(remote)?, Some(remote.timeout));
        let base = match &address {
            Address::Http { base, .. } => base,
            Address::S3(s3) => s3.base(),
        };
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            // Redirects are not followed, so credentials never reach another address.
            .max_redirects(0)
            .user_agent(concat!("autocache/", env!("CARGO_PKG_VERSION")))
            .max_idle_connections(CONNECTIONS)
            .max_idle_connections_per_host(CONNECTIONS)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout);
        if is_loopback(base) {
            config = config.proxy(None);
        }
        // Reading the system's certificates takes milliseconds, so it is done only for HTTPS or a proxy, which may use HTTPS.
        if base.scheme() == "https" || (!is_loopback(base) && ureq::Proxy::try_from_env().is_some())
        {
            config = config.tls_config(tls());
        }
        Ok(Self {
            agent: config.build().new_agent(),
            address,
            timeout: remote.timeout,
            moved: AtomicU64::new(0),
        })
    }

    /// `None` if there is no such object. An object whose stated length is over `most` is refused without being read.
    pub fn get(&self, name: &str, most: u64) -> Result<Option<impl Read + '_>> {
        let response = self.call(Method::GET, name, most, None)?;
        if response.status() != StatusCode::OK {
            return self.absent(response).map(|()| None);
        }
        if response.body().content_length() > Some(most) {
            return Err(Fault(format!("its object {name} is larger than it can be")));
        }
        let body = response.into_body().into_reader().take(most);
        Ok(Some(Counting(body, &self.moved)))
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        let response = self.call(Method::HEAD, name, 0, None)?;
        match response.status() {
            StatusCode::OK => Ok(true),
            _ => self.absent(response).map(|()| false),
        }
    }

    pub fn put(&self, name: &str, body: &mut dyn Source) -> Result<Put> {
        let length = body.seek(io::SeekFrom::End(0))?;
        if length > MAX_S3_OBJECT && matches!(self.address, Address::S3(_)) {
            return Ok(Put::TooLarge);
        }
        let response = self.call(Method::PUT, name, length, Some(body))?;
        let status = response.status();
        let code = error_code(response);
        match status {
            StatusCode::PAYLOAD_TOO_LARGE => Ok(Put::TooLarge),
            _ if code.as_deref() == Some("EntityTooLarge") => Ok(Put::TooLarge),
            _ if status.is_success() => {
                self.moved.fetch_add(length, Ordering::Relaxed);
                Ok(Put::Stored)
            }
            _ => Err(self.refusal(status, code)),
        }
    }

    /// Sends a request. Retries after a broken connection, and after a status that both HTTP and S3 define as temporary.
    fn call(
        &self,
        method: Method,
        name: &str,
        length: u64,
        mut body: Option<&mut dyn Source>,
    ) -> Result<Response<Body>> {
        let mut attempt = 1;
        loop {
            let mut request = Request::builder().method(&method).uri(match &self.address {
                Address::S3(s3) => s3.url(&method, name).into(),
                Address::Http { base, .. } => format!("{base}{name}"),
            });
            if let Address::Http {
                token: Some(token), ..
            } = &self.address
            {
                request = request.header(header::AUTHORIZATION, token);
            }
            let whole = Some(self.timeout + Duration::from_secs_f64(length as f64 / SLOWEST));
            let outcome = match &mut body {
                None => self.run(request.body(()), whole),
                Some(body) => {
                    body.rewind()?;
                    request = request
                        .header(header::CONTENT_LENGTH, length)
                        .header(header::CONTENT_TYPE, "application/octet-stream");
                    // Ask before sending a large body. A server that refuses one closes the connection, and its answer would be
                    // lost.
                    if length > 64 << 10 {
                        request = request.header(header::EXPECT, "100-continue");
                    }
                    self.run(request.body(SendBody::from_reader(body)), whole)
                }
            };
            let is_temporary = match &outcome {
                Ok(response) => matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=504),
                Err(ureq::Error::Io(error)) => matches!(
                    error.kind(),
                    BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
                ),
                Err(_) => false,
            };
            if !is_temporary || attempt == ATTEMPTS {
                return outcome.map_err(|error| self.describe(error));
            }
            let backoff = fastrand::u64(..=FIRST_BACKOFF_MS << attempt);
            std::thread::sleep(Duration::from_millis(backoff));
            attempt += 1;
        }
    }

    fn run(
        &self,
        request: ureq::http::Result<Request<impl ureq::AsSendBody>>,
        whole: Option<Duration>,
    ) -> Result<Response<Body>, ureq::Error> {
        let request = self.agent.configure_request(request?);
        self.agent.run(request.timeout_global(whole).build())
    }

    /// Describes `error` in our own words. Some of ureq's messages quote the URL, which for S3 holds the access key's id and the
    /// token.
    fn describe(&self, error: ureq::Error) -> Fault {
        Fault(match error {
            ureq::Error::Timeout(_) => too_slow(self.timeout),
            ureq::Error::Io(error) => error.to_string(),
            ureq::Error::HostNotFound => "its host was not found".into(),
            ureq::Error::ConnectionFailed => "the connection failed".into(),
            ureq::Error::Rustls(error) => error.to_string(),
            ureq::Error::ConnectProxyFailed(_) | ureq::Error::InvalidProxyUrl => {
                "the proxy failed".into()
            }
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => "its address is not valid".into(),
            _ => "its answer is not HTTP".into(),
        })
    }

    /// Succeeds if `response` says only that the object is not there.
    fn absent(&self, response: Response<Body>) -> Result<()> {
        match (response.status(), error_code(response)) {
            (StatusCode::NOT_FOUND, code) if code.as_deref() != Some("NoSuchBucket") => Ok(()),
            (status, code) => Err(self.refusal(status, code)),
        }
    }

    fn refusal(&self, status: StatusCode, code: Option<String>) -> Fault {
        let hint = match (status.as_u16(), &self.address) {
            (300..=399, Address::S3(_)) => "; check AWS_REGION",
            (300..=399, _) => "; redirects are not followed, so name the address that it leads to",
            (401 | 403, Address::S3(_)) => {
                "; check the AWS credentials, which also need s3:ListBucket"
            }
            (401 | 403, _) => "; check AUTO_CACHE_REMOTE_TOKEN",
            _ => "",
        };
        let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
        Fault(format!("it answered {status}{code}{hint}"))
    }
}

/// The code in an S3 error. The rest of the body is never shown, since it may quote the request.
fn error_code(response: Response<Body>) -> Option<String> {
    let mut text = String::new();
    let body = response.into_body().into_reader();
    body.take(8 << 10).read_to_string(&mut text).ok()?;
    let (code, _) = text.split_once("<Code>")?.1.split_once("</Code>")?;
    (code.len() < 40 && code.bytes().all(|byte| byte.is_ascii_alphabetic())).then(|| code.into())
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Trusts the system's authorities, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` names.
// rustls prefers aws-lc for its post-quantum key exchange, but that takes minutes to build.
#[allow(deprecated)]
fn tls() -> TlsConfig {
    let found = rustls_native_certs::load_native_certs().certs;
    let roots = found
        .iter()
        .map(|root| Certificate::from_der(root).to_owned());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
        .build()
}

struct Counting<'a, R>(R, &'a AtomicU64);

impl<R: Read> Read for Counting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
