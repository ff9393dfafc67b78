//! Seeded templates. `PINTLE_TEST_SEED` gives others, and has all their errors compared.

use go_template::{ErrorKind, Functions};

use super::engines::{Case, assert_same, show};
use crate::support::Random;

/// Errors take much longer to compare than outputs.
const MAX_ERRORS: usize = 200;

/// Compares those of `count` templates that have one right result.
#[track_caller]
fn check(count: usize, mut generate: impl FnMut(&mut Random) -> String) {
    let seed = std::env::var("PINTLE_TEST_SEED").ok().map(|seed| seed.parse().unwrap());
    let mut random = Random(seed.unwrap_or(1));
    let mut errors = 0;
    let cases = (0..count).map(|_| Case::run(generate(&mut random))).filter(|case| match &case.result {
        _ if !case.is_repeatable => false,
        Err(error) if error.kind() == ErrorKind::Limit => false,
        Err(_) => {
            errors += 1;
            errors <= MAX_ERRORS || seed.is_some()
        }
        Ok(_) => true,
    });
    assert_same(cases.collect());
}

/// One of the choices, which `|` separates.
fn one_of<'a>(random: &mut Random, choices: &'a str) -> &'a str {
    random.pick(&choices.split('|').collect::<Vec<_>>())
}

/// A string constant of up to `most` of the pieces.
fn string(random: &mut Random, pieces: &str, most: usize) -> String {
    format!("\"{}\"", random.text(&pieces.split('|').collect::<Vec<_>>(), most))
}

const TEXT: &str = r"a|b|ab|A|BC|Z|é|É|1|23|0| |  |\n|\t|-|_|.|/|..|,|$|:|世|<|'";
const NUMBERS: &str = "0|1|2|3|-1|-2|5|8|12|255|0.0|1.5|-2.5|0.1|1e6|1e-5|123456.789|1e21|.n|.half|.million|(add 1 1)";
const OTHERS: &str = concat!(
    r#".list|.words|.none|.map|.other|.map.b|.nothing|.null|.missing|(.missing)|nil|true|.no|.s|(until 3)|(rest list)|"#,
    r#"(split "," "a,b")|(splitList "," "b,a")|"12"|"1.0"|"-0x10"|"1e2"|"\xff"|(index "a" 0)"#
);

fn argument(random: &mut Random) -> String {
    match random.below(3) {
        0 => string(random, TEXT, 8),
        1 => one_of(random, NUMBERS).into(),
        _ => one_of(random, OTHERS).into(),
    }
}

#[test]
fn every_function_takes_any_arguments_as_in_helm() {
    // These are slow, give a random order, can see past a slice's end, or are replaced by Helm.
    let skipped = "gen bcrypt htpasswd derivePassword decryptAES keys values slice mustSlice fail fromJson mustToJson";
    let mut names = Functions::sprig().names();
    names.retain(|name| !skipped.split(' ').any(|start| name.starts_with(start)));
    let mut names = names.into_iter().cycle();
    check(3000, |random| {
        let name = names.next().unwrap();
        // Most arguments do not fit most functions, so each gets some tries at a call that reaches its body.
        let mut call = String::new();
        for _ in 0..=random.below(60) {
            call = (0..random.below(5)).fold(name.into(), |call, _| format!("{call} {}", argument(random)));
            let result = Case::run(format!("{{{{ {call} }}}}")).result;
            if result.err().is_none_or(|error| error.cause().is_some()) {
                break;
            }
        }
        show(&call)
    });
}

fn pipeline(random: &mut Random, depth: usize) -> String {
    let leaf = |random: &mut Random| match random.below(4) {
        0 => argument(random),
        _ => one_of(random, "$a|$b|.|$.s|$.map|$.map.b.c|$.words|$.list|$.n|$.missing|$.no|(.).a|1|0|2").into(),
    };
    if depth == 0 {
        return leaf(random);
    }
    let inner = |random: &mut Random| format!("({})", pipeline(random, depth - 1));
    match random.below(6) {
        0 => format!(
            "{} {} {}",
            one_of(random, "and|or|default|list|print|dict|deepEqual|add"),
            inner(random),
            inner(random)
        ),
        1 => format!(
            "{} | {}",
            pipeline(random, depth - 1),
            one_of(random, "not|quote|toJson|kindOf|default 1|list|and 1")
        ),
        2 => format!("set $.nothing {} {}", string(random, "a|b", 1), one_of(random, "1|$.s|$.words")),
        _ => leaf(random),
    }
}

