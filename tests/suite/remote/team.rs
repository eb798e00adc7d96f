//! Real servers: nginx and SeaweedFS.

use xtask::lua;
use xtask::servers::{Nginx, Seaweed};

use super::{built, copy, machine, push};
use crate::harness::{Counts, Streams, World, assert_holds, noise};

fn with(world: World, variables: &[(&str, String)]) -> World {
    variables
        .iter()
        .fold(super::patient(world), |world, (name, value)| {
            world.with_env(name, value)
        })
}

fn over_http(nginx: &Nginx, token: &str) -> Vec<(&'static str, String)> {
    let url = format!("http://127.0.0.1:{}/cache", nginx.port);
    vec![
        ("AUTO_CACHE_REMOTE", url),
        ("AUTO_CACHE_REMOTE_TOKEN", token.into()),
    ]
}

/// Compiles through `cc`, and links through `run`.
const BUILD: &str = r#"
    make --silent -j2 CC='autocache cc gcc' CFLAGS=-O0 $(ls src/*.c | sed 's/^src/build/; s/c$/o/')
    autocache run --strict-env --relocatable --in 'build/*.o' --out build/lua -- gcc -o build/lua build/*.o -lm
    build/lua primes.lua"#;

#[test]
fn lua_built_by_ci_is_all_hits_for_another_user_over_s3_and_http() {
    let (nginx, seaweed) = (Nginx::start(None).unwrap(), Seaweed::start().unwrap());
    let mut s3 = Vec::from(Seaweed::variables(seaweed.port));
    s3.push((
        "AUTO_CACHE_REMOTE",
        format!("s3://{}/a/prefix", Seaweed::BUCKET),
    ));
    let ci = World::new();
    let trusted = ci.top().sh("autocache keygen key");
    let key = ci.top().read("key");
    let ci = with(ci, &s3).with_env("AUTO_CACHE_SIGNING_KEY", key);
    let first = ci.checkout("job");
    let steps = lua::checkout(&first.path("")).unwrap();
    assert_eq!(first.sh(BUILD), lua::SCRIPT_OUTPUT);
    first.autocache("push").succeeds();
    let ci = with(ci, &over_http(&nginx, Nginx::WRITE_TOKEN));
    let first = ci.checkout("job");
    assert_eq!(
        first.autocache("push --json").succeeds().json()["entries"],
        steps
    );

    let http = over_http(&nginx, Nginx::READ_TOKEN);
    for (variables, pulls) in [(&s3, false), (&http, false), (&s3, true), (&http, true)] {
        let laptop = with(World::of_ordinary_user(), variables)
            .with_env("AUTO_CACHE_TRUSTED_KEYS", &trusted);
        laptop.top().write(
            "bin/autocache-remote",
            std::fs::read(built("autocache-remote")).unwrap(),
        );
        laptop.top().sh("chmod +x bin/autocache-remote");
        let second = laptop.checkout("somewhere/else");
        let sources = ci
            .top()
            .call("tar")
            .words("-C job --exclude build -c .")
            .succeeds();
        laptop.top().write("sources.tar", sources.stdout);
        second.sh("tar -xf ../../sources.tar");
        if pulls {
            assert_eq!(
                second.autocache("pull --json").succeeds().json()["entries"],
                steps
            );
        }
        let printed = second
            .shell(BUILD)
            .streams(Streams::Terminal)
            .succeeds()
            .out();
        assert_eq!(printed.trim_end(), lua::SCRIPT_OUTPUT.trim_end());
        assert_eq!(
            laptop.counts(),
            Counts::of(steps, 0, 0),
            "{}",
            second.reasons()
        );
        assert_eq!(laptop.stat("remote_hits"), if pulls { 0 } else { steps });
        second
            .folder("build")
            .tree()
            .assert_same_as(&first.folder("build").tree());
    }

    let wrong = with(World::new(), &s3).with_env("AWS_SECRET_ACCESS_KEY", "wrong");
    assert_holds(
        &copy(&wrong, "").may_warn().miss().err(),
        "SignatureDoesNotMatch",
    );
    let shared = with(World::new(), &s3)
        .with_env("AWS_ACCESS_KEY_ID", "")
        .with_env("AWS_SECRET_ACCESS_KEY", "");
    let profile = format!(
        "[work]\naws_access_key_id = {}\naws_secret_access_key = {}\n",
        Seaweed::KEY_ID,
        Seaweed::SECRET
    );
    shared.top().write("home/.aws/credentials", profile);
    let pulled = shared
        .autocache("pull --json --project lua")
        .env("AWS_PROFILE", "work")
        .succeeds();
    assert_eq!(pulled.json()["entries"], steps);

    let keeper = with(World::new(), &s3);
    let prune = |limit: &str| {
        let pruned = keeper.autocache(&format!("prune --remote --json {limit}"));
        pruned.succeeds().json()["removed_objects"]
            .as_u64()
            .unwrap()
    };
    let removed = ["--older-than 1h", "--max-size 1", "--max-size 1"].map(prune);
    assert!(removed[0] == 0 && removed[1] > steps && removed[2] == 0);
}

#[test]
fn machines_that_push_one_key_at_once_leave_a_valid_entry() {
    let nginx = Nginx::start(None).unwrap();
    let variables = over_http(&nginx, Nginx::WRITE_TOKEN);
    let machines = [(); 4].map(|()| World::new());
    let script = r#"cp in out; echo "$HOME" >>out"#;
    let make = |world| {
        let app = World::checkout(world, "app");
        app.write("in", noise("race", 500_000));
        super::step(&app, "--in in --out out", script).without_oracle()
    };
    machines.iter().for_each(|world| drop(make(world).miss()));
    let pushes = machines.each_ref().map(|world| {
        let push = world.checkout("app").autocache("push");
        variables
            .iter()
            .fold(push, |push, (name, value)| push.env(name, value))
            .spawn()
    });
    pushes
        .into_iter()
        .for_each(|push| drop(push.wait().exited(0)));
    let reader = with(World::new(), &variables);
    make(&reader).hit();
    assert!(
        machines
            .iter()
            .any(|world| world.top().bytes("app/out") == reader.top().bytes("app/out"))
    );
}

#[test]
fn https_needs_a_certificate_that_the_system_trusts() {
    let keys = World::new();
    keys.top().sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
         -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    let nginx = Nginx::start(Some(&keys.path(""))).unwrap();
    let new = || {
        machine(&format!("https://127.0.0.1:{}", nginx.port))
            .with_env("AUTO_CACHE_REMOTE_TOKEN", Nginx::WRITE_TOKEN)
    };
    assert_holds(&copy(&new(), "text").may_warn().miss().err(), "certificate");
    assert_eq!(nginx.requests(), "");
    let [one, two] = [(); 2].map(|()| new().with_env("SSL_CERT_FILE", keys.path("cert.pem")));
    copy(&one, "text").miss();
    push(&one);
    copy(&two, "text").hit();
    drop(nginx);
    assert_holds(&copy(&two, "other").may_warn().miss().err(), "refused");
}
