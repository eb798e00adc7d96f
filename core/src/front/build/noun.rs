//! What the report calls a step.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Noun {
    Compile,
    Link,
    Archive,
    Crate,
    BuildScript,
    Step,
}

impl Noun {
    pub fn text(self) -> &'static str {
        match self {
            Self::Compile => "compile",
            Self::Link => "link",
            Self::Archive => "archive",
            Self::Crate => "crate",
            Self::BuildScript => "build script",
            Self::Step => "step",
        }
    }
}
