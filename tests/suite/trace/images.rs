//! File systems whose stat data can stay the same while bytes or names change.

use super::Watched;
use crate::harness::{CLOCK, Folder, World, note, with_private_mounts};

/// Mounts two versions of `m` in turn. `mount` is a script in which `$v` is the version.
fn follows_a_swap(app: &Folder, mount: &str) {
    app.write("a.c", "#include <v.h>\nint v = V;\n");
    let steps = [
        Watched::cc(app, "gcc -Im/x -Im/y -Im/z -Im -S a.c"),
        Watched::script(app, "", "cat m/v.h; ls m"),
        Watched::script(app, "--in m", "cat m/v.h; ls m"),
    ];
    let mut results = Vec::new();
    for version in [1, 1, 2] {
        app.sh(&format!("v={version}; {mount}"));
        let printed = steps
            .each_ref()
            .map(|step| step.env(CLOCK, "1").call().succeeds().out());
        results.push((printed, app.read("a.s")));
        app.sh("umount m");
    }
    assert_eq!((app.world.stat("hits"), &results[0]), (3, &results[1]));
    let [_, (old, old_code), (new, new_code)] = &results[..] else {
        unreachable!()
    };
    assert!(
        old[1] != new[1] && old[2] != new[2] && old_code != new_code,
        "{mount}"
    );
}

#[test]
fn another_image_at_the_same_path_is_noticed() {
    with_private_mounts(|mounts| {
        if !mounts.as_real_root {
            return note("images are not tested: mounting one needs root");
        }
        for make in [
            "mksquashfs s $v.img -quiet -no-progress -all-time 1700000000",
            "E2FSPROGS_FAKE_TIME=1700000000 mke2fs -q -t ext4 -d s $v.img 2M",
        ] {
            let world = World::new();
            let app = world.checkout("app");
            app.sh(&format!("mkdir s m; for v in 1 2; do echo \"#define V $v\" >s/v.h; touch -d @1700000000 s/v.h s; {make}; done"));
            follows_a_swap(&app, "mount -o loop,ro $v.img m");
        }
    });
}

#[test]
fn a_new_name_in_a_lower_layer_is_noticed() {
    with_private_mounts(|_| {
        let world = World::new();
        let app = world.checkout("app");
        app.sh("mkdir -p m top low1 low2/x; echo '#define V 1' >top/v.h; echo '#define V 2' >low2/x/v.h");
        follows_a_swap(&app, "mount -t overlay overlay -o lowerdir=top:low$v m");
    });
}
