//! A header's outline is made without a crash, and holds while the header stays the same. The input is a header, its
//! preprocessed text and an edited header, with a NUL between them.

#![no_main]

use autocache_core::base::{Digest, Path};
use autocache_core::front::cc::{Compile, Family, Outline, Preprocessor};
use autocache_core::front::named;
use autocache_core::record::{Labels, Observation, Record, State};
use autocache_fuzz::{NOW, texts, with_invocation, words};

struct Host<'a> {
    header: &'a [u8],
    preprocessed: &'a [u8],
}

impl Preprocessor for Host<'_> {
    fn run(&self, _: &[&[u8]]) -> Option<Vec<u8>> {
        Some(self.preprocessed.into())
    }

    fn read(&self, _: &Path) -> Option<Vec<u8>> {
        Some(self.header.into())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [header, preprocessed, edited] = texts(input)[..] else {
        return;
    };
    let mut record = Record::new(named::key(""), named::step(""), Labels::default(), NOW, 0);
    record.observations.push(Observation {
        path: Path::new("a.c"),
        state: State::bytes(Digest::of(header)),
    });
    let host = |header| Host {
        header,
        preprocessed,
    };
    let compile = Compile::parse(&words(b"-g\n-c\na.c")).unwrap();
    with_invocation(&compile, |invocation| {
        if let Some(outline) = Outline::of(&invocation, Family::Clang, &record, &host(header)) {
            let same = outline.revise(&invocation, record.clone(), 0, &host(header));
            assert_eq!(same.as_ref(), Some(&record));
            outline.revise(&invocation, record, 1, &host(edited));
        }
    });
});
