//! `-march=native` and the like, whose meaning depends on the processor that compiles.

use super::arguments::Compile;
use crate::base::Digest;

impl Compile {
    fn native_options(&self) -> impl Iterator<Item = &[u8]> {
        let is_native = |text: &[u8]| memchr::memmem::find(text, b"=native").is_some();
        self.texts()
            .filter(move |text| text.starts_with(b"-m") && is_native(text))
    }

    /// Whether the code is generated for the processor that compiles it.
    pub fn targets_this_processor(&self) -> bool {
        self.native_options().next().is_some()
    }

    /// The arguments with which the compiler prints, on stderr, the options that it expands `native` to.
    pub fn processor_question(&self) -> impl Iterator<Item = &[u8]> {
        self.native_options()
            .chain([&b"-###"[..], b"-E", b"-xc", b"-"])
    }
}

/// From the compiler's answer to [`Compile::processor_question`].
pub fn digest_of_processor(answer: &[u8]) -> Digest {
    let text = String::from_utf8_lossy(answer);
    // Clang repeats the current folder, which is in the key already.
    let words = text
        .split("\" \"")
        .filter(|word| !word.contains("-compilation-dir="));
    Digest::of(Vec::from_iter(words).join("\0"))
}
