//! What a traced step depends on and makes, and when its record stops applying.
//!
//! A step is a script such as `read a; write out`. The tracer does not see a command that starts with `!`.

use autocache_core::base::{Kind, Location, Reason};
use autocache_core::lookup::{self, Lookup};
use autocache_core::record::{CurrentConditions, Labels, Record, Step, StepKind, candidates};
use autocache_core::trace::{
    Accesses, Act, Expected, Findings, Follow, Policy, Recording, Rename, Request, Scope, Writes,
    findings,
};

use crate::memory::{Memory, ROOT, path};

const PROJECT: &str = "write a one; write twin one; write b two; write dir/x; ln link a; ln sub dir; \
    ln absolute /work/root/a; write ../near; write /usr/h; mkdir /tmp; ln /proc/7/cwd /work/root; wait";

fn commands(script: &str) -> impl Iterator<Item = [&str; 3]> {
    script.split_terminator("; ").map(|command| {
        let mut words = command.split(' ');
        ["", "", "new"].map(|default| words.next().unwrap_or(default))
    })
}

fn change(files: &mut Memory, [verb, name, other]: [&str; 3]) {
    match verb.trim_start_matches('!') {
        "write" | "append" | "create" | "alter" => files.write(name, other),
        "mkdir" => files.put(name, Kind::Folder, ""),
        "ln" => files.put(name, Kind::Link, other),
        "rm" => files.remove(name),
        "mv" => files.rename(name, other),
        "chmod" => files.stat_mut(name).mode = 0o700,
        "wait" => files.age(),
        _ => {}
    }
}

fn project(changes: &str) -> Memory {
    let mut files = Memory::with(&[]);
    for command in commands(PROJECT).chain(commands(changes)) {
        change(&mut files, command);
    }
    files
}

/// A script that starts with `cc OUTPUT` may write only that output. `/out` is a declared output of any that names it.
fn trace(files: &mut Memory, script: &str) -> Result<Findings, Vec<Reason>> {
    let location = Location {
        root: path(ROOT),
        folder: path(ROOT),
        root_aliases: Vec::new(),
        folder_aliases: Vec::new(),
    };
    let mut recording = Recording::new(files, location, files.now);
    let declared = Vec::from_iter(script.contains("/out").then(|| path("/out")));
    let mut writes = Writes::Root;
    for command @ [verb, name, other] in commands(script) {
        let follow = match verb {
            "lstat" | "rm" | "mv" | "ln" => Follow::No,
            _ => Follow::Yes,
        };
        let [request, to] = [name, other].map(|name| Request {
            process: 7,
            ..Request::known(name.as_bytes(), follow)
        });
        let creates = Some(0o644);
        let mut access = |act| _ = recording.access(files, request, act);
        match verb {
            "probe" => access(Act::Probe),
            "stat" | "lstat" => access(Act::Stat),
            "read" => access(Act::Read),
            "run" => access(Act::Run),
            "list" => access(Act::List),
            "cd" => access(Act::Enter),
            "create" | "mkdir" | "ln" => access(Act::Make),
            "write" => access(Act::Overwrite { creates }),
            "append" => access(Act::Append { creates: true }),
            "alter" => access(Act::Alter),
            "rm" => access(Act::Remove),
            "mv" => recording.rename(files, request, to, Rename::Replace),
            "cc" => {
                writes = Writes::Expected;
                recording.expect_output(files, request.path, Expected::Replaced, None);
            }
            _ => assert!(verb.starts_with('!'), "unknown command {verb}"),
        }
        change(files, command);
    }
    let scope = Scope {
        writes,
        store: Some(&path("/work/root/cache")),
        now: files.now,
        fences: &[],
        keep_fences: &drop,
        is_keyed: &|_| false,
        is_dated: &|_| false,
        has_other_names: &|_| false,
    };
    let (trace, policy) = (recording.finish(files, &declared), Policy::default());
    findings(Accesses::of(&trace, &policy, &|_| None), files, &scope)
}

fn show(reason: &Reason) -> String {
    format!("{} {}", reason.kind, reason.subject)
}

