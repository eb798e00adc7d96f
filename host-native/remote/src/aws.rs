//! Reads AWS's variables and shared files with its own SDK, and gets the credentials that they lead to.
//!
//! No metadata service is ever asked.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use autocache::internal::Remote;
use aws_config::Region;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_runtime::env_config::EnvConfigValue;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_types::os_shim_internal::{Env, Fs};
use rusty_s3::Credentials;
use ureq::http::Request;
use url::Url;

use crate::keys::variable;
use crate::{Fault, Result, client, connection};

const MAX_STS_ANSWER: u64 = 1 << 20;

#[derive(Default)]
pub struct Settings {
    pub region: String,
    pub endpoint: Option<String>,
    /// Whether the profile asks for the bucket's name in the host's, if it says.
    pub is_virtual_hosted: Option<bool>,
    pub authorities: Option<PathBuf>,
    /// A public bucket needs none.
    pub credentials: Option<Credentials>,
}

/// The SDK's own message says only what kind of failure it was. The cause is last.
fn fault(error: impl Error) -> Fault {
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let cause = Vec::from_iter(cause.split_whitespace()).join(" ");
    Fault(format!("the AWS settings cannot be used: {cause}"))
}

impl Settings {
    pub fn load(timeout: Duration) -> Result<Self> {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build()?;
        runtime.block_on(Self::read(timeout))
    }

    async fn read(timeout: Duration) -> Result<Self> {
        let named = Remote::PROFILE_VARIABLES.into_iter().find_map(variable);
        let selected = Some(named.clone().unwrap_or("default".into()).into());
        let (files, variables, usual) = (Fs::real(), Env::real(), Default::default());
        let profiles = aws_config::profile::load(&files, &variables, &usual, selected);
        let profiles = profiles.await.map_err(fault)?;
        let setting = |name, key| variable(name).or_else(|| profiles.get(key).map(String::from));

        let ignores_endpoints = setting(
            "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
            "ignore_configured_endpoint_urls",
        );
        let endpoint = (Remote::ENDPOINT_VARIABLES.into_iter().find_map(variable)).or_else(|| {
            let setting = EnvConfigValue::new().profile("endpoint_url");
            let (value, _) = (setting.service_id("s3")).load(&variables, Some(&profiles))?;
            Some(value.into())
        });
        let mut for_s3 = profiles.get("s3").into_iter().flat_map(str::lines);
        let style = for_s3.find_map(|line| line.trim().strip_prefix("addressing_style"));
        let mut settings = Self {
            region: (variable("AWS_REGION").or_else(|| setting("AWS_DEFAULT_REGION", "region")))
                .unwrap_or("us-east-1".into()),
            endpoint: endpoint
                .filter(|_| !ignores_endpoints.is_some_and(|is| is.eq_ignore_ascii_case("true"))),
            is_virtual_hosted: (style.filter(|style| !style.ends_with("auto")))
                .map(|style| style.ends_with("virtual")),
            authorities: setting("AWS_CA_BUNDLE", "ca_bundle").map(PathBuf::from),
            credentials: credentials_in_variables()?,
        };
        if settings.credentials.is_none() {
            let credentials = settings.ask_providers(&profiles, named.is_some(), timeout);
            settings.credentials = credentials.await?;
        }
        Ok(settings)
    }

    /// `is_named` says that the user chose the profile, and so does not mean to go unsigned.
    async fn ask_providers(
        &self,
        profiles: &ProfileSet,
        is_named: bool,
        timeout: Duration,
    ) -> Result<Option<Credentials>> {
        let sts = SharedHttpConnector::new(Sts {
            timeout,
            authorities: self.authorities.clone(),
        });
        let config = ProviderConfig::without_region()
            .with_region(Some(Region::new(self.region.clone())))
            .with_http_client(http_client_fn(move |_, _| sts.clone()));
        let profile = profiles.selected_profile();
        let found = if variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
            let provider = WebIdentityTokenCredentialsProvider::builder().configure(&config);
            provider.build().provide_credentials().await
        } else if ["sso_session", "sso_start_url", "credential_source"]
            .iter()
            .any(|key| profiles.get(key).is_some())
        {
            return Err(Fault(format!(
                "the AWS profile `{profile}` needs a sign-on or a metadata service; \
                 `aws configure export-credentials --format env` gives its keys"
            )));
        } else {
            let provider = ProfileFileCredentialsProvider::builder().configure(&config);
            let provider = provider.profile_name(profile).build();
            provider.provide_credentials().await
        };
        match found {
            Ok(found) => Ok(Some(credentials(
                found.access_key_id(),
                found.secret_access_key(),
                found.session_token(),
            ))),
            Err(CredentialsError::CredentialsNotLoaded(_)) if !is_named => Ok(None),
            Err(CredentialsError::CredentialsNotLoaded(_)) => Err(Fault(format!(
                "the AWS profile `{profile}` has no credentials"
            ))),
            Err(error) => Err(fault(error)),
        }
    }
}

fn credentials(id: &str, secret: &str, token: Option<&str>) -> Credentials {
    match token {
        Some(token) => Credentials::new_with_token(id, secret, token),
        None => Credentials::new(id, secret),
    }
}

fn credentials_in_variables() -> Result<Option<Credentials>> {
    let token = variable("AWS_SESSION_TOKEN");
    match ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(variable) {
        [None, None] => Ok(None),
        [Some(id), Some(secret)] => Ok(Some(credentials(&id, &secret, token.as_deref()))),
        _ => Err(Fault(
            "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set".into(),
        )),
    }
}

/// Carries the SDK's requests to the service that grants a role.
#[derive(Debug)]
struct Sts {
    timeout: Duration,
    authorities: Option<PathBuf>,
}

impl Sts {
    fn send(&self, request: &HttpRequest) -> Result<HttpResponse> {
        // A metadata service is asked with other methods.
        if request.method() != "POST" {
            return Err(Fault("it needs a metadata service".into()));
        }
        let url = Url::parse(request.uri())?;
        let agent = connection::agent(&url, self.timeout, self.authorities.as_deref())?;
        let headers = request.headers().iter();
        let post = headers.fold(Request::post(url.as_str()), |post, (name, value)| {
            post.header(name, value)
        });
        let post = post.body(request.body().bytes().unwrap_or_default())?;
        let failed = |error| client::describe(error, self.timeout);
        let (head, body) = agent.run(post).map_err(failed)?.into_parts();
        let body = body.into_with_config().limit(MAX_STS_ANSWER).read_to_vec();
        let status = head.status.as_u16().try_into()?;
        Ok(HttpResponse::new(status, body.map_err(failed)?.into()))
    }
}

impl HttpConnector for Sts {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let failed =
            |Fault(why)| ConnectorError::user(format!("cannot assume the AWS role: {why}").into());
        HttpConnectorFuture::ready(self.send(&request).map_err(failed))
    }
}
