//! Checks the committed headers against the core's table of options.

use tslock::binding::{OPTIONS, OptionKind, OptionSpec};

/// `on_lost` says whether a task is cancelled when its lock is lost. A C function can't be.
const LEFT_OUT: &str = "on_lost";

#[test]
fn both_headers_list_every_option() {
    let c = include_str!("../../include/tslock.h");
    let cpp = include_str!("../../include/tslock/options.hpp");
    let (c, _) = c.split_once("} tslock_options;").unwrap();
    let (_, c) = c.rsplit_once("typedef struct {").unwrap();
    let options = OPTIONS.iter().filter(|option| option.name != LEFT_OUT);
    let declared = c.lines().filter(|line| line.ends_with(';')).count();
    assert_eq!(
        declared,
        1 + options.clone().count(),
        "tslock_options has its size and the options"
    );

    for OptionSpec { name, kind, .. } in options {
        let (field, parameter) = match kind {
            OptionKind::Duration => (format!("int64_t {name}_ms;"), "Duration"),
            OptionKind::Count => (format!("int64_t {name};"), "std::int64_t"),
            OptionKind::Flag => (format!("tslock_flag {name};"), "bool"),
            OptionKind::Text | OptionKind::Time => {
                (format!("const char *{name};"), "std::string_view")
            }
        };
        let setter = format!("Options &{name}({parameter} ");
        assert!(c.contains(&field), "tslock_options lacks `{field}`");
        assert!(cpp.contains(&setter), "tslock::Options lacks `{setter}`");
    }
}
