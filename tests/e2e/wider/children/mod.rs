//! Children outside the parent's namespace, eviction, orphaning, and a child's own readiness.

mod elsewhere;
mod eviction;
mod options;

use pintle_harness::{Puppet, Run, Test, Value, pintle_command, run_with_input};

fn explain(t: &Test, parent: &str) -> String {
    t.pintle(&["explain", "--host-namespace", &t.host_ns, "puppet", parent]).ok()
}

fn render(puppet: &Puppet, spec: Value, args: &[&str]) -> Run {
    let mut command = pintle_command();
    command.args(["render", puppet.build().path(), "-f", "-"]).args(args);
    run_with_input(&mut command, puppet.parent("parent", spec).to_string())
}
