//! Carries the SDK's requests to the services that give out credentials.

use std::path::PathBuf;
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use ureq::http::Request;
use url::Url;

use crate::connection::{self, Route};
use crate::{Fault, Result, client};

const MAX_ANSWER: u64 = 1 << 20;

#[derive(Debug)]
struct Transport {
    timeout: Duration,
    authorities: Option<PathBuf>,
}

/// The SDK may ask for less than `timeout`, as it does for a metadata service that may not be there.
pub fn client(timeout: Duration, authorities: Option<PathBuf>) -> SharedHttpClient {
    http_client_fn(move |asked, _| {
        SharedHttpConnector::new(Transport {
            timeout: asked.read_timeout().unwrap_or(timeout).min(timeout),
            authorities: authorities.clone(),
        })
    })
}

impl Transport {
    fn send(&self, request: &HttpRequest) -> Result<HttpResponse> {
        let url = Url::parse(request.uri())?;
        // Only a container's or an instance's own service is asked in the clear. A proxy would see the keys, or give its own.
        let route = match url.scheme() {
            "https" => Route::ByVariables,
            _ => Route::Direct,
        };
        let agent = connection::agent(&url, route, self.timeout, self.authorities.as_deref())?;
        let head = Request::builder()
            .method(request.method())
            .uri(url.as_str());
        let headers = request.headers().iter();
        let head = headers.fold(head, |head, (name, value)| head.header(name, value));
        let answer = match request.method() {
            "GET" => agent.run(head.body(())?),
            _ => agent.run(head.body(request.body().bytes().unwrap_or_default())?),
        };
        let failed = |error| client::describe(error, self.timeout);
        let (head, body) = answer.map_err(failed)?.into_parts();
        let body = body.into_with_config().limit(MAX_ANSWER).read_to_vec();
        let status = head.status.as_u16().try_into()?;
        let mut response = HttpResponse::new(status, body.map_err(failed)?.into());
        for (name, value) in &head.headers {
            let (name, value) = (name.to_string(), value.to_str()?.to_owned());
            response.headers_mut().try_append(name, value)?;
        }
        Ok(response)
    }
}

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let failed = |Fault(why)| {
            ConnectorError::user(format!("the service that has the credentials: {why}").into())
        };
        HttpConnectorFuture::ready(self.send(&request).map_err(failed))
    }
}
