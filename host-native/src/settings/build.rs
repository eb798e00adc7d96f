//! The variable through which a build's processes learn of it.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use autocache_core::front::build::Context;

use crate::platform::shared::{BUILD_VARIABLE, FIELD_SEPARATOR, FIELDS};

static IS_CHECKED: AtomicBool = AtomicBool::new(false);

/// Applies `autocache --check` to the step or the build that this process starts.
#[cfg(feature = "command")]
pub fn check_every_step() {
    IS_CHECKED.store(true, Relaxed);
}

pub fn is_every_step_checked() -> bool {
    IS_CHECKED.load(Relaxed) || build().is_some_and(|build| build.is_checked)
}

/// The build that this process is part of, if it is.
pub fn build() -> Option<&'static Context> {
    inherited_context().filter(|context| context.affects_steps())
}

/// What the preloaded library passed on to this process, in a build or not.
pub(crate) fn inherited_context() -> Option<&'static Context> {
    static BUILD: LazyLock<Option<Context>> = LazyLock::new(|| {
        let value = std::env::var_os(BUILD_VARIABLE)?;
        let values = value
            .as_encoded_bytes()
            .split(|&byte| byte == FIELD_SEPARATOR);
        let fields = Vec::from_iter(FIELDS.into_iter().zip(values));
        Context::from_fields(|name| Some(fields.iter().find(|field| field.0 == name)?.1))
    });
    BUILD.as_ref()
}

/// The variable's value for the programs of `build`. `None` if a path has the separator in it.
#[cfg(feature = "command")]
pub(crate) fn build_variable(build: &Context) -> Option<Vec<u8>> {
    let fields = Option::<Vec<_>>::from_iter(FIELDS.map(|name| build.field(name)))?;
    let is_clear = !fields.iter().any(|field| field.contains(&FIELD_SEPARATOR));
    is_clear.then(|| fields.join(&FIELD_SEPARATOR))
}
