//! Where an `s3://` remote is, and the signature that each request to it carries.
//!
//! Credentials come from variables or the shared credentials file. No metadata service is ever asked.

use std::path::PathBuf;
use std::time::Duration;

use autocache::internal::Remote;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use ureq::http::Method;
use url::Url;

use crate::{Fault, Result};

/// A request has to begin within this time. S3 allows the clocks to differ by as much.
const VALID_FOR: Duration = Duration::from_secs(15 * 60);

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct S3 {
    bucket: Bucket,
    prefix: String,
    /// A public bucket needs none.
    credentials: Option<Credentials>,
}

impl S3 {
    /// `address` is what follows `s3://`.
    pub fn new(address: &str, variable: Variables) -> Result<Self> {
        let (name, prefix) = address.split_once('/').unwrap_or((address, ""));
        let region = variable("AWS_REGION")
            .or_else(|| variable("AWS_DEFAULT_REGION"))
            .or_else(|| shared(variable, "config", "region"))
            .unwrap_or("us-east-1".into());
        // The bucket and the region both become part of a host name.
        let is_label = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        };
        if !is_label(name) || !is_label(&region) {
            return Err(Fault(
                "a bucket's name and its region hold only letters, digits, `-`, `.` and `_`".into(),
            ));
        }
        let custom = Remote::ENDPOINT_VARIABLES.into_iter().find_map(variable);
        // AWS's certificate does not cover the host name of a bucket that has dots in its name.
        let style = match custom.is_some() || name.contains('.') {
            true => UrlStyle::Path,
            false => UrlStyle::VirtualHost,
        };
        let suffix = if region.starts_with("cn-") { ".cn" } else { "" };
        let endpoint =
            custom.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com{suffix}"));
        let endpoint = Url::parse(&format!("{}/", endpoint.trim_end_matches('/'))).ok();
        let bucket = endpoint
            .filter(|url| url.username().is_empty() && url.password().is_none())
            .and_then(|url| Bucket::new(url, style, name.to_owned(), region).ok())
            .ok_or_else(|| {
                Fault("the S3 endpoint is not an address such as https://host:port".into())
            })?;
        Ok(Self {
            bucket,
            prefix: prefix
                .split('/')
                .filter(|part| !part.is_empty())
                .map(|part| format!("{part}/"))
                .collect(),
            credentials: credentials(variable)?,
        })
    }

    pub fn base(&self) -> &Url {
        self.bucket.base_url()
    }

    pub fn url(&self, method: &Method, name: &str) -> Url {
        let (object, credentials) = (format!("{}{name}", self.prefix), self.credentials.as_ref());
        match *method {
            Method::PUT => self.bucket.put_object(credentials, &object).sign(VALID_FOR),
            Method::HEAD => self
                .bucket
                .head_object(credentials, &object)
                .sign(VALID_FOR),
            _ => self.bucket.get_object(credentials, &object).sign(VALID_FOR),
        }
    }
}

fn credentials(variable: Variables) -> Result<Option<Credentials>> {
    let names = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
    ];
    let found = match names.map(variable) {
        [None, None, _] => {
            names.map(|name| shared(variable, "credentials", &name.to_ascii_lowercase()))
        }
        found => found,
    };
    match found {
        [None, None, _] => variable("AWS_PROFILE").map_or(Ok(None), |profile| {
            Err(Fault(format!(
                "the shared credentials file has no keys for AWS_PROFILE `{profile}`"
            )))
        }),
        [Some(id), Some(secret), None] => Ok(Some(Credentials::new(id, secret))),
        [Some(id), Some(secret), Some(token)] => {
            Ok(Some(Credentials::new_with_token(id, secret, token)))
        }
        _ => Err(Fault(
            "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set".into(),
        )),
    }
}

/// A setting of the current profile, from `~/.aws/credentials` or `~/.aws/config`.
fn shared(variable: Variables, file: &str, setting: &str) -> Option<String> {
    let profile = variable("AWS_PROFILE").unwrap_or("default".into());
    let (location, heading) = match (file, &profile[..]) {
        ("credentials", _) => ("AWS_SHARED_CREDENTIALS_FILE", format!("[{profile}]")),
        (_, "default") => ("AWS_CONFIG_FILE", "[default]".into()),
        _ => ("AWS_CONFIG_FILE", format!("[profile {profile}]")),
    };
    let home = || variable("HOME").or_else(|| variable("USERPROFILE"));
    let path = match variable(location) {
        Some(path) => PathBuf::from(path),
        None => PathBuf::from(home()?).join(".aws").join(file),
    };
    let text = std::fs::read_to_string(path).ok()?;
    let mut lines = text.lines().map(str::trim);
    lines.find(|line| *line == heading)?;
    let section = lines.take_while(|line| !line.starts_with('['));
    let mut pairs = section.filter_map(|line| line.split_once('='));
    pairs.find_map(|(name, value)| (name.trim() == setting).then(|| value.trim().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(address: &str, variables: &[(&str, &str)]) -> Result<String> {
        let variable = |name: &str| {
            variables
                .iter()
                .find(|set| set.0 == name)
                .map(|set| set.1.to_owned())
        };
        Ok(S3::new(address, &variable)?.url(&Method::GET, "o").into())
    }

    #[test]
    fn a_bucket_is_found_by_its_region_or_an_endpoint() {
        let (region, endpoint) = (
            ("AWS_REGION", "eu-west-1"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:9/s3"),
        );
        for (address, variables, expected) in [
            ("team", &[][..], "https://team.s3.us-east-1.amazonaws.com/o"),
            (
                "team/a/b",
                &[region],
                "https://team.s3.eu-west-1.amazonaws.com/a/b/o",
            ),
            (
                "a.team",
                &[region],
                "https://s3.eu-west-1.amazonaws.com/a.team/o",
            ),
            (
                "team/a",
                &[region, endpoint],
                "http://127.0.0.1:9/s3/team/a/o",
            ),
        ] {
            assert_eq!(url(address, variables).unwrap(), expected);
        }
    }

    #[test]
    fn wrong_settings_are_refused_without_being_shown() {
        for variable in [
            ("AWS_REGION", "secret/"),
            ("AWS_ENDPOINT_URL", "http://me:secret@127.0.0.1"),
            ("AWS_SECRET_ACCESS_KEY", "secret"),
        ] {
            assert!(!url("team", &[variable]).unwrap_err().0.contains("secret"));
        }
    }
}
