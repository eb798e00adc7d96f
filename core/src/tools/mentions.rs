//! Searches code for the names of variables, and for the pieces from which a name could be put together.

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::variables::identifies_session;
use super::words::is_letter;

/// How a text is searched. Records store a variant by its position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Syntax {
    /// In exact letter case, and in a line of comment only after a `$`.
    Shell,
    /// In exact letter case.
    Exact,
    /// As `Exact`, if the text has `ENVIRON`, which is awk's only way to a variable.
    Awk,
    /// In any letter case.
    Open,
    /// A program whose `getenv` calls were heard. It is `Packed` if it can reach the whole environment, and else `Exact`.
    Program,
    /// Its strings have nothing between them, so a name counts wherever it is.
    Packed,
}

/// The hash of something in a text that can lead to a variable. Two that collide only cost a hit.
pub(crate) type Mention = u32;

#[derive(Clone, Copy)]
enum Form {
    Word,
    WordInAnyCase,
    /// A word that is a whole string, in any letter case.
    Quoted,
    /// The end of a name, straight after an expansion or at the start of a string.
    Ending,
}

/// FNV-1a, since records store it.
fn hash(form: Form, word: &[u8]) -> Mention {
    let fold = |byte: &u8| match form {
        Form::WordInAnyCase | Form::Quoted => byte.to_ascii_lowercase(),
        Form::Word | Form::Ending => *byte,
    };
    let bytes = [form as u8].into_iter().chain(word.iter().map(fold));
    bytes.fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

/// Whether no search could show that code leaves this variable alone.
pub(crate) fn is_odd_name(name: &[u8]) -> bool {
    !name.iter().all(is_letter)
}

/// The starts of a name that end in `_`.
fn starts(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memchr_iter(b'_', name).filter(|&at| at > 0);
    ends.map(|at| &name[..=at])
}

/// The mentions that can lead to a variable. Installed code has many pieces of the names that tell sessions and jobs apart, and
/// uses them for messages alone.
pub(crate) fn leading_to(name: &[u8], is_installed: bool) -> Vec<Mention> {
    // Activating a virtual environment puts the checkout's name in it, and much code has the file type `ps1`.
    if name == b"PS1" {
        return vec![hash(Form::Word, name)];
    }
    let is_of_session = identifies_session(name);
    let words = [name].into_iter();
    let words = words.chain(starts(name).filter(|_| !(is_of_session && is_installed)));
    let forms = |word| [Form::Word, Form::WordInAnyCase].map(|form| hash(form, word));
    let mut all = Vec::from_iter(words.flat_map(forms));
    if !is_of_session {
        all.extend(
            (starts(name).next()).map(|start| hash(Form::Quoted, &start[..start.len() - 1])),
        );
        all.extend(starts(name).map(|start| hash(Form::Ending, &name[start.len() - 1..])));
    }
    all
}

impl Syntax {
    /// Calls `each` with every mention in a text. For a packed one, those are only its whole words.
    pub(crate) fn mentions(self, text: &[u8], mut each: impl FnMut(Mention)) {
        if self == Self::Awk && memmem::find(text, b"ENVIRON").is_none() {
            return;
        }
        let is_quote = |byte: u8| matches!(byte, b'\'' | b'"' | b'`');
        for line in text.split(|&byte| byte == b'\n') {
            // A line of a here-document may look like a comment.
            let is_comment = self == Self::Shell && line.trim_ascii_start().starts_with(b"#");
            let mut end = 0;
            for word in line.chunk_by(|one, next| is_letter(one) == is_letter(next)) {
                let before = &line[..end];
                end += word.len();
                let is_expanded = || before.ends_with(b"$") || before.ends_with(b"${");
                if !is_letter(&word[0]) || (is_comment && !is_expanded()) {
                    continue;
                }
                let (last, is_open) = (before.last().copied().unwrap_or(b' '), self == Self::Open);
                each(hash(Form::Word, word));
                if is_open {
                    each(hash(Form::WordInAnyCase, word));
                }
                if is_open && is_quote(last) && line.get(end) == Some(&last) {
                    each(hash(Form::Quoted, word));
                }
                let is_private_name = is_open && word.iter().any(u8::is_ascii_lowercase);
                if word[0] == b'_' && (is_quote(last) || b"})".contains(&last)) && !is_private_name
                {
                    each(hash(Form::Ending, word));
                }
            }
        }
    }

    /// Whether a text can lead to each of `names`.
    pub(crate) fn search(self, text: &[u8], names: &[&[u8]], is_installed: bool) -> Vec<bool> {
        let has = |piece: &[u8]| memmem::find(text, piece).is_some();
        if self == Self::Open && is_compressed(text) {
            return vec![true; names.len()];
        }
        if self == Self::Packed || (self == Self::Program && has(b"environ\0")) {
            let has_start = |name| !identifies_session(name) && starts(name).any(has);
            return Vec::from_iter(names.iter().map(|name| has(name) || has_start(name)));
        }
        let mut wanted = rustc_hash::FxHashMap::<Mention, Vec<usize>>::default();
        for (at, name) in names.iter().enumerate() {
            for mention in leading_to(name, is_installed) {
                wanted.entry(mention).or_default().push(at);
            }
        }
        let mut found = vec![false; names.len()];
        self.mentions(text, |mention| {
            (wanted.get(&mention).into_iter().flatten()).for_each(|&at| found[at] = true)
        });
        found
    }
}

/// Whether a text has each word of a variable's name, in any letter case and however they are joined. A library may make
/// `OUT_DIR` of an option `outDir`, or `DB__HOST` of a field `host` in a field `db`.
pub(crate) fn has_words_of(text: &[u8], names: &[&[u8]]) -> Vec<bool> {
    let is_one_word = |one: &u8, next: &u8| {
        one.is_ascii_alphanumeric()
            && next.is_ascii_alphanumeric()
            && !(one.is_ascii_lowercase() && next.is_ascii_uppercase())
    };
    let folded = |word| hash(Form::WordInAnyCase, word);
    let found = rustc_hash::FxHashSet::from_iter(text.chunk_by(is_one_word).map(folded));
    let has_words = |name: &&[u8]| {
        let mut words = name.split(|&byte| byte == b'_');
        !identifies_session(name)
            && words.all(|word| word.is_empty() || found.contains(&hash(Form::WordInAnyCase, word)))
    };
    Vec::from_iter(names.iter().map(has_words))
}

/// Whether a file that starts like this may hide any text: zip, gzip, zstd, xz, bzip2, 7z, lz4, lzip, compress, zlib, PDF or squashfs.
pub(crate) fn is_compressed(start: &[u8]) -> bool {
    #[rustfmt::skip]
    const STARTS: [&[u8]; 15] = [
        b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh", b"7z\xbc\xaf", b"\x04\x22\x4d\x18", b"LZIP",
        b"\x1f\x9d", b"\x78\x01", b"\x78\x9c", b"\x78\xda", b"\x5d\0\0", b"%PDF-", b"hsqs",
    ];
    STARTS.iter().any(|magic| start.starts_with(magic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_whole_or_by_a_piece_that_could_make_it() {
        use Syntax::{Awk, Open, Packed, Shell};
        for (syntax, text, name, is_found) in [
            (Shell, "echo ${CFLAGS-x}", "CFLAGS", true),
            (Shell, "echo $cflags $MY_CFLAGS", "CFLAGS", false),
            (Shell, "  # CFLAGS is not used", "CFLAGS", false),
            (Shell, "#define FLAGS \"$CFLAGS\"", "CFLAGS", true),
            (Shell, "eval x=\\$ac_cv_header_$h", "ac_cv_header_a_h", true),
            (Shell, "eval x=\\$${name}_LIBS", "ZLIB_LIBS", true),
            (Shell, "echo 'zlib'", "ZLIB_LIBS", false),
            (Open, "key.startsWith('VITE_')", "VITE_URL", true),
            (Open, "read('app', 'port')", "APP_PORT", true),
            (Open, "app.listen(port)", "APP_PORT", false),
            (Open, "database_url: str", "DATABASE_URL", true),
            (Open, "env[`${name}_TOKEN`]", "NPM_TOKEN", true),
            (Open, "env[`GITHUB_${name}`]", "GITHUB_SHA", false),
            (Open, "env.GITHUB_SHA.slice(0, 7)", "GITHUB_SHA", true),
            (Open, "'*.ps1'", "PS1", false),
            (Open, "environ['PS1']", "PS1", true),
            (Open, "PK\x03\x04", "ANY", true),
            (Awk, "{ print NAME }", "NAME", false),
            (Awk, "{ print ENVIRON[\"NAME\"] }", "NAME", true),
            (Packed, "errorGOFLAGSusage", "GOFLAGS", true),
        ] {
            let found = syntax.search(text.as_bytes(), &[name.as_bytes()], true);
            assert_eq!(found, [is_found], "{text}");
        }
        assert_eq!(
            Open.search(b"env[`GITHUB_${name}`]", &[b"GITHUB_SHA"], false),
            [true]
        );
    }
}
