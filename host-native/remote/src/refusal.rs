//! What an HTTP or S3 server means by an answer other than success.

use std::io::Read;
use std::time::{Duration, SystemTime};

use ureq::Body;
use ureq::http::{Method, Response, StatusCode, header};

use crate::Fault;

pub struct Refusal {
    pub status: StatusCode,
    /// The code in an S3 error, or nothing. The rest of the body is never shown, since it may quote the request.
    code: String,
    retry_after: Option<Duration>,
}

impl Refusal {
    pub fn of(response: Response<Body>) -> Self {
        let text = |name| response.headers().get(name)?.to_str().ok();
        let date = |name| httpdate::parse_http_date(text(name)?).ok();
        let seconds = text(header::RETRY_AFTER).and_then(|text| text.parse().ok());
        // A date is by the server's clock.
        let now = date(header::DATE).unwrap_or_else(SystemTime::now);
        let until = date(header::RETRY_AFTER).map(|then| then.duration_since(now));
        Self {
            status: response.status(),
            retry_after: (seconds.map(Duration::from_secs))
                .or(until.map(Result::unwrap_or_default)),
            code: error_code(response).unwrap_or_default(),
        }
    }

    /// The least that we should wait, if the server asks us to slow down.
    pub fn wait_asked_for(&self, method: &Method) -> Option<Duration> {
        // An answer to HEAD has no body in which to say why.
        let is_throttled = self.code == "SlowDown" || method == Method::HEAD;
        match self.status.as_u16() {
            429 => self.retry_after.or(Some(Duration::ZERO)),
            503 => (self.retry_after).or(is_throttled.then_some(Duration::ZERO)),
            _ => None,
        }
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 500 | 502..=504)
            || matches!(&self.code[..], "RequestTimeout" | "OperationAborted")
    }

    pub fn is_absence(&self) -> bool {
        matches!(self.status.as_u16(), 404 | 410) && self.code != "NoSuchBucket"
    }

    pub fn is_about_size(&self) -> bool {
        self.status == StatusCode::PAYLOAD_TOO_LARGE || self.code == "EntityTooLarge"
    }

    pub fn fault(&self, is_s3: bool) -> Fault {
        let hint = match (self.status.as_u16(), &self.code[..]) {
            (_, "RequestTimeTooSkewed") => "; check this machine's clock",
            (_, "AuthorizationQueryParametersError") => "; check AWS_REGION",
            (300..=399, _) if is_s3 => "; check AWS_REGION",
            (300..=399, _) => "; redirects are not followed, so name the address that it leads to",
            (401 | 403, _) if is_s3 => "; check the AWS credentials, which also need s3:ListBucket",
            (401 | 403, _) => "; check AUTO_CACHE_REMOTE_TOKEN or AUTO_CACHE_REMOTE_LOGIN",
            (405, _) => "; for a server that takes no uploads, set AUTO_CACHE_REMOTE_READ_ONLY=1",
            (409, _) if !is_s3 => "; a WebDAV server needs the folder to exist",
            _ => "",
        };
        let code = match self.code.is_empty() {
            true => String::new(),
            false => format!(" ({})", self.code),
        };
        Fault(format!("it answered {}{code}{hint}", self.status))
    }
}

fn error_code(response: Response<Body>) -> Option<String> {
    let mut text = String::new();
    let body = response.into_body().into_reader();
    body.take(8 << 10).read_to_string(&mut text).ok()?;
    let (code, _) = text.split_once("<Code>")?.1.split_once("</Code>")?;
    (code.len() < 40 && code.bytes().all(|byte| byte.is_ascii_alphabetic())).then(|| code.into())
}
