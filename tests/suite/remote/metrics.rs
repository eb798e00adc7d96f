//! `stats` by day, with local and remote hits apart.

use super::mock::Mock;
use super::{copy, machine, push};
use crate::harness::{Input, Streams, assert_holds};

#[test]
fn stats_tell_remote_hits_from_local_ones_by_project_and_day() {
    let remote = Mock::start();
    let (one, two) = (machine(&remote.url), machine(&remote.url));
    copy(&one, "text").miss();
    push(&one);
    for _ in 0..3 {
        copy(&two, "text").hit();
    }
    copy(&two, "other")
        .option("--project", "a \"quoted\"\\\nname")
        .miss();
    push(&two);

    let days = two
        .autocache("stats --json --project app")
        .succeeds()
        .json()["days"]
        .clone();
    let days = days.as_array().unwrap();
    let sum = |name: &str| {
        days.iter()
            .map(|day| day[name].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!(["local_hits", "remote_hits", "misses"].map(sum), [2, 1, 0]);
    let date = days[0]["date"].as_str().unwrap();
    let piped = two.autocache("stats --days 2").succeeds().out();
    assert_holds(&piped, "3 (2 local, 1 remote)");
    assert!(piped.contains(date) && !piped.contains('█'), "{piped}");
    assert_holds(
        &two.autocache("stats")
            .streams(Streams::Terminal)
            .succeeds()
            .out(),
        "█▒",
    );

    let metrics = two.autocache("stats --prometheus").succeeds().out();
    assert_holds(&metrics, "autocache_remote_hits_total{project=\"app\"} 1\n");
    let promtool = two.top().call(xtask::servers::program("promtool").unwrap());
    promtool
        .words("check metrics")
        .stdin(Input::pipe(metrics))
        .succeeds();
}
