//! Hides objects and their names from whoever runs the remote. `docs/reference/remotes.md` has the layout.

use std::io::{self, Cursor, Read, Write};

use aead_stream::{DecryptorBE32, EncryptorBE32};
use autocache::Digest;
use autocache::internal::Remote;
use autocache_core::remote::ENCRYPTION_PREFIX;
use autocache_core::remote::encrypted_name;
use autocache_core::remote::variables::ENCRYPTION_KEY;
use chacha20poly1305::XChaCha20Poly1305;

use crate::Result;
use crate::keys::{empty, malformed, random, secret};

const NONCE: usize = 19;
/// Every chunk but the last has this many plain bytes. The last has fewer.
const CHUNK: usize = 64 << 10;
const TAG: usize = 16;

/// One way in which objects are written.
pub enum Cipher {
    None,
    Key([u8; 32]),
}

/// The key for writing, then the older ones. With no key it is [`Cipher::None`] alone.
pub fn ciphers(remote: &Remote) -> Result<Vec<Cipher>> {
    let Some(text) = secret(ENCRYPTION_KEY, remote.files.encryption_key.as_deref())? else {
        return Ok(vec![Cipher::None]);
    };
    let words = text.split(|one: char| one == ',' || one.is_whitespace());
    let parse = |word: &str| {
        let key: Digest = word.strip_prefix(ENCRYPTION_PREFIX)?.parse().ok()?;
        Some(Cipher::Key(*key.as_bytes()))
    };
    match (words.filter(|word| !word.is_empty()).map(parse)).collect::<Option<Vec<_>>>() {
        Some(keys) if keys.is_empty() => Err(empty("encryption", ENCRYPTION_KEY)),
        keys => keys.ok_or_else(|| malformed("encryption", ENCRYPTION_PREFIX, &text)),
    }
}

fn content_key(key: &[u8; 32]) -> chacha20poly1305::Key {
    blake3::derive_key("autocache 1 encryption: content", key).into()
}

fn forged(_: aead_stream::aead::Error) -> io::Error {
    io::Error::other("it was altered after it was encrypted")
}

impl Cipher {
    /// Tells keys apart, and gives nothing of them away.
    pub fn id(&self) -> Option<String> {
        let Self::Key(key) = self else { return None };
        let id = blake3::derive_key("autocache 1 encryption: id", key);
        Some(format!("{:.16}", Digest::from_bytes(id)))
    }

    /// What the remote calls the object `name`.
    pub fn name(&self, name: &str) -> String {
        let Self::Key(key) = self else {
            return name.into();
        };
        let key = blake3::derive_key("autocache 1 encryption: names", key);
        let hash = blake3::keyed_hash(&key, name.as_bytes());
        encrypted_name(Digest::from_bytes(hash.into()))
    }

    /// Every chunk is authenticated with `name`, so the result cannot pass for another object.
    pub fn encrypt(&self, name: &str, mut plain: impl Read, mut to: impl Write) -> Result<()> {
        let Self::Key(key) = self else {
            return Ok(io::copy(&mut plain, &mut to).map(drop)?);
        };
        let nonce: [u8; NONCE] = random()?;
        to.write_all(&nonce)?;
        let mut stream = EncryptorBE32::<XChaCha20Poly1305>::new(&content_key(key), &nonce.into());
        let mut chunk = Vec::with_capacity(CHUNK + TAG);
        while (&mut plain).take(CHUNK as u64).read_to_end(&mut chunk)? == CHUNK {
            (stream.encrypt_next_in_place(name.as_bytes(), &mut chunk)).map_err(forged)?;
            to.write_all(&chunk)?;
            chunk.clear();
        }
        (stream.encrypt_last_in_place(name.as_bytes(), &mut chunk)).map_err(forged)?;
        Ok(to.write_all(&chunk)?)
    }

