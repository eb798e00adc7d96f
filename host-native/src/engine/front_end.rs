//! What the engine asks of a front end.

use autocache_core::base::{Digest, Reason};
use autocache_core::check::Declared;
use autocache_core::lookup::{Match, Rejection, Verdict};
use autocache_core::record::Record;
use autocache_core::trace::Effects;

use super::attempt::{Attempt, Keyed};
use crate::store::NewEntry;

/// One step of some kind. The engine calls `key`, then `check` and `restore`, and `run` if those gave no result.
pub trait FrontEnd {
    /// What the caller gets, from a hit or from a run.
    type Output;
    /// What was learned while making the key, for the later calls.
    type Prepared;

    fn key(&mut self) -> Result<(Keyed, Self::Prepared), NoKey<Self::Output>>;

    /// Picks the record in `document` that applies now. The document may come from the store or from a remote.
    fn check(
        &self,
        attempt: &Attempt,
        prepared: &Self::Prepared,
        document: &[u8],
    ) -> Result<Verdict, Reason>;

    /// After an error nothing may have been written or printed, since the step runs next.
    fn restore(
        &self,
        attempt: &Attempt,
        prepared: &Self::Prepared,
        found: &Match,
    ) -> Result<Self::Output, Reason>;

    fn run(self, attempt: &Attempt, prepared: Self::Prepared) -> Ran<Self::Output>;

    /// Runs a step that has no key, or for which the cache is off.
    fn run_uncached(self) -> Self::Output;

    /// A cheaper way to the same key, tried first. It serves only for a hit, so it may leave out the step's inputs.
    fn quick_key(&mut self) -> Option<(Keyed, Self::Prepared)> {
        None
    }

    /// Whether the files that the key was made from are unchanged. The engine asks after it has waited.
    fn key_holds(&self, _attempt: &Attempt, _prepared: &Self::Prepared) -> bool {
        true
    }

    /// A copy of one of the `rejected` records that applies now, if the differences cannot reach the result.
    fn revise(
        &self,
        _attempt: &Attempt,
        _prepared: &Self::Prepared,
        _rejected: &[Rejection],
    ) -> Option<Record> {
        None
    }

    /// Tells the front end why `run` is about to be called. It may know a better reason.
    fn missed(&mut self, _reasons: &mut [Reason]) {}

    /// Steps with one key wait for each other, so that only one of them runs. With a scope, only those in the same scope do.
    fn lock_scope(&self) -> Option<Digest> {
        None
    }

    fn reuse(&self) -> Reuse {
        Reuse::Allowed
    }

    /// The variables that the step is given and that this process does not have. Some may be credentials.
    fn own_variables(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The paths that the call names, which limit what a record from a remote may write.
    fn declared(&self) -> Option<&Declared> {
        None
    }
}

/// Why a step has no key.
#[derive(Debug)]
pub enum NoKey<T> {
    /// The step runs, and is not stored.
    Uncacheable(Reason),
    /// The call is wrong. Nothing runs or is counted, and the caller gets this output.
    WrongCall(T),
}

impl<T> From<Reason> for NoKey<T> {
    fn from(reason: Reason) -> Self {
        Self::Uncacheable(reason)
    }
}

/// How a real run ended.
#[derive(Debug)]
pub struct Ran<T> {
    pub output: T,
    pub has_failed: bool,
    /// What to store, or why nothing can be.
    pub entry: Result<NewEntry, Reason>,
    /// What a second run over this one's outputs would depend on and make, if that is known.
    pub rerun: Option<Effects>,
}

/// Whether a stored result may stand for a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reuse {
    #[default]
    Allowed,
    /// Run, and replace what was stored.
    Force,
    /// As `Force`, and report what differs from the stored result.
    Check,
}
