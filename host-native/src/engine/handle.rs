//! The engine's state, and the small operations on it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use autocache_core::Core;
use autocache_core::base::{Cause, Key, Reason};
use autocache_core::record::Record;
use autocache_core::remote::{Credentials, Trusted};

use super::maintenance::{Maintainer, Timing};
use super::report::Reporter;
use crate::error::Result;
use crate::remote::{Remote, RemoteState, SecretFiles, known_credentials};
use crate::settings::Settings;
use crate::store::{Claim, LinkMode, Maintenance, Store};

/// A store with the user's settings for it. Clones share their maintenance.
#[derive(Debug, Clone)]
pub struct Engine {
    pub(crate) store: Store,
    /// Why nothing is looked up, stored or counted, if that is so.
    pub(super) off: Option<Reason>,
    pub(super) lock_wait: Duration,
    remote: Option<Remote>,
    pub(super) trusted: Trusted,
    /// What is wrong with the settings, if that keeps the remote from being used.
    pub(super) mistake: Option<String>,
    secret_files: SecretFiles,
    /// They are gathered when the first result is stored, so a hit never pays for that.
    credentials: Arc<OnceLock<Credentials>>,
    link: LinkMode,
    fences: bool,
    maintainer: Arc<Maintainer>,
}

impl Engine {
    fn new(settings: &Settings, store: Store, timing: Timing) -> Self {
        Self {
            store,
            off: (!settings.enabled).then(|| Cause::Disabled.reason()),
            lock_wait: settings.lock_wait,
            remote: settings.remote.clone(),
            trusted: settings.trusted.clone(),
            mistake: settings.mistake(),
            secret_files: settings.secret_files.clone(),
            credentials: Arc::default(),
            link: settings.link,
            fences: settings.fences,
            maintainer: Arc::new(Maintainer::new(timing)),
        }
    }

    fn unopened(settings: &Settings) -> Self {
        let store = Store::unopened(
            &settings.dir.clone().unwrap_or_default(),
            settings.store_options(),
        );
        Self::new(settings, store, Timing::AfterTheStep)
    }

    /// For a command. A cache that is turned off is not created.
    pub fn open(settings: &Settings) -> Result<Self> {
        if !settings.enabled {
            return Ok(Self::unopened(settings));
        }
        Ok(Self::new(
            settings,
            settings.open_store()?,
            Timing::AfterTheStep,
        ))
    }

    /// For a build step, which has to run even if the store cannot be opened.
    pub fn open_for_step(settings: &Settings, reporter: &Reporter) -> Self {
        Self::open(settings)
            .unwrap_or_else(|error| Self::unopened(settings).turned_off(reporter.trouble(error)))
    }

    /// For the library, whose calls that manage the store work even when the cache is turned off.
    pub(crate) fn open_for_library(settings: &Settings) -> Result<Self> {
        Ok(Self::new(
            settings,
            settings.open_store()?,
            Timing::InBackground,
        ))
    }

    /// The same engine, which from now on only runs steps and gives `reason` for that.
    pub fn turned_off(self, reason: Reason) -> Self {
        Self {
            off: Some(reason),
            ..self
        }
    }

    /// The same engine, for a step whose outputs are also those of a traced step, which cannot store a hard link.
    #[cfg(feature = "command")]
    pub(crate) fn without_hard_links(self) -> Self {
        match self.link {
            LinkMode::Hard => Self {
                link: LinkMode::Auto,
                ..self
            },
            _ => self,
        }
    }

    pub fn deciding_with(mut self, core: Arc<dyn Core>) -> Self {
        self.store.set_core(core);
        self
    }

    pub fn is_on(&self) -> bool {
        self.off.is_none()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// How outputs are restored.
    pub fn link(&self) -> LinkMode {
        self.link
    }

    /// Whether a read-only output of the step may be a hard link whose blob has since been evicted.
    #[cfg(feature = "command")]
    pub(crate) fn may_have_linked(&self, reporter: &Reporter) -> bool {
        let hint = || (self.store.hints()).get(reporter.identity.id(), crate::store::Hint::Linked);
        self.link == LinkMode::Hard || hint().is_some()
    }

    /// Whether unchanged stat data may stand for reading a file.
    pub fn uses_fences(&self) -> bool {
        self.fences && self.is_on()
    }

    /// The newest record under `key`, if it is trusted. That does not count as a use.
    pub(crate) fn peek(&self, key: Key) -> Option<Record> {
        (self.store.newest(key))
            .filter(|record| self.is_on() && self.trusted.objection(record).is_none())
    }

    /// Whether [`Self::peek`] finds a record whose blobs are intact.
    pub(crate) fn contains(&self, key: Key) -> bool {
        let is_intact = |blob| self.store.blobs().is_intact(blob);
        (self.peek(key)).is_some_and(|record| record.blobs().into_iter().all(is_intact))
    }

    /// Tells other steps that this one is writing at the absolute `paths`, until the claim is dropped.
    pub fn claim(&self, reporter: &Reporter, paths: Vec<PathBuf>) -> Result<Option<Claim>, Reason> {
        let claim = (self.is_on() && !paths.is_empty()).then(|| self.store.locks().claim(paths));
        claim.transpose().map_err(|error| reporter.trouble(error))
    }

    pub(super) fn credentials(&self) -> &Credentials {
        self.credentials
            .get_or_init(|| known_credentials(&self.secret_files))
    }

    pub(super) fn remote(&self) -> Option<RemoteState<'_>> {
        Some(RemoteState::new(&self.store, self.remote.as_ref()?))
    }

    pub(crate) fn schedule_maintenance(&self, work: Maintenance) {
        self.maintainer.schedule(&self.store, work);
    }

    pub(super) fn maintain(&self, reporter: &Reporter) {
        self.schedule_maintenance(self.store.report_growth());
        reporter.unless_trouble(self.maintainer.step_ended());
    }
}
