//! Compiles where seccomp is forbidden, or its listener is taken.

use super::{for_each_compiler, project};
use crate::harness::World;
use crate::trace::Watched;

#[test]
fn the_dependency_file_shows_headers_and_their_rivals() {
    for_each_compiler(|world, cc| {
        let [first, second] = ["first", "second"].map(|name| project(world, name));
        let step = |app| {
            Watched::cc(app, &format!("{cc} -Iearly -isystem %/inc -MMD -c %/a.c"))
                .confined("forbidden")
        };
        step(&first).is_cached("a.o a.d");
        step(&second).hit();
        second.write("inc/value.h", "#define VALUE 2\n");
        step(&second).miss_because("inc/value.h");
        second.write("early/value.h", "#define VALUE 3\n");
        step(&second).miss_because("early");
        second.write("early/value.h", "#error broken\n");
        step(&second).bypass_because("failed").exited(1);
    });
}

#[test]
fn a_listener_that_is_taken_leads_to_the_same_records() {
    let world = World::new();
    let app = project(&world, "app");
    let step = Watched::cc(&app, "gcc -Iinc -c a.c");
    step.confined("busy").miss();
    step.confined("forbidden").hit();
    step.confined("busy").with_processes().hit();
    // A record that saw less does not answer where the tracer works.
    step.miss();
}

#[test]
fn what_a_dependency_file_cannot_show_is_not_stored() {
    let world = World::new();
    let app = project(&world, "app");
    app.write("data.bin", "one");
    let step = Watched::cc(&app, "gcc -Iinc -c a.c").confined("forbidden");
    app.write("a.c", r#"__asm__(".incbin \"data.bin\"");"#);
    step.bypass_because("dependency file").exited(0);
    app.write("a.c", "const char *built = __TIME__;\n");
    step.without_oracle().bypass_because("__TIME__").exited(0);
}
