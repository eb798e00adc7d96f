//! Secrets, and Ed25519 keys and signatures.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use autocache::Digest;
use autocache::internal::{Remote, secrets};
use autocache_core::remote::variables::SIGNING_KEY;
use autocache_core::remote::{
    ENCRYPTION_PREFIX, RemoteRecord, SIGNING_PREFIX, Signature, public_key, public_key_text,
};
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

use crate::encryption::Cipher;
use crate::{Fault, Result};

pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// One of our secrets: the value of its variable, or else the text of its file. It is empty if it is set but empty.
pub fn secret(name: &str, file: Option<&Path>) -> Result<Option<String>> {
    let value = secrets::variable(name).map(|value| String::from_utf8_lossy(&value).into_owned());
    let text = match file {
        Some(file) if value.as_ref().is_none_or(|value| value.trim().is_empty()) => {
            Some(read(file)?)
        }
        _ => value,
    };
    Ok(text.map(|text| text.trim_start_matches('\u{feff}').trim().to_owned()))
}

fn read(file: &Path) -> Result<String> {
    if file.as_os_str().is_empty() {
        return Ok(String::new());
    }
    fs::read_to_string(file)
        .map_err(|error| Fault(format!("cannot read `{}`: {error}", file.display())))
}

/// A CI system gives an empty value for a secret that it lacks. That must not turn signing or encryption off.
pub fn empty(kind: &str, name: &str) -> Fault {
    Fault(format!(
        "the {kind} key is set but empty; see {name}, {name}_FILE and the file that it names"
    ))
}

/// Says what was given in place of a key, without repeating it.
pub fn malformed(kind: &str, prefix: &str, text: &str) -> Fault {
    let given = match text {
        _ if text.starts_with(prefix) => "this one has the right prefix, but not the right digits",
        _ if text.starts_with(['"', '\'']) => "this one is in quotes",
        _ if text.starts_with(SIGNING_PREFIX) => "this is a signing key",
        _ if text.starts_with(ENCRYPTION_PREFIX) => "this is an encryption key",
        _ if public_key(text).is_ok() => "this is a public key",
        _ => {
            "give the text of the file that `autocache keygen` wrote, or give its path in the setting that ends in _FILE"
        }
    };
    Fault(format!(
        "the {kind} key has to be `{prefix}` and 64 hexadecimal digits; {given}"
    ))
}

pub struct Signer(Ed25519KeyPair);

impl Signer {
    pub fn of(remote: &Remote) -> Result<Option<Self>> {
        let file = remote.files.signing_key.as_deref();
        let Some(text) = secret(SIGNING_KEY, file)? else {
            return Ok(None);
        };
        if text.is_empty() {
            return Err(empty("signing", SIGNING_KEY));
        }
        let hex = text.strip_prefix(SIGNING_PREFIX);
        let signer = hex.and_then(|hex| Self::from_seed(hex.parse::<Digest>().ok()?.as_bytes()));
        signer
            .map(Some)
            .ok_or_else(|| malformed("signing", SIGNING_PREFIX, &text))
    }

    fn from_seed(seed: &[u8; 32]) -> Option<Self> {
        Ed25519KeyPair::from_seed_unchecked(seed).ok().map(Self)
    }

    pub fn public_key(&self) -> [u8; 32] {
        std::array::from_fn(|at| self.0.public_key().as_ref()[at])
    }

    pub fn sign(&self, remote_record: &RemoteRecord) -> Signature {
        Signature {
            signer: self.public_key(),
            bytes: self.0.sign(&remote_record.message()).as_ref().into(),
        }
    }
}

pub fn verify(key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    UnparsedPublicKey::new(&ED25519, key)
        .verify(message, signature)
        .is_ok()
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes).map(|()| bytes);
    filled.map_err(|_| Fault("the system gave no random numbers".into()))
}

/// Writes a new secret to `file`, which must not exist.
fn make_secret(file: &Path, prefix: &str) -> Result<[u8; 32]> {
    let (secret, mut options) = (random()?, OpenOptions::new());
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let opened = options.write(true).create_new(true).open(file);
    opened
        .and_then(|mut opened| writeln!(opened, "{prefix}{}", Digest::from_bytes(secret)))
        .map_err(|error| Fault(format!("cannot create `{}`: {error}", file.display())))?;
    Ok(secret)
}

/// Returns the public key.
pub fn make_signing_key(file: &Path) -> Result<String> {
    let signer = Signer::from_seed(&make_secret(file, SIGNING_PREFIX)?);
    let signer = signer.expect("any 32 bytes are a seed");
    Ok(public_key_text(signer.public_key()))
}

/// Returns the key's id.
pub fn make_encryption_key(file: &Path) -> Result<String> {
    let key = Cipher::Key(make_secret(file, ENCRYPTION_PREFIX)?);
    Ok(key.id().unwrap_or_default())
}
