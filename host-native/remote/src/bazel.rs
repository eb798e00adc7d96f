//! An HTTP remote that may be bazel-remote, which takes only names of the forms `cas/SHA256` and `ac/SHA256`.
//!
//! There an object's bytes go to `cas/`, under their own hash. Under the hash of the object's name, `ac/` has an action's result
//! that gives those bytes as its standard output. The server checks both, and hides a result whose bytes it has evicted.

use std::io::{self, Cursor, Read};
use std::sync::OnceLock;

use autocache_core::remote::Credentials;
use ring::digest::{Context, SHA256, digest};
use serde_json::{Value, json};

use crate::Result;
use crate::backend::{Backend, Expected, Object, Put, Source};
use crate::client::Client;

/// An action's result of ours is far smaller.
const MAX_RESULT: u64 = 64 << 10;

/// A plain server, until it has answered 400 to one of our names and has taken one of bazel-remote's.
pub struct Server {
    client: Client,
    is_bazel: OnceLock<bool>,
}

fn action_of(name: &str) -> String {
    format!("ac/{}", hex::encode(digest(&SHA256, name.as_bytes())))
}

impl Server {
    pub fn new(client: Client) -> Self {
        let is_bazel = OnceLock::new();
        Self { client, is_bazel }
    }

    /// Calls `request` with the backend that the server understands.
    fn with<'a, T>(
        &'a self,
        name: &str,
        mut request: impl FnMut(Layout<'a>) -> Result<T>,
    ) -> Result<T> {
        let client = &self.client;
        if self.is_bazel.get() != Some(&true) {
            let plain = request(Layout::Plain(client));
            let takes_actions = || client.was_request_bad() && client.has(&action_of(name)).is_ok();
            if !self
                .is_bazel
                .get_or_init(|| plain.is_err() && takes_actions())
            {
                return plain;
            }
        }
        request(Layout::Bazel(client))
    }
}

enum Layout<'a> {
    Plain(&'a Client),
    Bazel(&'a Client),
}

impl Backend for Server {
    fn get(&self, name: &str, most: u64) -> Result<Option<Object<'_>>> {
        self.with(name, |layout| match layout {
            Layout::Plain(client) => client.get(name, most),
            Layout::Bazel(client) => get(client, name, most),
        })
    }

    fn has(&self, name: &str) -> Result<bool> {
        self.with(name, |layout| match layout {
            Layout::Plain(client) => client.has(name),
            Layout::Bazel(client) => client.has(&action_of(name)),
        })
    }

    fn put(&self, name: &str, body: &mut dyn Source) -> Result<Put> {
        self.with(name, |layout| match layout {
            Layout::Plain(client) => client.put(name, body),
            Layout::Bazel(client) => put(client, name, body),
        })
    }

    fn put_if(&self, name: &str, bytes: &[u8], expected: &Expected) -> Result<bool> {
        self.with(name, |layout| match layout {
            Layout::Plain(client) => client.put_if(name, bytes, expected),
            Layout::Bazel(client) => put(client, name, &mut Cursor::new(bytes)).map(|_| true),
        })
    }

    fn add_credentials(&self, all: &mut Credentials) {
        self.client.add_credentials(all);
    }
}

fn get<'a>(client: &'a Client, name: &str, most: u64) -> Result<Option<Object<'a>>> {
    let Some(result) = client.get(&action_of(name), MAX_RESULT)? else {
        return Ok(None);
    };
    let result: Value = serde_json::from_reader(io::BufReader::new(result.body))?;
    let hash = result["stdoutDigest"]["hash"].as_str().map(hex::decode);
    let Some(Ok(hash)) = hash else {
        return Ok(None);
    };
    let object = client.get(&format!("cas/{}", hex::encode(hash)), most)?;
    Ok(object.map(|Object { body, .. }| Object {
        body,
        version: None,
    }))
}

fn put(client: &Client, name: &str, body: &mut dyn Source) -> Result<Put> {
    let (mut hasher, mut piece, mut size) = (Context::new(&SHA256), vec![0; 64 << 10], 0_u64);
    body.rewind()?;
    while let length @ 1.. = Read::read(body, &mut piece)? {
        hasher.update(&piece[..length]);
        size += length as u64;
    }
    let hash = hex::encode(hasher.finish());
    if client.put(&format!("cas/{hash}"), body)? == Put::TooLarge {
        return Ok(Put::TooLarge);
    }
    let result = json!({ "stdoutDigest": { "hash": hash, "sizeBytes": size.to_string() } });
    client.put(&action_of(name), &mut Cursor::new(result.to_string()))
}
