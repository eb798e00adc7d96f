//! The data that is stored: keys, observations, outputs and records. `docs/format.md` specifies their encoding.

pub mod candidates;
mod conditions;
mod ending;
mod fingerprint;
mod observation;
mod outputs;
mod provenance;
mod run;
mod step_kind;
mod terminal;
mod times;
mod volatile;

pub use candidates::{Admitted, Candidate, Candidates};
pub use conditions::{Binding, Conditions, CurrentConditions, Sink, Stdin, Streams};
pub use ending::{Ending, Exit};
pub use fingerprint::{
    Dependency, DependencyHash, Fingerprint, KEY_VERSION, Part, Step, context_hash,
    dependency_hash, label,
};
pub(crate) use observation::sorted_names;
pub use observation::{Observation, State, TracedState, listing};
pub use outputs::{Blob, Deletion, Made, Output, OutputTree, RestorePlan};
pub use provenance::{Leak, Provenance, Source};
pub use run::{Artifact, Labels, Record, Stream, Transcript, Turn};
pub(crate) use step_kind::RULES_VERSION;
pub use step_kind::{Discovery, StepKind, Visibility};
pub use terminal::TerminalUse;

pub(crate) use times::{SECOND, TICK};
pub use times::{Time, Timed, assign_times};
pub use volatile::{Span, Standing, Volatile};
