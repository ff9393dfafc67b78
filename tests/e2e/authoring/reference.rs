use std::{collections::BTreeSet, fs};

use pintle_harness::root;
use regex::Regex;

#[test]
fn the_reference_has_every_command_and_flag_and_no_other() {
    let text = fs::read_to_string(root().join("docs/commands.md")).unwrap();
    let flag = Regex::new("`--([a-z-]+)").unwrap();
    let flags_under = |heading: &str| -> BTreeSet<_> {
        let section = text.split("\n## ").find(|section| section.starts_with(&format!("{heading}\n")));
        let section = section.unwrap_or_else(|| panic!("docs/commands.md has no section {heading:?}"));
        flag.captures_iter(section).map(|found| found[1].to_owned()).collect()
    };
    let shared = flags_under("For every command");
    for command in pintle::cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = command.get_name();
        let shown = command.get_arguments().filter(|argument| !argument.is_hide_set());
        let real: BTreeSet<_> = shown.filter_map(|argument| argument.get_long()).map(str::to_owned).collect();
        let documented = flags_under(name);
        assert_eq!(&(&real - &documented) - &shared, BTreeSet::new(), "flags of {name} that docs/commands.md lacks");
        assert_eq!(&documented - &real, BTreeSet::new(), "flags in docs/commands.md that {name} lacks");
        assert!(
            command.get_after_help().is_some_and(|help| help.to_string().contains("Examples:")),
            "{name} has no examples"
        );
    }
}
