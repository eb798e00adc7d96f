//! Reads AWS's variables and shared files with its own SDK, and gets the credentials that they lead to.

mod kept;
mod transport;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use autocache::internal::Remote;
use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_runtime::env_config::EnvConfigValue;
use aws_types::os_shim_internal::{Env, Fs};
use rusty_s3::Credentials;

use self::kept::{Kept, Keys};
use crate::keys::variable;
use crate::{Fault, Result};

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
    pub fn load(timeout: Duration, store: &Path) -> Result<Self> {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build()?;
        runtime.block_on(Self::read(timeout, store))
    }

    async fn read(timeout: Duration, store: &Path) -> Result<Self> {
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
            credentials: None,
        };
        let keys = match keys_in_variables()? {
            // A mistyped name must not lead on to the machine's own role.
            None if let Some(name) = named
                .as_ref()
                .filter(|it| profiles.get_profile(it).is_none()) =>
            {
                return Err(Fault(format!("there is no AWS profile `{name}`")));
            }
            None => {
                let kept = Kept::new(store);
                let signs_on = ["sso_session", "sso_start_url"].map(|key| profiles.get(key));
                let found = settings.find_keys(named, &kept, timeout).await;
                found.map_err(|Fault(why)| match signs_on {
                    [None, None] => Fault(why),
                    _ => Fault(format!("{why}; `aws sso login` may be needed")),
                })?
            }
            keys => keys,
        };
        settings.credentials = keys.map(|Keys { id, secret, token }| match token {
            Some(token) => Credentials::new_with_token(id, secret, token),
            None => Credentials::new(id, secret),
        });
        Ok(settings)
    }

    /// `named` is the profile that the user chose, who then does not mean to go unsigned.
    async fn find_keys(
        &self,
        named: Option<String>,
        kept: &Kept,
        timeout: Duration,
    ) -> Result<Option<Keys>> {
        if let Some(keys) = kept.get() {
            return Ok(keys);
        }
        let config = ProviderConfig::without_region()
            .with_http_client(transport::client(timeout, self.authorities.clone()));
        let region = Region::new(self.region.clone());
        let found = if variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
            let config = config.with_region(Some(region));
            let provider = WebIdentityTokenCredentialsProvider::builder().configure(&config);
            provider.build().provide_credentials().await
        } else {
            let chain = DefaultCredentialsChain::builder().configure(config);
            let profile = named.as_deref().unwrap_or("default");
            let chain = chain.region(region).profile_name(profile).build().await;
            chain.provide_credentials().await
        };
        match (found, named) {
            (Ok(found), _) => {
                let keys = Some(Keys {
                    id: found.access_key_id().into(),
                    secret: found.secret_access_key().into(),
                    token: found.session_token().map(String::from),
                });
                // Keys that never expire are not copied anywhere.
                if found.expiry().is_some() {
                    kept.set(keys.clone(), found.expiry());
                }
                Ok(keys)
            }
            (Err(CredentialsError::CredentialsNotLoaded(_)), None) => {
                // Finding that there is no metadata service can take a second.
                kept.set(None, None);
                Ok(None)
            }
            (Err(CredentialsError::CredentialsNotLoaded(_)), Some(profile)) => Err(Fault(format!(
                "the AWS profile `{profile}` has no credentials"
            ))),
            (Err(error), _) => Err(fault(error)),
        }
    }
}

fn keys_in_variables() -> Result<Option<Keys>> {
    let token = variable("AWS_SESSION_TOKEN");
    match ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(variable) {
        [None, None] => Ok(None),
        [Some(id), Some(secret)] => Ok(Some(Keys { id, secret, token })),
        _ => Err(Fault(
            "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set".into(),
        )),
    }
}
