//! The programs that send compiles to other machines.

use super::driver::words_of;
use super::options::not_understood;
use crate::base::Reason;
use crate::front::environment::Variable;
use crate::record::{Part, label};
use crate::tools::{Family, recognise};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Farm {
    client: &'static str,
    /// How the client's own messages start.
    prefix: &'static str,
    /// The variables that change what is compiled, or with what.
    keyed: &'static [&'static str],
    /// With one of these, the client runs another compiler than the one that it is given.
    redirects: &'static [&'static str],
}

const FARMS: [Farm; 2] = [
    Farm {
        client: "distcc",
        prefix: "distcc[",
        keyed: &["DISTCC_NO_CROSS_REWRITE"],
        redirects: &[],
    },
    Farm {
        client: "icecc",
        prefix: "ICECC[",
        keyed: &[
            "ICECC_VERSION",
            "ICECC_EXTRAFILES",
            "ICECC_REMOTE_CPP",
            "ICECC_CLANG_REMOTE_CPP",
            "ICECC_COLOR_DIAGNOSTICS",
            "ICECC_CARET_WORKAROUND",
        ],
        redirects: &["ICECC_CC", "ICECC_CXX"],
    },
];

impl Farm {
    /// The farm whose client is the program at `path`.
    pub fn of(path: &[u8]) -> Option<Self> {
        let words = words_of(path);
        FARMS
            .into_iter()
            .find(|farm| words == [farm.client.as_bytes()])
    }

    /// The farm whose client is the first of `words`, if the second is gcc or clang.
    pub fn in_front_of(words: &[Vec<u8>]) -> Option<Self> {
        let is_driver =
            |word: &[u8]| recognise(&[word]).is_some_and(|tool| tool.family == Family::Driver);
        Self::of(words.first()?).filter(|_| words.get(1).is_some_and(|word| is_driver(word)))
    }

    /// Whether a printed line is the client's. Such a line is about the farm at that moment, so a hit does not repeat it.
    pub fn has_written(self, line: &[u8]) -> bool {
        line.starts_with(self.prefix.as_bytes())
    }

    /// A farm compiles preprocessed text, whose object may differ from the source's. So it is in the key.
    pub(super) fn parts(self, environment: &[Variable]) -> Result<Vec<Part>, Reason> {
        let set = |names: &'static [&str]| {
            environment
                .iter()
                .filter(|one| names.iter().any(|name| one.name == name.as_bytes()))
        };
        if let Some(redirect) = set(self.redirects).next() {
            return Err(not_understood(&redirect.name, "names another compiler"));
        }
        let mut parts = Vec::from_iter(
            set(self.keyed).map(|one| Part::secret(label::VARIABLE, &one.name, &one.value)),
        );
        parts.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        parts.push(Part::new("compile farm", self.client));
        Ok(parts)
    }
}
