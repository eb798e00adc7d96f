//! A dependency file that becomes a template comes back byte for byte, and names as many files elsewhere.

#![no_main]

use autocache_core::base::Path;
use autocache_core::front::cc::{Family, Template, prerequisites};
use autocache_fuzz::{location, seal};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let (here, there) = (
        location("/r", "/b"),
        location("/another root#$", "/another build"),
    );
    if let Some(stored) = Template::from_bytes(&seal("dependency file", text)) {
        stored.render(&there, Some(b"a.o"));
        stored.holds(&here);
    }
    let count = |text: &[u8]| prerequisites(text).map(|paths| paths.len());
    for family in [Family::Gcc, Family::Clang] {
        for target in [None, Some(&b"a.o"[..])] {
            let Some(made) = Template::new(Path::default(), text, &here, family, target) else {
                continue;
            };
            let stored = Template::from_bytes(&made.to_bytes()).unwrap();
            assert_eq!(stored.render(&here, target), text);
            assert_eq!(count(&stored.render(&there, target)), count(text));
        }
    }
});
