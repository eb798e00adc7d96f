//! A week of builds: ten fresh checkouts in different terminals, folders and machines, with one cache for each side.

mod days;
mod host;
pub mod projects;
mod repository;

use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, ensure};

use super::Bench;
use super::builder::{Builder, Side};
use super::measure::{self, PEER_AGE};
use super::rival::{Counts, Rival};
use super::table::{Row, Target};
use crate::process::Run;
use days::{Build, WEEK};
use host::HostName;
use projects::Project;
use repository::Repository;

/// The builds that are also timed with no cache.
const BARE: [u64; 3] = [1, 5, 9];
/// The builds whose sources an earlier build had, on the same kind of machine.
const REPEATS: [u64; 4] = [2, 4, 7, 9];

struct Outcome {
    build: &'static Build,
    ours: Duration,
    counts: Counts,
    rival: Option<Duration>,
}

pub fn rows(bench: &Bench, project: &Project) -> Result<Vec<Row>> {
    let builder = Builder::new(bench, project.workload)?;
    let repository = Repository::create(bench, project)?;
    let (top, host) = (bench.scratch.path("machines"), HostName::isolate()?);
    let time = |side, build: &Build| -> Result<(Duration, Counts)> {
        let (home, root) = (build.home(&top), build.folder(&top, project.name));
        fs::create_dir_all(&home)?;
        repository.check_out(build, &root)?;
        (project.install)(&repository.folder, &root, &home)?;
        if let Some(host) = &host {
            host.set(&build.host_name())?;
        }
        let variables = build.variables(&top, &builder.path, &repository.ids[build.commit])?;
        measure::settle(PEER_AGE)?;
        let (usage, counts) = builder.build(side, &root, &|command| {
            command.env_clear().envs(variables.clone());
            command.envs(env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)));
            if let (Side::Rival, Some(rival)) = (side, project.workload.rival) {
                rival.share(&root, command);
            }
        })?;
        if side == Side::Ours && REPEATS.contains(&build.number) && counts.misses > 0 {
            let mut report = bench.scratch.command(bench.autocache, &root);
            let report = report
                .env("AUTO_CACHE_DIR", &builder.store.folder)
                .arg("explain");
            eprintln!("xtask: build {} missed:\n{}", build.number, report.read()?);
        }
        measure::discard(&root)?;
        // sccache leaves out the crate that is edited, since that is a program.
        let is_uncounted = side == Side::Bare
            || (side == Side::Rival
                && project.workload.rival == Some(Rival::Sccache)
                && build.number > 1);
        ensure!(
            is_uncounted || !build.has_new_sources() || counts.misses + counts.bypasses > 0,
            "build {} has new sources, but its cache has {counts:?}",
            build.number
        );
        ensure!(
            side != Side::Rival || build.number != 2 || counts.hits > 0,
            "the peer never hit in build 2"
        );
        Ok((usage.wall, counts))
    };

    let (mut outcomes, mut bare) = (Vec::new(), Vec::new());
    for build in &WEEK {
        let (ours, counts) = time(Side::Ours, build)?;
        let rival = (project.workload.rival).map(|_| time(Side::Rival, build));
        let rival = rival.transpose()?.map(|(time, _)| time);
        outcomes.push(Outcome {
            build,
            ours,
            counts,
            rival,
        });
        if BARE.contains(&build.number) {
            bare.push(time(Side::Bare, build)?.0);
        }
    }
    let title = match host {
        Some(_) => format!("The week of {}", project.name),
        None => format!("The week of {}, under one host name", project.name),
    };
    Ok(summarise(project, &title, &outcomes, measure::median(bare)))
}

fn summarise(project: &Project, title: &str, outcomes: &[Outcome], bare: Duration) -> Vec<Row> {
    let rival = project.workload.rival.map(Rival::name);
    let against_bare = |work: &str, ours, bare, theirs: Option<Duration>| {
        let row = Row::time(work, ours, ("bare", bare), Target::None);
        match rival.zip(theirs) {
            Some(peer) => row.beside(peer, bare),
            None => row,
        }
    };
    let mut rows = Vec::from_iter(outcomes.iter().map(|outcome| {
        let Build { number, name, .. } = outcome.build;
        let Counts {
            hits,
            misses,
            bypasses,
        } = outcome.counts;
        let work =
            format!("{title}, {number}, {name}: {hits} hit, {misses} missed, {bypasses} bypassed");
        against_bare(&work, outcome.ours, bare, outcome.rival)
    }));

    let ours = outcomes.iter().map(|outcome| outcome.ours).sum();
    let theirs = outcomes.iter().map(|outcome| outcome.rival).sum();
    rows.push(against_bare(
        title,
        ours,
        bare * outcomes.len() as u32,
        theirs,
    ));
    let count =
        |test: fn(&Outcome) -> bool| outcomes.iter().filter(|outcome| test(outcome)).count() as u64;
    if let Some(peer) = rival.zip(theirs) {
        rows.push(Row::time(title, ours, peer, project.target));
        let slower = Row::count(
            &format!("{title}: builds 3 to 10 that are slower than {}'s", peer.0),
            count(|outcome| outcome.build.number >= 3 && Some(outcome.ours) > outcome.rival),
        );
        rows.push(match project.is_never_slower {
            true => slower.at_most(0),
            false => slower.reported(),
        });
    }
    let hits = Row::count(
        &format!("{title}: of builds {REPEATS:?}, those in which every step hit"),
        count(|Outcome { build, counts, .. }| {
            REPEATS.contains(&build.number)
                && counts.hits > 0
                && counts.misses + counts.bypasses == 0
        }),
    );
    rows.push(match project.hits_on_repeats {
        true => hits.at_least(REPEATS.len() as u64),
        false => hits.reported(),
    });
    rows
}
