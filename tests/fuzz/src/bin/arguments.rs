//! A command line that is understood has a key, and keeps every argument. The input is texts
//! with a NUL between them: the arguments, one a line, and then the response files `@a`, `@aa`, …

#![no_main]

use autocache_core::front::cc::{Compile, Review, Watch, expand_response_files, rivals};
use autocache_core::trace::{Accesses, Policy, Recording};
use autocache_fuzz::{ByLength, NOW, texts, with_invocation, words};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let texts = texts(input);
    let typed = words(texts[0]);
    let read = |name: &[u8]| texts.get(name.len()).map(|text| text.to_vec());
    let Ok(arguments) = expand_response_files(&typed, read) else {
        return;
    };
    let Ok(compile) = Compile::parse(&arguments) else {
        return;
    };
    assert!(
        compile
            .arguments
            .iter()
            .map(|kept| &kept.text)
            .eq(&arguments)
    );

    assert!(compile.outputs().all(|output| !output.is_empty()));
    with_invocation(&compile, |invocation| {
        assert!(invocation.context().unwrap().len() > arguments.len());
        rivals(&invocation, &["/r/a.h".into()]);
        let trace =
            Recording::new(&ByLength, invocation.location.clone(), NOW).finish(&ByLength, &[]);
        let policy = Policy::default();
        let accesses = Accesses::of(&trace, &policy, &|_| None);
        let _ = Review::new(invocation, Watch::Tracer, &accesses).question();
    });
});
