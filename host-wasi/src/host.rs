//! The handle through which plugins are run.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use autocache::internal::{self, Engine, Flags, Outcome, Report, Reporter, Settings};
use autocache_core::Core;
use autocache_core::base::Reason;
use autocache_core::record::Exit;

use crate::component::{CORE_COMPONENT, CORE_COMPONENT_DIGEST, ComponentCore};
use crate::front::{self, Performed};
use crate::sandbox::{self, Program};
use crate::{Plugin, PluginError, compiled};

/// Runs plugins on one store. Threads can share a host, and processes can share the store.
pub struct PluginHost {
    pub(crate) settings: Settings,
    pub(crate) umask: u32,
    core: OnceLock<Arc<dyn Core>>,
    runtime: OnceLock<wasmtime::Engine>,
}

/// The result of a plugin that ran to its end or was restored from the cache.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PluginRun {
    /// The plugin's exit status. Only a run with 0 is stored.
    pub status: u8,
    /// Whether a stored result was restored instead of running the plugin.
    pub is_hit: bool,
    /// Why it was not a hit, or was not stored.
    pub reasons: Vec<Reason>,
    /// What kept the cache from working, if anything did.
    pub warning: Option<String>,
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
            runtime: OnceLock::new(),
        }
    }

    /// Uses `core` instead of the core component.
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
        let report = self.perform(plugin)?;
        match (report.output.error, report.error, report.output.exit) {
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

    /// The text with which the browser package makes the keys of `plugin`'s steps. It covers all but the arguments.
    pub fn describe(&self, plugin: &Plugin) -> Result<String, PluginError> {
        front::describe(self, plugin)
    }

    /// An error here means that the call itself is invalid. It is not counted as a step.
    #[doc(hidden)]
    pub fn perform(&self, plugin: &Plugin) -> Result<Report<Performed>, PluginError> {
        front::perform(self, plugin)
    }

    /// Opens the engine for one call, with the core component as its core.
    pub(crate) fn open_engine(&self, reporter: &Reporter) -> Engine {
        let engine = Engine::open_for_step(&self.settings, reporter);
        if engine.is_on() && self.core.get().is_none() {
            // The component is not running yet, so the linked core looks up the component's machine code.
            match start_core(&engine, reporter) {
                Ok(core) => drop(self.core.set(Arc::new(core))),
                Err(error) => return engine.turned_off(reporter.trouble(error)),
            }
        }
        match self.core.get() {
            Some(core) => engine.deciding_with(core.clone()),
            None => engine,
        }
    }

    pub(crate) fn runtime(&self) -> Result<&wasmtime::Engine, PluginError> {
        if let Some(runtime) = self.runtime.get() {
            return Ok(runtime);
        }
        let runtime =
            sandbox::engine().map_err(|error| PluginError::Runtime(format!("{error:#}")))?;
        Ok(self.runtime.get_or_init(|| runtime))
    }
}

fn start_core(engine: &Engine, reporter: &Reporter) -> wasmtime::Result<ComponentCore> {
    let (runtime, digest) = (ComponentCore::engine()?, CORE_COMPONENT_DIGEST.parse()?);
    let compile = || Program::compile(&runtime, CORE_COMPONENT);
    let name = "the core component";
    match compiled::load_or(engine, reporter, &runtime, digest, name, compile)? {
        Program::Component(component) => ComponentCore::start(&component),
        Program::Module(_) => wasmtime::bail!("the core is not a component"),
    }
}

impl std::fmt::Debug for PluginHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PluginHost")
            .field("store", &self.settings.dir)
            .finish_non_exhaustive()
    }
}
