//! A folder as the remote.

use xtask::servers::Nginx;

use super::{built, copy, machine, patient, pull, push};
use crate::harness::{Counts, World, assert_holds, noise};

#[test]
fn two_users_write_to_one_folder_whatever_their_umasks() {
    let mount = World::new();
    mount.top().sh("chmod 755 .; mkdir -m 777 'team cache'");
    let url = format!("file://{}/team%20cache/", mount.path("").display());
    let (ci, bytes) = (machine(&url), noise("folder", 100_000));
    let strictly = ["sh", "-c", r#"umask 077; exec "$@""#, "sh"];
    copy(&ci, &bytes)
        .env("AUTO_CACHE_REMOTE_READ_ONLY", "1")
        .miss();
    ci.checkout("app")
        .autocache("push")
        .behind(&strictly)
        .succeeds();

    let laptop = patient(World::of_ordinary_user()).with_env("AUTO_CACHE_REMOTE", &url);
    let helper = std::fs::read(built("autocache-remote")).unwrap();
    laptop.top().write("bin/autocache-remote", helper);
    laptop.top().sh("chmod +x bin/autocache-remote");
    copy(&laptop, &bytes).hit();
    copy(&laptop, "more").miss();
    // This replaces the list that the other user wrote.
    push(&laptop);
    assert_eq!(pull(&ci)["entries"], 1);
    copy(&ci, "more").hit();
    assert_eq!(mount.top().sh("find . -name 'v1-partial-*'"), "");

    mount
        .top()
        .sh("cd team*; for key in v1-key-*; do rm $key; mkfifo $key; done");
    let said = copy(&machine(&url), "more").may_warn().miss().err();
    assert_holds(&said, "not a regular file");
}

#[test]
fn compiles_and_links_are_shared_with_no_key_and_the_folder_can_be_served() {
    let recipe = r#"export AUTO_CACHE_REMOTE="file://$CI_CACHE/autocache"; autocache pull; autocache make -j2; autocache push"#;
    let nginx = Nginx::start(None).unwrap();
    let job = |world: &World, script: &str| {
        let app = world.checkout("app");
        crate::build::write_program(&app);
        app.shell(script)
            .env("CI_CACHE", nginx.objects())
            .succeeds();
        world.counts()
    };
    assert_eq!(job(&patient(World::new()), recipe), Counts::of(0, 4, 0));
    assert_eq!(job(&patient(World::new()), recipe), Counts::of(4, 0, 0));

    let visitor = machine(&format!("http://127.0.0.1:{}/autocache", nginx.port))
        .with_env("AUTO_CACHE_REMOTE_TOKEN", Nginx::READ_TOKEN)
        .with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1");
    assert_eq!(job(&visitor, "autocache make"), Counts::of(4, 0, 0));
}
