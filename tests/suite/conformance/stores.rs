//! What one host stores, the other restores. These use `autocache-wasi` as an embedding program does.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use autocache::internal::{
    Content, Depth, Engine, Flags, Identity, Index, Keyed, QUIET, Repair, Reporter, Settings,
    Store, StoreOptions,
};
use autocache_core::record::{Labels, StepKind};
use autocache_core::{Core, Linked};
use autocache_wasi::{ComponentCore, Plugin, PluginError, PluginHost};
use tempfile::TempDir;

fn probe(folder: &Path, orders: &[&str]) -> Plugin {
    static PROBE: LazyLock<std::path::PathBuf> = LazyLock::new(|| xtask::guests::probe().unwrap());
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("in"), "one").unwrap();
    let mut plugin = Plugin::new(&*PROBE);
    plugin
        .current_dir(folder)
        .out("out")
        .args(orders.iter().copied());
    plugin
}

#[test]
fn a_plugins_run_is_a_hit_for_the_other_core() {
    let scratch = TempDir::new().unwrap();
    let host = || PluginHost::new(scratch.path().join("store")).unwrap();
    let [component, linked] = [host(), host().deciding_with(Arc::new(Linked))];
    for (name, storing, restoring) in [("a", &component, &linked), ("b", &linked, &component)] {
        let orders = ["copy in out/file", &format!("mkdir out/{name}")];
        let [first, second] =
            ["first", "second"].map(|checkout| scratch.path().join(name).join(checkout));
        let run = storing.run(&probe(&first, &orders)).unwrap();
        // The second round's checkout has the name of the first's, and so is of the same project.
        let kind = if name == "a" {
            "first-run"
        } else {
            "argument-changed"
        };
        assert_eq!(
            (run.status, run.is_hit, &run.reasons[0].kind[..]),
            (0, false, kind)
        );
        // No guest can start with so little memory.
        assert!(
            restoring
                .run(probe(&second, &orders).max_memory(1))
                .unwrap()
                .is_hit
        );
        assert_eq!(fs::read(second.join("out/file")).unwrap(), b"one");
        assert!(second.join("out").join(name).is_dir());
    }
    let store = Store::open(&scratch.path().join("store"), StoreOptions::default()).unwrap();
    let verified = Index(&store)
        .verify(Depth::Full, Repair::Report, QUIET)
        .unwrap();
    // Two runs, and the code of the probe and of the component.
    assert_eq!((verified.entries, verified.corrupted), (4, Vec::new()));
}

#[test]
fn a_named_entry_is_restored_by_the_other_core() {
    let scratch = TempDir::new().unwrap();
    let cores: [Arc<dyn Core>; 2] = [
        Arc::new(Linked),
        Arc::new(ComponentCore::compile().unwrap()),
    ];
    let settings = Settings {
        dir: Some(scratch.path().join("store")),
        ..Settings::load(Flags::default()).unwrap()
    };
    let [linked, component] =
        cores.map(|core| Engine::open(&settings).unwrap().deciding_with(core));
    let reporter = Reporter::new(Identity::of_entry(StepKind::Named, Labels::default()));
    for (name, storing, restoring) in [("a", &component, &linked), ("b", &linked, &component)] {
        storing
            .put(
                &reporter,
                Keyed::named(name),
                &[("", Content::Bytes(name.as_bytes()))],
            )
            .unwrap();
        let found = restoring.get(&reporter, Keyed::named(name), |artifacts| {
            Ok(restoring.store().blobs().read(artifacts[0].blob))
        });
        assert_eq!(found.unwrap().output.unwrap(), name.as_bytes());
    }
}

#[test]
fn threads_share_a_host_and_one_that_runs_out_of_time_stops_no_other() {
    let scratch = TempDir::new().unwrap();
    let host = PluginHost::new(scratch.path().join("store")).unwrap();
    std::thread::scope(|scope| {
        let spinning = scope.spawn(|| {
            let mut plugin = probe(&scratch.path().join("spin"), &["spin"]);
            host.run(plugin.timeout(std::time::Duration::from_millis(300)))
        });
        for round in 0.. {
            let folder = scratch.path().join(round.to_string());
            let run = host.run(&probe(
                &folder,
                &[&format!("write out/file {round}"), "exit 7"],
            ));
            assert_eq!(run.unwrap().status, 7);
            assert_eq!(
                fs::read_to_string(folder.join("out/file")).unwrap(),
                round.to_string()
            );
            if spinning.is_finished() {
                break;
            }
        }
        assert!(matches!(
            spinning.join().unwrap(),
            Err(PluginError::TimeLimit(_))
        ));
    });
}
