//! An edit to a header is looked at without a crash. The input is a header, its preprocessed text and an edited header, with a
//! NUL between them.

#![no_main]

use autocache_core::base::{Digest, Path};
use autocache_core::front::cc::{Compile, Headers};
use autocache_core::front::named;
use autocache_core::record::{Blob, Labels, Observation, Record, State};
use autocache_fuzz::{NOW, texts, with_invocation, words};

struct Host<'a> {
    header: &'a [u8],
    preprocessed: &'a [u8],
    edited: &'a [u8],
}

impl Headers for Host<'_> {
    fn preprocess(&self, _: &[&[u8]]) -> Option<Vec<u8>> {
        Some(self.preprocessed.into())
    }

    fn read(&self, _: &Path) -> Option<Vec<u8>> {
        Some(self.edited.into())
    }

    fn printed(&self, _: Blob) -> Option<Vec<u8>> {
        None
    }

    fn recall(&self, _: Digest) -> Option<Vec<u8>> {
        None
    }

    fn keep(&self, _: Digest, _: &[u8]) {}

    fn earlier(&self, _: Digest) -> Option<Vec<u8>> {
        Some(self.header.into())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [header, preprocessed, edited] = texts(input)[..] else {
        return;
    };
    let mut record = Record::new(named::key(""), named::step(""), Labels::default(), NOW, 0);
    record.observations.push(Observation {
        path: Path::new("a.h"),
        state: State::bytes(Digest::of(header)),
    });
    let host = Host {
        header,
        preprocessed,
        edited,
    };
    let compile = Compile::parse(&words(b"-g\n-c\na.c")).unwrap();
    with_invocation(&compile, |invocation| {
        if let Some(revised) = invocation.revise(record, &["a.h"], &host) {
            let observed = &revised.observations[0].state;
            assert_eq!(observed.digest(), Some(Digest::of(edited)));
        }
    });
});