fn block(random: &mut Random, depth: usize, in_range: bool) -> String {
    let action = |random: &mut Random, code: String| {
        format!("{}{code}{}", one_of(random, "{{|{{ |{{- |{{-\n"), one_of(random, "}}| }}| -}}|\n -}}"))
    };
    let mut out = String::new();
    for _ in 0..=random.below(4) {
        out += one_of(random, "|x| y |\n|\n  z\n|{{/* c */}}| {{- /* c */ -}} ");
        let value = pipeline(random, 2);
        let code = match random.below(if depth == 0 { 4 } else { 8 }) {
            0 => format!("{} {value}", one_of(random, "$a :=|$a =|$b :=|$b =")),
            1 if in_range && random.below(3) == 0 => one_of(random, "break|continue").into(),
            4..=6 => {
                let keyword = one_of(random, "if|with");
                let variable = one_of(random, "||$a := ");
                out += &action(random, format!("{keyword} {variable}{value}"));
                for _ in 0..random.below(3) {
                    let other = pipeline(random, 1);
                    out += &(block(random, depth - 1, in_range) + &action(random, format!("else {keyword} {other}")));
                }
                out += &(block(random, depth - 1, in_range) + &action(random, "else".into()));
                out += &block(random, 0, in_range);
                "end".into()
            }
            7 => {
                let variables = one_of(random, "|$a := |$a, $b := |$b = |$a, $b = ");
                let over = one_of(random, "$.list|$.map|$.none|$.words|until 2|$.missing|$a");
                out += &(action(random, format!("range {variables}{over}")) + &block(random, depth - 1, true));
                out += &(action(random, "else".into()) + &block(random, 0, in_range));
                "end".into()
            }
            _ => value,
        };
        out += &action(random, code);
    }
    out
}

fn template(random: &mut Random, depth: usize) -> String {
    format!("{{{{ $a := .words }}}}{{{{ $b := 0 }}}}{}", block(random, depth, false))
}

#[test]
fn nested_blocks_run_as_in_helm() {
    check(600, |random| template(random, 2));
}

#[test]
fn damaged_templates_fail_as_in_helm() {
    check(400, |random| {
        let mut characters: Vec<_> = template(random, 1).chars().map(String::from).collect();
        let at = random.below(characters.len());
        characters[at] = one_of(random, "|{{|}}|(|)|\"|`|'|.|$|,|:|=|-| |\n|1|e|\\|/*|é|{{end}}|{{else}}").into();
        characters.concat()
    });
}

#[test]
fn printf_formats_as_in_helm() {
    check(2000, |random| {
        let flags = random.text(&["+", "-", "#", " ", "0"], 2);
        let size = one_of(random, "||||3|9|.0|.2|12.4|.|*|.*|[1]|[2]|[3]|[x]|[2]4|.20");
        let verb = one_of(random, "v|v|v|s|s|d|d|q|x|X|f|g|G|e|E|t|c|U|b|o|O|T|%|z|é|");
        format!("{{{{ printf \"<%{flags}{size}{verb}\" {} {} }}}}", argument(random), one_of(random, "||7|\"x\""))
    });
}

#[test]
fn regular_expressions_match_as_in_helm() {
    let pieces = [
        "a",
        "b",
        "a",
        "é",
        "1",
        ".",
        "*",
        "+",
        "?",
        "|",
        "(",
        ")",
        "(a)",
        "(?:b|)",
        "(?P<n>.)",
        "(?i)",
        "(?m)",
        "(?s)",
        "[",
        "]",
        "[ab]",
        "[^a]",
        "[a-",
        "-",
        "^",
        "$",
        "{",
        "}",
        "{2}",
        "{1,2}",
        "{2,1}",
        r"\d",
        r"\W",
        r"\s",
        r"\b",
        r"\.",
        r"\pL",
        r"\z",
        r"\x41",
        r"\y",
        r"\<",
        "[[:upper:]]",
        "&&",
        " ",
        "#",
    ];
    check(1200, |random| {
        let pattern = random.text(&pieces, 5);
        let text = string(random, r"a|a|b|A|é|1| |\n|.|-|{|&|\xff", 8);
        let (replacement, most) = (string(random, "$1|${1}|$n|$0|$|x|-|{|}", 3), one_of(random, "-1|-1|1|2"));
        let subject = format!("`{pattern}` {text}");
        show(&format!(
            "list (regexFindAll {subject} {most}) (regexSplit {subject} {most}) (regexReplaceAll {subject} {replacement})"
        ))
    });
}