/// Each observation, then `+` for an output and `-` for a deletion. Or why the step cannot be stored.
fn outcome(files: &mut Memory, script: &str) -> String {
    let found = match trace(files, script) {
        Ok(found) => found,
        Err(reasons) => return Vec::from_iter(reasons.iter().map(show)).join(", "),
    };
    let seen = found.effects.observations.iter();
    let mut words = Vec::from_iter(seen.map(|one| format!("{}:{}", one.path, one.state.label())));
    for tree in &found.effects.trees {
        let deleted = tree.deletions.iter();
        words.extend(deleted.map(|gone| format!("-{}", tree.named.join(&gone.path))));
        words.extend(tree.paths().map(|(path, _)| format!("+{path}")));
    }
    words.extend(found.pinned.as_ref().map(show));
    words.join(" ")
}

/// Checks each `left => right` row of a table, and reports all that fail.
fn table(rows: &str, actual: impl Fn(&str) -> String) {
    let wrong = rows.trim().lines().filter_map(|row| {
        let (left, right) = row.split_once("=>").unwrap();
        let actual = actual(left.trim());
        (actual != right.trim()).then(|| format!("{row}, but got `{actual}`\n"))
    });
    let wrong = String::from_iter(wrong);
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn accesses_become_observations_and_outputs() {
    let rows = "
        probe a                       => a:any file
        stat a                        => a:file
        read a; run b                 => a:file b:file
        read none; read gone/x        => gone:absent none:absent
        stat dir                      => dir:folder dir:mode
        list dir                      => dir:folder dir:listing
        write o; read o               => o:replaceable +o
        write a                       => a:replaceable +a
        read a; write a               => a:file a:access +a
        append a; alter b             => a:file a:access b:file +a +b
        create o                      => o:absent +o
        rm a                          => a:any file -a
        mkdir d; write d/o; list d    => d:absent +d +d/o
        read link                     => a:file link:link
        lstat link                    => link:link
        read sub/x                    => sub:link dir/x:file
        write link                    => a:replaceable link:link +a
        read absolute                 => absolute:link /work/root/a:file
        read /work/root/a             => a:file
        read dir/../a                 => a:file dir:folder dir:access
        read ../near; read /usr/h     => .:access ../near:file /usr/h:file
        read ../root/a                => .:access ../root/a:file
        write a; write absolute       => a:replaceable absolute:link /work/root/a:replaceable +a not-shared /work/root/a
        mv a o                        => a:file a:modified o:replaceable -a +o
        write t; mv t a               => a:replaceable t:absent +a
        mv dir d                      => d:absent dir:folder dir:mode dir:listing dir:modified dir/x:file dir/x:modified +d +d/x -dir/x -dir
        create /tmp/t; rm /tmp/t      => /tmp:folder /tmp:access
        write /tmp/t; rm /tmp/t       => /tmp:folder /tmp:access /tmp/t:absent
        create t; rm t                => .:access t:absent
        write /out                    => /out:replaceable +/out
        read /dev/null; stat /proc    =>
        read /proc/self/maps          =>
        read /proc/7/cwd/a            => a:file
        cc o; read a; read b; write o => a:file b:file o:replaceable +o
        cc o; read a; read twin       => a:file twin:file twin:twin
        read a; read twin             => a:file twin:file";
    table(rows, |script| outcome(&mut project(""), script));
}

#[test]
fn a_step_that_cannot_be_repeated_is_refused() {
    let rows = "
        write /usr/h                  => wrote-outside /usr/h
        rm ../near                    => wrote-outside /work/near
        mkdir cache                   => wrote-outside cache
        probe /out                    => output-missing /out
        cc o; write b                 => unexpected-output b
        read /proc/cpuinfo            => system-path /proc/cpuinfo
        read /proc/8/maps             => system-path /proc/8/maps
        read a; !write a              => input-disturbed a
        read a; !write a one          => input-disturbed a
        read a; !write a; write a     => input-disturbed a
        read o; !write o              => input-disturbed o
        read o; !write o; read o; !rm o => input-disturbed o
        read link; !rm link; !ln link b => input-disturbed link
        list dir; !write dir/y        => input-disturbed dir";
    table(rows, |script| outcome(&mut project(""), script));
}

#[test]
fn a_write_that_leaves_the_stat_data_unchanged_is_noticed() {
    let rows = "
        read a                        => a:file
        read a; !write a two          => input-disturbed a
        write a two                   => a:file +a
        alter a two                   => a:file +a";
    table(rows, |script| outcome(&mut project("write a one"), script));
}

/// Runs `script` in a fresh project, and returns a function that looks its record up and keeps the fences.
fn store(script: &str) -> impl FnMut(&Memory) -> String {
    let found = trace(&mut project(""), script).unwrap();
    let kind = StepKind::TracedRun;
    let step = Step::of_context(vec![kind.part(), kind.rules_part().unwrap()]);
    let mut record = Record::new(step.key(), step, Labels::default(), 0, 0);
    (record.observations, record.trees) = (found.effects.observations, found.effects.trees);
    let (document, mut fences) = (candidates::admit(&[], &record).document, Vec::new());
    move |files| {
        let lookup = Lookup {
            key: record.key,
            document: &document,
            current: CurrentConditions::NONE,
            outputs: &[],
            fences: &fences,
            now: files.now,
        };
        let verdict = lookup::select(files, &lookup);
        fences = verdict.fences.unwrap_or(fences.clone());
        match verdict.matched {
            Some(_) => "hit".into(),
            None => Vec::from_iter(verdict.rejected[0].reasons.iter().map(show)).join(", "),
        }
    }
}

#[test]
fn a_record_applies_until_what_it_observed_changes() {
    let rows = "
        read a | write a two          => file-changed a
        read a | write a one; write b => hit
        read a | chmod a              => mode-changed a
        read a | rm a                 => file-removed a
        probe a | write a             => hit
        probe a | rm a; mkdir a       => file-changed a
        read o | write o              => file-added o
        read link | rm link; ln link twin => file-changed link
        read ../near | write ../near 2 => file-changed ../near
        list dir | write dir/y        => names-changed dir
        list dir | rm dir/x; mkdir dir/x => names-changed dir
        list dir | write dir/x 2      => hit
        write dir/o; list dir | write dir/o => hit
        write o | write o             => hit
        write o | write o; chmod o    => mode-changed o
        write o | mkdir o             => output-kind-changed o
        append a | write a            => file-changed a
        mv a o | write a              => time-changed a, file-changed a
        cc o; read a; read twin | write twin one => twin-changed twin";
    table(rows, |row| {
        let (script, changes) = row.split_once(" | ").unwrap();
        let mut look_up = store(script);
        assert_eq!(look_up(&project("")), "hit", "{script}");
        look_up(&project(changes))
    });
}

#[test]
fn nothing_is_read_or_listed_while_fences_hold() {
    // Each row has the verdict, files read and folders listed of the two lookups after a change.
    let rows = "
        wait                          => hit 0 0, hit 0 0
        write b; write dir/x; wait    => hit 0 0, hit 0 0
        write a one; wait             => hit 1 0, hit 0 0
        write a one                   => hit 1 0, hit 1 0
        write a two; wait             => file-changed a 1 0, file-changed a 0 0
        write dir/y; rm dir/y; wait   => hit 0 1, hit 0 0
        write dir/y; rm dir/y         => hit 0 1, hit 0 1
        write dir/y; wait             => names-changed dir 0 1, names-changed dir 0 1
        write /usr/2; wait            => file-added /usr/2 0 0, file-added /usr/2 0 0";
    table(rows, |changes| {
        let mut look_up = store("read a; list dir; read /usr/1; read /usr/2; read /usr/3");
        let mut counted = |files: Memory| {
            format!(
                "{} {} {}",
                look_up(&files),
                files.reads.get(),
                files.lists.get()
            )
        };
        assert_eq!(counted(project("")), "hit 1 1");
        [changes; 2].map(project).map(counted).join(", ")
    });
}

#[test]
fn a_folders_fence_replaces_the_lookups_of_absent_names() {
    let mut look_up = store("read /usr/1; read /usr/2; read /usr/3");
    let stats = ["", "", "write /usr/other"].map(project).map(|files| {
        assert_eq!(look_up(&files), "hit");
        files.stats.get()
    });
    // Two calls are for the folder: its kind and its fence. The other three are for the names.
    assert_eq!(stats, [5, 2, 5]);
}
