//! The linked core and the component give identical answers, and the two hosts share one store.

mod component;
mod golden;
mod memory;
mod random;
mod stores;

use std::fmt::Debug;
use std::sync::LazyLock;

use autocache_core::{Core, Linked};
use autocache_wasi::ComponentCore;

static COMPONENT: LazyLock<ComponentCore> = LazyLock::new(|| ComponentCore::compile().unwrap());

/// Asks both cores, and returns the answer that they must agree on.
#[track_caller]
fn ask<T: PartialEq + Debug>(question: impl Fn(&dyn Core) -> T) -> T {
    let linked = question(&Linked);
    assert_eq!(linked, question(&*COMPONENT), "linked, then component");
    linked
}
