//! Why a call failed, and what a step saw before it changed a file.

use super::Watched;
use crate::harness::{CLOCK, World};

#[test]
fn a_call_that_was_denied_is_made_again_once_it_is_allowed() {
    for (script, deny, allow) in [
        ("echo x >d/new", "555 d", "755 d"),
        ("echo x >d/a", "444 d/a", "644 d/a"),
        ("rm -f d/a", "555 d", "755 d"),
        ("mv d/a b", "555 d", "755 d"),
        ("mkdir d/new", "555 d", "755 d"),
        ("cat d/a", "200 d/a", "644 d/a"),
        ("ls d", "300 d", "755 d"),
        ("cd d", "600 d", "755 d"),
    ] {
        println!("{script}");
        let world = World::of_ordinary_user();
        let app = world.checkout("app");
        app.write("d/a", "1");
        let step = Watched::script(
            &app,
            "",
            &format!("({script}) >/dev/null 2>&1 || echo denied"),
        )
        .without_oracle();
        // A young file that the step tried to change is taken to have changed.
        let step = step.env(CLOCK, "1");
        app.sh(&format!("chmod {deny}"));
        assert_eq!(step.miss().out(), "denied\n");
        step.hit();
        app.sh(&format!("chmod {allow}"));
        assert_eq!(step.miss().out(), "");
    }
}

#[test]
fn a_lookup_that_fails_for_another_reason_is_made_again() {
    for (before, edit, error) in [
        ("true", "rmdir d/e; : >d/e", "Not a directory"),
        ("true", "rm -r d; : >d", "Not a directory"),
        ("true", "rmdir d/e; ln -s ../file d/e", "Not a directory"),
        ("chmod 600 d/e", "rmdir d/e; ln -s e d/e", "Too many levels"),
    ] {
        println!("{edit}");
        let world = World::of_ordinary_user();
        let app = world.checkout("app");
        app.sh(&format!("mkdir -p d/e; : >file; {before}"));
        let step = Watched::script(&app, "", "cat d/e/a 2>&1 || true").without_oracle();
        assert!(!step.miss().out().contains(error));
        step.hit();
        app.sh(edit);
        assert!(step.miss().out().contains(error));
    }
}

#[test]
fn the_mode_that_a_file_had_before_a_chmod_is_an_input() {
    let world = World::new();
    let app = world.checkout("app");
    let step = Watched::script(&app, "", "echo x >f; cp f g; chmod +x f");
    step.is_cached("f g");
    app.remove("g");
    step.miss();
    assert_eq!(app.mode("g"), 0o755);
}