    pub fn decrypt<'a>(&'a self, name: &'a str, body: impl Read + 'a) -> Box<dyn Read + 'a> {
        match self {
            Self::None => Box::new(body),
            Self::Key(key) => Box::new(Decrypting {
                name,
                body,
                stage: Stage::Start(key),
                chunk: Cursor::default(),
            }),
        }
    }
}

enum Stage<'a> {
    Start(&'a [u8; 32]),
    Chunks(DecryptorBE32<XChaCha20Poly1305>),
    End,
    Failed,
}

/// Gives no byte before its chunk is authenticated, and fails if the last chunk is missing.
struct Decrypting<'a, R> {
    name: &'a str,
    body: R,
    stage: Stage<'a>,
    chunk: Cursor<Vec<u8>>,
}

impl<R: Read> Decrypting<'_, R> {
    fn advance(&mut self) -> io::Result<()> {
        let mut stream = match std::mem::replace(&mut self.stage, Stage::Failed) {
            Stage::Start(key) => {
                let mut nonce = [0; NONCE];
                self.body.read_exact(&mut nonce)?;
                DecryptorBE32::new(&content_key(key), &nonce.into())
            }
            Stage::Chunks(stream) => stream,
            Stage::End | Stage::Failed => return Err(io::ErrorKind::UnexpectedEof.into()),
        };
        let (name, mut chunk) = (
            self.name.as_bytes(),
            std::mem::take(&mut self.chunk).into_inner(),
        );
        chunk.clear();
        let mut body = (&mut self.body).take((CHUNK + TAG) as u64);
        self.stage = if body.read_to_end(&mut chunk)? == CHUNK + TAG {
            (stream.decrypt_next_in_place(name, &mut chunk)).map_err(forged)?;
            Stage::Chunks(stream)
        } else {
            (stream.decrypt_last_in_place(name, &mut chunk)).map_err(forged)?;
            Stage::End
        };
        self.chunk = Cursor::new(chunk);
        Ok(())
    }
}

impl<R: Read> Read for Decrypting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_spent = self.chunk.position() == self.chunk.get_ref().len() as u64;
        if is_spent && !matches!(self.stage, Stage::End) {
            self.advance()?;
        }
        self.chunk.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: Cipher = Cipher::Key([1; 32]);

    fn encrypted(plain: &[u8]) -> Vec<u8> {
        let mut object = Vec::new();
        KEY.encrypt("name", plain, &mut object).unwrap();
        object
    }

    fn decrypted(cipher: &Cipher, name: &str, object: &[u8]) -> Option<Vec<u8>> {
        let mut plain = Vec::new();
        let read = cipher.decrypt(name, object).read_to_end(&mut plain);
        read.ok().map(|_| plain)
    }

    #[test]
    fn every_length_comes_back() {
        for length in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK] {
            let plain = Vec::from_iter((0..length).map(|at| (at % 251) as u8));
            assert_eq!(decrypted(&KEY, "name", &encrypted(&plain)), Some(plain));
        }
        assert_ne!(encrypted(b"same"), encrypted(b"same"));
    }

    #[test]
    fn a_changed_or_misplaced_object_is_refused() {
        let object = encrypted(&[7; 2 * CHUNK]);
        let (nonce, chunks) = object.split_at(NONCE);
        let chunks = Vec::from_iter(chunks.chunks(CHUNK + TAG));
        for changed in [
            Vec::new(),
            [nonce, chunks[0]].concat(),
            [nonce, chunks[0], chunks[1]].concat(),
            [nonce, chunks[0], chunks[2]].concat(),
            [nonce, chunks[1], chunks[0], chunks[2]].concat(),
            [&object[..], b"x"].concat(),
        ] {
            assert_eq!(decrypted(&KEY, "name", &changed), None);
        }
        assert_eq!(decrypted(&KEY, "other", &object), None);
        assert_eq!(decrypted(&Cipher::Key([2; 32]), "name", &object), None);
    }
}
