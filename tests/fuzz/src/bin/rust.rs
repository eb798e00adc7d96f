//! rustc's arguments, a dependency file and a build script's source are read without a crash, and a text comes back from its
//! template unchanged. The input is the arguments, one on each line, then a NUL, and then a text that serves as every file.

#![no_main]

use autocache_core::base::Path;
use autocache_core::front::StepSettings;
use autocache_core::front::rust::{
    Anchor, Anchors, Arguments, Inputs, Invocation, Review, Script, Text, Work,
};
use autocache_core::trace::{Accesses, Policy, Recording};
use autocache_fuzz::{ByLength, NOW, location, texts, words};

struct EveryFile<'a>(&'a [u8]);

impl Inputs for EveryFile<'_> {
    fn feed(&self, _: &Path, take: &mut dyn FnMut(&[u8])) {
        take(self.0);
    }

    fn symbols(&self, _: &Path) -> Vec<u8> {
        self.0.into()
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let typed = texts(input)[0];
    let text = input.get(typed.len() + 1..).unwrap_or_default();
    let places = [(Anchor::Target, "/r r/target"), (Anchor::Root, "/r r")];
    let anchors = Anchors::new(
        places.map(|(anchor, path)| (anchor, Path::new(path))),
        Path::clone,
    );
    for kind in [Text::Printed, Text::DependencyFile] {
        assert_eq!(anchors.render(kind, &anchors.to_template(kind, text)), text);
        anchors.render(kind, text);
    }
    for start in [&b"\"OUT_DIR\""[..], b"current_dir"] {
        Script::new(text).looks_into(start);
    }

    let read = |_: &[u8]| String::from_utf8(text.into()).ok();
    let Ok(arguments) = Arguments::parse(&words(typed), read) else {
        return;
    };
    let location = location("/r r", "/r r");
    let invocation = Invocation {
        work: &Work::Crate(arguments),
        anchors: &anchors,
        location: &location,
        environment: &[],
        settings: &StepSettings::default(),
        program: &Path::new("/bin/rustc"),
    };
    assert!(invocation.outputs().iter().all(Path::is_absolute));
    invocation.incremental_state();
    invocation.crate_search(Path::clone);
    let trace = Recording::new(&ByLength, location.clone(), NOW).finish(&ByLength, &[]);
    let policy = Policy::default();
    let mut accesses = Accesses::of(&trace, &policy, &|_| None);
    Review::of(invocation, &mut accesses, &EveryFile(text), [text]);
});
