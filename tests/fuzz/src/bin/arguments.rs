//! A command line that is understood has a key, and keeps every argument. The input is texts
//! with a NUL between them: the arguments, one a line, and then the response files `@a`, `@aa`, …

#![no_main]

use autocache_core::base::{Digest, Path};
use autocache_core::front::EnvironmentRules;
use autocache_core::front::cc::{
    Compile, Compiler, Driver, Invocation, Review, Watch, expand_response_files, rivals,
};
use autocache_core::trace::AccessLog;
use autocache_fuzz::{ByLength, NOW, location};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let texts: Vec<&[u8]> = input.split(|&byte| byte == 0).collect();
    let typed: Vec<Vec<u8>> = texts[0]
        .split(|&byte| byte == b'\n')
        .map(Vec::from)
        .collect();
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

    let location = location("/r", "/b");
    let compiler = Compiler {
        name: "gcc".into(),
        path: Path::new("/bin/gcc"),
        digest: Digest::from_bytes([0; 32]),
        driver: Driver::Known,
        helpers: Vec::new(),
    };
    let invocation = Invocation {
        compiler: &compiler,
        compile: &compile,
        environment: &[],
        rules: &EnvironmentRules::default(),
        location: &location,
        build: None,
        logical_folder: None,
        platform: "fuzz",
        umask: 0o22,
        is_at_terminal: false,
        processor: None,
        farm: None,
    };
    assert!(invocation.context().unwrap().len() > arguments.len());
    assert!(compile.outputs().all(|output| !output.is_empty()));
    rivals(&invocation, &["/r/a.h".into()]);
    let log = AccessLog::new(&ByLength, location.clone(), NOW);
    let _ = Review::new(invocation, Watch::Tracer, &log).question();
});
