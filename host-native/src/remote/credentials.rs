//! Gathers the credentials that this process can know of, and reads a result in search of them.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use autocache_core::base::Search;
use autocache_core::record::{Blob, Leak, Record};
use autocache_core::remote::{Credentials, variables};

use super::secrets;
use super::settings::SecretFiles;
use crate::platform::open_regular;
use crate::store::{Blobs, StagedBlob};

/// No file of credentials is larger.
const MAX_FILE: u64 = 1 << 20;
const PIECE: usize = 64 << 10;

/// A file that cannot be read gives nothing, since the step could not have read it either.
fn read(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = open_regular(path).and_then(|(file, _)| file.take(MAX_FILE).read_to_end(&mut bytes));
    bytes
}

/// Those in our secrets, in the environment, in the files that either names, and in AWS's shared files.
pub fn known_credentials(files: &SecretFiles) -> Credentials {
    let mut all = Credentials::default();
    for (name, value) in secrets::all().unwrap_or_default() {
        all.add(&name, &value);
    }
    for (name, file) in [
        (variables::SIGNING_KEY, &files.signing_key),
        (variables::ENCRYPTION_KEY, &files.encryption_key),
        (variables::TOKEN, &files.token),
        (variables::LOGIN, &files.login),
    ] {
        if let Some(file) = file {
            all.add(&format!("{name}_FILE"), &read(file));
        }
    }
    for (name, value) in env::vars_os() {
        match name.to_str().filter(|name| Credentials::is_in_file(name)) {
            Some(name) => all.add_file(name, &read(value.as_ref())),
            None => all.add_variable(name.as_encoded_bytes(), value.as_encoded_bytes()),
        }
    }
    aws_files().for_each(|bytes| all.add_settings(&bytes));
    all
}

/// The bytes of AWS's shared files, wherever they may be.
pub fn aws_files() -> impl Iterator<Item = Vec<u8>> {
    let files = [
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        ("AWS_CONFIG_FILE", "config"),
    ];
    let paths = files.into_iter().flat_map(|(variable, name)| {
        let usual = env::home_dir().map(|home| home.join(".aws").join(name));
        [env::var_os(variable).map(PathBuf::from), usual]
    });
    paths.flatten().map(|path| read(&path))
}

/// The first of `credentials` in the record or its blobs. `staged` are those of its blobs that are not in the store yet.
pub fn find_leak(
    credentials: &Credentials,
    blobs: &Blobs,
    record: &Record,
    staged: &[StagedBlob],
) -> io::Result<Option<Leak>> {
    if credentials.is_empty() {
        return Ok(None);
    }
    let staged = HashMap::<Blob, _>::from_iter(staged.iter().map(|one| (one.blob, one)));
    let feed = |blob: Blob, search: &mut Search| {
        let bytes = match staged.get(&blob) {
            Some(staged) => Box::new(staged.open()?),
            None => blobs.reader(blob).ok_or(io::ErrorKind::NotFound)?,
        };
        let mut bytes = BufReader::with_capacity(PIECE, bytes);
        while let piece @ [_, ..] = bytes.fill_buf()? {
            search.feed(piece);
            let length = piece.len();
            bytes.consume(length);
        }
        Ok(())
    };
    // The record of a second run may use staged blobs that this one does not.
    let all = BTreeSet::from_iter(record.blobs().into_iter().chain(staged.keys().copied()));
    credentials.find(record, all, feed)
}
