//! How much memory this process may use.

use std::{fs, path::Path};

/// The lowest limit on the process's cgroup and on those above it, or else the machine's memory. It is `None` on a
/// system other than Linux.
pub fn memory_limit() -> Option<usize> {
    limit_under(Path::new("/"))
}

fn limit_under(root: &Path) -> Option<usize> {
    let mut limits = Vec::from_iter(machine_memory(root));
    for line in fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            ["0", "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, controllers, group] if controllers.split(',').any(|controller| controller == "memory") => {
                ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group)
            }
            _ => continue,
        };
        // A container may see its own group at the top of the mount, and so not under the path that is named here.
        for folder in Path::new(group.trim_start_matches('/')).ancestors() {
            let text = fs::read_to_string(root.join(mount).join(folder).join(file)).unwrap_or_default();
            // With no limit, version 2 says `max`, and version 1 gives a huge number.
            limits.extend(text.trim().parse::<usize>());
        }
    }
    limits.into_iter().min()
}

fn machine_memory(root: &Path) -> Option<usize> {
    let text = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let kib = text.lines().find_map(|line| line.strip_prefix("MemTotal:"))?.trim().strip_suffix("kB")?;
    kib.trim().parse::<usize>().ok().map(|kib| kib << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: usize = 8 << 30;

    fn limit_with(groups: &str, limits: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        };
        write("proc/self/cgroup", groups);
        write("proc/meminfo", "MemTotal:        8388608 kB\nMemFree:         1 kB");
        for (path, text) in limits {
            write(&format!("sys/fs/cgroup/{path}"), text);
        }
        limit_under(root.path())
    }

    #[test]
    fn version_2_gives_the_lowest_limit_on_the_way_to_the_root() {
        assert_eq!(limit_with("0::/", &[("memory.max", "2048")]), Some(2048));
        let limits = [("pods/memory.max", "4096"), ("pods/a/memory.max", "1024"), ("pods/a/b/memory.max", "max")];
        assert_eq!(limit_with("0::/pods/a/b", &limits), Some(1024));
    }

    #[test]
    fn version_1_is_found_at_the_groups_path_or_at_the_top_of_the_mount() {
        let groups = "5:cpu,cpuacct:/other\n4:memory:/pods/a\n0::/";
        assert_eq!(limit_with(groups, &[("memory/pods/a/memory.limit_in_bytes", "1024")]), Some(1024));
        assert_eq!(limit_with(groups, &[("memory/memory.limit_in_bytes", "2048")]), Some(2048));
    }

    #[test]
    fn without_a_limit_the_machines_memory_counts() {
        assert_eq!(limit_with("0::/", &[("memory.max", "max")]), Some(MACHINE));
        assert_eq!(limit_with("4:memory:/", &[("memory/memory.limit_in_bytes", "9223372036854771712")]), Some(MACHINE));
    }
}
