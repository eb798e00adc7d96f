//! The `plugins` and `remote` interfaces, with the decompression and the signature check that the core leaves to its host.

use autocache_core::base::{Cause, Digest};
use autocache_core::front::plugin;
use autocache_core::page::{self, Reading};
use autocache_core::record::{Blob, Provenance, Record};
use autocache_core::remote::{
    MAX_DOCUMENT, RemoteRecords, Trusted, blob_name, key_name, public_key, stored_size_bound,
};
use ed25519_compact::{PublicKey, Signature};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::convert::{Convert, lift};
use super::wit::{plugins, records, remote, types};
use super::{Exports, Imports, with_lookup};

impl plugins::Guest for Exports {
    fn call(description: String, arguments: Vec<String>) -> Option<types::Step> {
        plugin::described(&description, &arguments).lower()
    }

    fn select(step: types::Step, lookup: records::Lookup) -> records::Verdict {
        with_lookup(lookup, |lookup| page::select(&Imports, &lift(step), lookup))
    }

    fn listing(step: types::Step, folder: Vec<u8>) -> Option<Vec<u8>> {
        page::listing(&Imports, &lift(step), &lift(folder)).lower()
    }
}

impl remote::Guest for Exports {
    fn public_key(text: String) -> Result<Vec<u8>, String> {
        public_key(&text).map(Vec::from)
    }

    fn records_object(key: Vec<u8>) -> remote::Object {
        remote::Object {
            name: key_name(lift(key)),
            limit: stored_size_bound(MAX_DOCUMENT as u64),
        }
    }

    fn choose(step: types::Step, object: Vec<u8>, reading: remote::Reading) -> remote::Choice {
        let document = decompress(&object, MAX_DOCUMENT as u64);
        let Some(records) = document.and_then(|bytes| RemoteRecords::from_bytes(&bytes)) else {
            let reason = Cause::RemoteUnavailable.reason();
            return remote::Choice::Declined(vec![
                reason.because("it sent damaged records").lower(),
            ]);
        };
        let reading = Reading {
            trusted: &public_keys(reading.trusted),
            verify,
            max_size: reading.max_size,
            now: reading.now,
        };
        match page::choose(&Imports, &lift(step), &records, &reading) {
            Ok(offer) => remote::Choice::Offered(remote::Offer {
                run: offer.record.lower(),
                contents: offer.contents,
            }),
            Err(reasons) => remote::Choice::Declined(reasons.lower()),
        }
    }

    fn blob_object(blob: records::Blob) -> remote::Object {
        remote::Object {
            limit: stored_size_bound(blob.size),
            name: blob_name(lift(blob.digest)),
        }
    }

    fn unpack(blob: records::Blob, object: Vec<u8>) -> Option<Vec<u8>> {
        let Blob { digest, size } = lift(blob);
        decompress(&object, size)
            .filter(|bytes| (Digest::of(bytes), bytes.len() as u64) == (digest, size))
    }

    fn explain(local: Vec<types::Reason>, remote: Vec<types::Reason>) -> Vec<types::Reason> {
        page::explain(lift(local), lift(remote)).lower()
    }

    fn built_here(run: records::Run) -> records::Run {
        let mut record: Record = lift(run);
        record.provenance = Some(Provenance::default());
        record.lower()
    }

    fn objection(run: records::Run, trusted: Vec<Vec<u8>>) -> Option<types::Reason> {
        Trusted::of(public_keys(trusted))
            .objection(&lift(run))
            .lower()
    }
}

fn public_keys(keys: Vec<Vec<u8>>) -> Vec<[u8; 32]> {
    let keys: Vec<Digest> = lift(keys);
    Vec::from_iter(keys.iter().map(|key| *key.as_bytes()))
}

/// `None` for a damaged object, or one of more than `most` bytes. The library's `Read` would bring in the text of all its errors.
fn decompress(mut object: &[u8], most: u64) -> Option<Vec<u8>> {
    let mut decoder = FrameDecoder::new();
    decoder.init(&mut object).ok()?;
    let enough = BlockDecodingStrategy::UptoBytes(usize::try_from(most.checked_add(1)?).ok()?);
    decoder.decode_blocks(object, enough).ok()?.then_some(())?;
    decoder.collect().filter(|bytes| bytes.len() as u64 <= most)
}

fn verify(key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let verified =
        || PublicKey::from_slice(key)?.verify(message, &Signature::from_slice(signature)?);
    verified().is_ok()
}