#[test]
fn versions_compare_as_in_helm() {
    fn version(random: &mut Random, numbers: &str) -> String {
        let numbers: Vec<_> = (0..=random.below(3)).map(|_| one_of(random, numbers)).collect();
        [one_of(random, "||v"), &numbers.join("."), one_of(random, "||||||-0|-a|-a.1|-2|+b|-a+b")].concat()
    }
    check(2000, |random| {
        let mut constraint = String::new();
        for position in 0..=random.below(4) / 2 {
            if position > 0 {
                constraint += random.pick(&[" ", ",", " , ", " || ", "||", " - ", ""]);
            }
            constraint += one_of(random, "||=|!=|>|<|>=|<=|=>|=<|~|~>|^|^|>= ");
            constraint += &version(random, "0|0|1|1|2|x|*");
        }
        let versions: Vec<_> = (0..6).map(|_| format!("`{}`", version(random, "0|1|2"))).collect();
        format!("{{{{ range list {} }}}}{{{{ semverCompare `{constraint}` . }}}} {{{{ end }}}}", versions.join(" "))
    });
}

#[test]
fn times_are_written_and_read_as_in_helm() {
    let fields =
        "2006|06|01|1|Jan|January|02|2|_2|002|Mon|Monday|15|3|03|04|4|05|5|PM|pm|MST|Z07:00|-0700|-07|.000|.99";
    check(800, |random| {
        let layout: String =
            (0..=random.below(4)).flat_map(|_| [one_of(random, fields), one_of(random, " | |-|:|")]).collect();
        let zone = one_of(random, "UTC|Europe/Berlin|America/St_Johns|Asia/Kathmandu|Australia/Sydney");
        let text = format!("dateInZone `{layout}` {} `{zone}`", 600_000_000 + random.below(1_000_000_000));
        let change = string(random, "1|30|.5|-|h|m|s|ms|1h|90m|us|d", 3);
        show(&match random.below(4) {
            0 => text,
            1 => format!("(toDate `2006` `2020` | mustDateModify {change}).Sub (toDate `2006` `2020`) | toString"),
            _ => format!("{text} | mustToDate `{layout}`"),
        })
    });
}

#[test]
fn texts_are_decoded_and_reshaped_as_in_helm() {
    let url = "http://|x://|//|a|b.c|/|:|80|@|?|#|%41|%2|%c3%a9| |é|*|+|..";
    let json = r#"{|}|[|]|,|:|\"a\"|\"a\":|1|-|0|.5|e|true|nul| |\"|\\|\\u00e9|\\ud83d|\n|é"#;
    check(2400, |random| {
        show(&match random.below(8) {
            0 => format!("b64dec {}", string(random, r"YQ|YWJj|Y|=|==|\n|!", 5)),
            1 => format!("b32dec {}", string(random, r"MF|MFRGG|MFRGGZDF|M|=|===|======|\n|a", 4)),
            2 => format!("urlParse {}", string(random, url, 6)),
            3 => format!("urlParse {} | urlJoin", string(random, url, 6)),
            4 => format!("mustFromJson {}", string(random, json, 4)),
            5 => format!(
                "{} {} {}",
                one_of(random, "wrap|abbrev|abbrevboth 6"),
                random.below(12),
                string(random, TEXT, 20)
            ),
            _ => format!("{} {}", one_of(random, "camelcase|snakecase|kebabcase|title|clean"), string(random, TEXT, 8)),
        })
    });
}

#[test]
fn maps_merge_as_in_helm() {
    fn map(random: &mut Random, depth: usize) -> String {
        let mut entries = String::new();
        for _ in 0..random.below(4) {
            let value = match random.below(2) {
                0 if depth > 0 => map(random, depth - 1),
                _ => one_of(random, r#"nil|0|1|""|"s"|true|false|list|(list 1)|dict"#).into(),
            };
            entries += &format!(" {} {value}", one_of(random, "`a`|`b`"));
        }
        format!("(dict{entries})")
    }
    check(600, |random| {
        let (maps, merge) = ([0; 3].map(|_| map(random, 2)).join(" "), one_of(random, "merge|mergeOverwrite"));
        // The sources are shown too, since a merge can change them.
        let call = format!("{merge} (first $maps) (index $maps 1) (last $maps)");
        format!("{{{{ $maps := list {maps} }}}}{{{{ $_ := {call} }}}}{{{{ toJson $maps }}}}")
    });
}
