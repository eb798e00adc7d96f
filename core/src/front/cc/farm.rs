//! The programs that send compiles to other machines.

use super::context::Invocation;
use super::driver::words_of;
use super::not_understood;
use crate::base::Reason;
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
}

impl Invocation<'_> {
    /// A farm compiles preprocessed text, whose object may differ from the source's. So it is in the key.
    pub(super) fn farm_parts(&self) -> Result<Vec<Part>, Reason> {
        let Some(farm) = self.farm else {
            return Ok(Vec::new());
        };
        if let Some(redirect) = self.variables(farm.redirects).next() {
            return Err(not_understood(&redirect.name, "names another compiler"));
        }
        let variables = self.variables(farm.keyed);
        let mut parts = Vec::from_iter(
            variables.map(|one| Part::secret(label::VARIABLE, &one.name, &one.value)),
        );
        parts.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        parts.push(Part::new("compile farm", farm.client));
        Ok(parts)
    }
}
