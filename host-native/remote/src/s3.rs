//! Where an `s3://` remote is, and the signature that each request to it carries.

use std::time::Duration;

use autocache_core::remote::Listed;
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use ureq::http::Method;
use url::Url;

use crate::aws::Settings;
use crate::{Fault, Result};

/// A request has to begin within this time. S3 allows the clocks to differ by as much.
const VALID_FOR: Duration = Duration::from_secs(15 * 60);

pub struct S3 {
    bucket: Bucket,
    prefix: String,
    /// A public bucket needs none.
    credentials: Option<Credentials>,
}

impl S3 {
    /// They may come from a process or a role, and so be in no variable or file.
    pub fn add_credentials(&self, all: &mut autocache_core::remote::Credentials) {
        if let Some(ours) = &self.credentials {
            all.add_variable(b"AWS_ACCESS_KEY_ID", ours.key().as_bytes());
            all.add_variable(b"AWS_SECRET_ACCESS_KEY", ours.secret().as_bytes());
            all.add_variable(
                b"AWS_SESSION_TOKEN",
                ours.token().unwrap_or_default().as_bytes(),
            );
        }
    }

    /// `address` is what follows `s3://`.
    pub fn new(address: &str, settings: &Settings) -> Result<Self> {
        let (name, prefix) = address.split_once('/').unwrap_or((address, ""));
        let (region, custom) = (settings.region.clone(), settings.endpoint.clone());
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
        // AWS's certificate does not cover the host name of a bucket that has dots in its name.
        let is_usual = custom.is_none() && !name.contains('.');
        let style = match settings.is_virtual_hosted.unwrap_or(is_usual) {
            true => UrlStyle::VirtualHost,
            false => UrlStyle::Path,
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
            credentials: settings.credentials.clone(),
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
            Method::DELETE => (self.bucket.delete_object(credentials, &object)).sign(VALID_FOR),
            _ => self.bucket.get_object(credentials, &object).sign(VALID_FOR),
        }
    }

    /// The address of one page of the listing. `token` comes from the page before.
    pub fn listing(&self, token: Option<&str>) -> Url {
        let mut action = self.bucket.list_objects_v2(self.credentials.as_ref());
        action.with_prefix(format!("{}v1-", self.prefix));
        if let Some(token) = token {
            action.with_continuation_token(token);
        }
        action.sign(VALID_FOR)
    }

    /// The objects on one page, and the token of the next if there is one.
    pub fn read_listing(&self, page: &str) -> Result<(Vec<Listed>, Option<String>)> {
        let page = ListObjectsV2::parse_response(page)
            .map_err(|_| Fault("its list of objects is not one that S3 would give".into()))?;
        let listed = page.contents.into_iter().filter_map(|object| {
            Some(Listed {
                name: object.key.strip_prefix(&self.prefix)?.into(),
                size: object.size?,
                written: humantime::parse_rfc3339(&object.last_modified?).ok()?,
            })
        });
        let next = page.next_continuation_token;
        Ok((listed.collect(), next.filter(|token| !token.is_empty())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(address: &str, region: &str, endpoint: Option<&str>) -> Result<String> {
        let settings = Settings {
            region: region.into(),
            endpoint: endpoint.map(String::from),
            ..Settings::default()
        };
        Ok(S3::new(address, &settings)?.url(&Method::GET, "o").into())
    }

    #[test]
    fn a_bucket_is_found_by_its_region_or_an_endpoint() {
        for (address, endpoint, expected) in [
            (
                "team/a/b",
                None,
                "https://team.s3.eu-west-1.amazonaws.com/a/b/o",
            ),
            (
                "a.team",
                None,
                "https://s3.eu-west-1.amazonaws.com/a.team/o",
            ),
            (
                "team/a",
                Some("http://127.0.0.1:9/s3"),
                "http://127.0.0.1:9/s3/team/a/o",
            ),
        ] {
            assert_eq!(url(address, "eu-west-1", endpoint).unwrap(), expected);
        }
    }

    #[test]
    fn wrong_settings_are_refused_without_being_shown() {
        for (region, endpoint) in [("secret/", None), ("a", Some("http://me:secret@127.0.0.1"))] {
            assert!(
                !url("team", region, endpoint)
                    .unwrap_err()
                    .0
                    .contains("secret")
            );
        }
    }
}
