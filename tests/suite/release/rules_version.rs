//! Records stop hitting when the version of the rules in their keys changes. Nobody may change the rules without deciding on that.

use std::process::Command;

use xtask::guests::workspace;
use xtask::process::Run;

/// The source that decides what a record observes.
const RULES: &str = "trace tools front lookup/agreement.rs record/volatile.rs";
/// The version, and the digest of that source when someone last decided that the version's records still hold.
const DECIDED: (&str, &str) = ("7", "66fb7b2921a71e3a");

#[test]
fn someone_has_decided_whether_old_records_hold_under_these_rules() {
    let top = workspace().join("core/src");
    let script = format!("find {RULES} -name '*.rs' | LC_ALL=C sort | xargs cat | sha256sum");
    let digest = Command::new("sh")
        .args(["-c", &script])
        .current_dir(&top)
        .read()
        .unwrap();
    let source = std::fs::read_to_string(top.join("record/step_kind.rs")).unwrap();
    let version = source
        .split("RULES_VERSION: &str = \"")
        .nth(1)
        .and_then(|rest| rest.split('"').next());
    assert_eq!(
        (version.unwrap(), &digest[..16]),
        DECIDED,
        "The rules have changed. If a record that was made before could now be wrong, raise RULES_VERSION. Then put the left side in DECIDED."
    );
}
