//! The handle through which plugins are run.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use autocache::internal::{
    self, Choices, Exit, Flags, Outcome, Report, Reporter, Reuse, Settings, Store,
};
use autocache_core::Core;
use autocache_core::digest::Digest;
use autocache_core::reason::{Cause, Reason};
use wasmtime::Engine;

use crate::compiled::{self, Shelf};
use crate::component::{CORE_COMPONENT, CORE_COMPONENT_DIGEST, ComponentCore};
use crate::sandbox::{self, Program};
use crate::{Plugin, PluginError, step};

/// Runs plugins on one store. Threads can share it, and processes the store.
pub struct PluginHost {
    pub(crate) settings: Settings,
    pub(crate) umask: u32,
    core: OnceLock<Arc<dyn Core>>,
    engine: OnceLock<Engine>,
}

/// How a plugin that ran to its end, or did not need to, went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PluginRun {
    /// The plugin's exit status. Only a run with 0 is stored.
    pub status: u8,
    /// Whether a stored result stood for the run.
    pub is_hit: bool,
    /// Why it was not a hit, or was not stored.
    pub reasons: Vec<Reason>,
    /// What kept the cache from working, if anything did.
    pub warning: Option<String>,
}

/// All that there is to tell of a step.
#[doc(hidden)]
pub struct Performed {
    pub report: Report,
    pub error: Option<PluginError>,
    pub parts_reused: usize,
    pub parts_made: usize,
}

impl PluginHost {
    /// Uses the store and the settings that the `autocache` command would.
    ///
    /// It reads the umask, which on Unix means setting it for a moment. So make the host before
    /// other threads start to make files.
    pub fn from_settings() -> Result<Self, PluginError> {
        Ok(Self::with(Settings::load(Flags::default())?))
    }

    /// As [`from_settings`](Self::from_settings), with the store in `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Result<Self, PluginError> {
        let mut host = Self::from_settings()?;
        host.settings.dir = Some(folder.into());
        Ok(host)
    }

    #[doc(hidden)]
    pub fn with(settings: Settings) -> Self {
        Self {
            settings,
            umask: internal::umask(),
            core: OnceLock::new(),
            engine: OnceLock::new(),
        }
    }

    /// Decides with `core` in place of the component.
    #[doc(hidden)]
    pub fn deciding_with(self, core: Arc<dyn Core>) -> Self {
        Self {
            core: core.into(),
            ..self
        }
    }

    /// Restores what `plugin` did last time, or else runs it. It blocks until then.
    ///
    /// After an error nothing is stored, and the output folders are as they were, unless the
    /// error is [`PluginError::Interrupted`].
    pub fn run(&self, plugin: &Plugin) -> Result<PluginRun, PluginError> {
        let Performed { report, error, .. } = self.perform(plugin)?;
        match (error, report.error, report.exit) {
            (Some(error), ..) => Err(error),
            (_, Some(why), _) => Err(PluginError::Interrupted(why)),
            (.., signal @ Exit::Signal(_)) => Err(PluginError::Interrupted(signal.to_string())),
            (.., Exit::Code(status)) => Ok(PluginRun {
                status: u8::try_from(status).unwrap_or(u8::MAX),
                is_hit: report.outcome == Outcome::Hit,
                reasons: report.reasons,
                warning: report.warning,
            }),
        }
    }

    /// An error here is a wrong call, which is not counted as a step.
    #[doc(hidden)]
    pub fn perform(&self, plugin: &Plugin) -> Result<Performed, PluginError> {
        step::perform(self, plugin)
    }

    pub(crate) fn choices(&self) -> Choices {
        Choices {
            reuse: Reuse::Allowed,
            link: self.settings.link,
            lock_wait: self.settings.lock_wait,
            fences: self.settings.fences,
        }
    }

    /// The store, deciding with the component; or why there is none to use.
    pub(crate) fn open_store(&self, reporter: &Reporter) -> Result<Store, Reason> {
        if !self.settings.enabled {
            return Err(Cause::Disabled.reason());
        }
        let mut store = self
            .settings
            .open_store()
            .map_err(|error| reporter.trouble(error))?;
        store.core = match self.core.get() {
            Some(core) => core.clone(),
            None => {
                // The linked core finds the component's own machine code.
                let core = self
                    .start_core(&store, reporter)
                    .map_err(|error| reporter.trouble(error))?;
                self.core.get_or_init(|| Arc::new(core)).clone()
            }
        };
        Ok(store)
    }

    fn start_core(&self, store: &Store, reporter: &Reporter) -> wasmtime::Result<ComponentCore> {
        let engine = ComponentCore::engine()?;
        let shelf = Shelf::new(store, reporter, self.choices());
        let digest: Digest = CORE_COMPONENT_DIGEST.parse()?;
        let compile = || compiled::compile(&engine, CORE_COMPONENT);
        match shelf.load_or(&engine, digest, "the core component", compile)? {
            Program::Component(component) => ComponentCore::start(&component),
            Program::Module(_) => wasmtime::bail!("the core is not a component"),
        }
    }

    pub(crate) fn engine(&self) -> Result<&Engine, PluginError> {
        if let Some(engine) = self.engine.get() {
            return Ok(engine);
        }
        let engine =
            sandbox::engine().map_err(|error| PluginError::Runtime(format!("{error:#}")))?;
        Ok(self.engine.get_or_init(|| engine))
    }
}

impl std::fmt::Debug for PluginHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PluginHost")
            .field("store", &self.settings.dir)
            .finish_non_exhaustive()
    }
}
