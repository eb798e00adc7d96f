//! Seeded random scripts, held against the real file system and against runs with no hit.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, symlink};
use std::path::Path;

use fastrand::Rng;

use super::{Plugin, probe, warm_world, with_both_probes};
use crate::harness::Folder;

fn path(random: &mut Rng) -> String {
    let name = |random: &mut Rng| random.choice(["a", "b", "c"]).unwrap();
    match random.u8(..8) {
        0..4 => format!("out/{}", name(random)),
        4..7 => format!("out/{}/{}", name(random), name(random)),
        _ => format!("out/{}/./{}/{}", name(random), name(random), name(random)),
    }
}

fn order(random: &mut Rng) -> String {
    let (one, other, text) = (
        path(random),
        path(random),
        random.choice(["x", "yy", "zz"]).unwrap(),
    );
    match random.u8(..17) {
        0 | 1 => format!("read {one}"),
        2 => format!("ls {one}"),
        3 => format!("readlink {one}"),
        4..7 => format!("write {one} {text}"),
        7 => format!("append {one} {text}"),
        8 => format!("patch {one} {} {text}", random.u8(..4)),
        9 => format!("create {one}"),
        10 | 11 => format!("mkdir {one}"),
        12 => format!("rmdir {one}"),
        13 => format!("rm {one}"),
        14 => format!("ln {} {one}", &other["out/".len()..]),
        _ => format!("mv {one} {other}"),
    }
}

/// What the probe would print, if it were a native program in `top`.
fn obey(top: &Path, order: &str) -> io::Result<Option<String>> {
    let at = |path: &str| top.join(path);
    let open = fs::File::options;
    match order.split(' ').collect::<Vec<_>>()[..] {
        ["read", path] => return fs::read_to_string(at(path)).map(Some),
        ["readlink", path] => return Ok(Some(at(path).read_link()?.display().to_string())),
        ["ls", path] => {
            let mut names = Vec::new();
            for entry in at(path).read_dir()? {
                let entry = entry?;
                let kind = entry.file_type()?;
                let mark = if kind.is_dir() {
                    "/"
                } else if kind.is_symlink() {
                    "@"
                } else {
                    ""
                };
                names.push(format!("{}{mark}", entry.file_name().display()));
            }
            names.sort();
            return Ok(Some(names.join(" ")));
        }
        ["write", path, text] => fs::write(at(path), text)?,
        ["append", path, text] => open()
            .create(true)
            .append(true)
            .open(at(path))?
            .write_all(text.as_bytes())?,
        ["patch", path, offset, text] => open()
            .write(true)
            .open(at(path))?
            .write_all_at(text.as_bytes(), offset.parse().unwrap())?,
        ["create", path] => drop(fs::File::create_new(at(path))?),
        ["mkdir", path] => fs::create_dir(at(path))?,
        ["rmdir", path] => fs::remove_dir(at(path))?,
        ["rm", path] => fs::remove_file(at(path))?,
        ["ln", target, path] => symlink(target, at(path))?,
        ["mv", from, to] => fs::rename(at(from), at(to))?,
        _ => unreachable!("{order}"),
    }
    Ok(None)
}

/// Lays out `out` anew in both folders, by orders carried out natively.
fn lay_out(folders: [&Folder; 2], orders: &[String]) {
    for folder in folders {
        folder.folder("out");
        folder.remove("out");
        folder.folder("out");
        orders
            .iter()
            .for_each(|order| drop(obey(&folder.path(""), order)));
    }
}

/// Runs the plugin in `app`, and the same orders natively in `model`. Which error an order gets is not compared.
#[track_caller]
fn compare(plugin: &Plugin, [app, model]: [&Folder; 2], orders: &[String]) {
    let finished = plugin.call().succeeds();
    let line =
        |order: &String| obey(&model.path(""), order).unwrap_or_else(|_| Some(order.clone()));
    let expected: Vec<String> = orders.iter().filter_map(line).collect();
    let printed = finished.out();
    let printed: Vec<_> = printed
        .lines()
        .map(|line| line.split(": ").next().unwrap())
        .collect();
    assert_eq!(printed, expected, "{finished}");
    app.tree().assert_same_as(&model.tree());
}

fn orders(random: &mut Rng, count: usize) -> Vec<String> {
    (0..count).map(|_| order(random)).collect()
}

#[test]
fn the_sandbox_behaves_as_a_real_file_system() {
    with_both_probes(|app, file| {
        let model = app.world.checkout("model");
        for mut random in (0..25).map(Rng::with_seed) {
            lay_out([app, &model], &orders(&mut random, 40));
            let orders = orders(&mut random, 80);
            compare(
                &Plugin::new(app, "--out out", file, &orders.join("; ")),
                [app, &model],
                &orders,
            );
        }
    });
}

#[test]
fn no_small_change_to_the_disk_gives_a_stale_hit() {
    let world = warm_world();
    let [app, model] = ["app", "model"].map(|name| world.checkout(name));
    for mut random in (0..30).map(Rng::with_seed) {
        let (start, script) = (orders(&mut random, 30), orders(&mut random, 5));
        let plugin = probe(&app, "--out out", &script.join("; "));
        for _ in 0..8 {
            let mut changes = orders(&mut random, 4);
            if random.u8(..4) == 0 {
                // Everything is still found under its old name, but through a link.
                let name = random.choice(["a", "b", "c"]).unwrap();
                changes = vec![
                    format!("mv out/{name} out/moved"),
                    format!("ln moved out/{name}"),
                ];
            }
            lay_out([&app, &model], &[start.clone(), changes].concat());
            compare(&plugin, [&app, &model], &script);
        }
    }
    let counts = world.counts();
    assert!(
        counts.hits > 60 && counts.misses > 60 && counts.bypasses == 0,
        "{counts:?}"
    );
}
