//! What no comparison with Helm can show: limits, remembered results, and the interface for callers.

use std::collections::HashMap;

use go_template::{
    Call, Entropy, Error, ErrorKind, Function, Functions, Limits, Seeded, Templates, Type, Unrepeatable, Used, Value,
};

fn set(source: &str) -> Result<Templates, Error> {
    let mut functions = Functions::sprig();
    functions.add(Function::new("include", &[Type::String, Type::Any], |context, args| {
        context.include(&args[0].text(), &args[1]).map(Value::string)
    }));
    functions.add(Function::new("tpl", &[Type::String, Type::Any], |context, args| {
        context.render_text("text", &args[0].to_text()?, &args[1]).map(Value::string)
    }));
    let mut templates = Templates::new(functions);
    templates.parse("file", source).map(|()| templates)
}

fn seeded() -> Seeded {
    Seeded::new(Entropy { seed: [1; 32], unix_nanos: 0 })
}

fn execute(templates: &Templates, unrepeatable: &mut dyn Unrepeatable) -> Result<String, Error> {
    templates.execute("file", &Value::Nil, unrepeatable).map(|out| String::from_utf8(out).unwrap())
}

fn render(source: &str) -> Result<String, Error> {
    execute(&set(source)?, &mut seeded())
}

#[test]
fn endless_recursion_is_a_short_error() {
    for source in [
        r#"{{ template "file" }}"#,
        r#"{{ include "file" . }}"#,
        r#"{{ range 1 }}{{ with 1 }}{{ print (print (include "file" .)) }}{{ end }}{{ end }}"#,
        r#"{{ $text := "{{ tpl . . }}" }}{{ tpl $text $text }}"#,
    ] {
        let error = render(source).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{source}");
        assert_eq!(error.root_message(), "templates, blocks and parentheses nest deeper than the limit of 400");
        assert!(error.to_string().len() < 500, "{error}");
    }
}

#[test]
fn deep_nesting_is_refused_but_a_long_chain_of_conditions_is_not() {
    for source in
        [format!("{{{{ {}", "(".repeat(100_000)), "{{ if 1 }}".repeat(100_000), "{{ block `a` 1 }}".repeat(100_000)]
    {
        assert!(render(&source).unwrap_err().to_string().ends_with("nest deeper than the limit of 100 levels"));
    }
    assert_eq!(
        render(&format!("{{{{ if 0 }}}}{}{{{{ else }}}}a{{{{ end }}}}", "{{ else if 0 }}".repeat(2000))).unwrap(),
        "a"
    );
}

#[test]
fn what_grows_without_end_meets_a_limit() {
    for source in [
        "{{ range 9000000000 }}{{ end }}",
        "{{ range 900 }}some text{{ end }}",
        r#"{{ define "a" }}{{ if . }}{{ template "a" sub . 1 }}{{ template "a" sub . 1 }}{{ end }}{{ end }}{{ template "a" 50 }}"#,
        "{{ $s := `a` }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}",
        "{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}",
        "{{ repeat 9000000000000 `a` }}",
        "{{ indent 9000000000000 `a` }}",
        "{{ replace `` (repeat 999 `a`) (repeat 999 `b`) }}",
        "{{ randAlpha 9000000000000 }}",
        "{{ randBytes 9000000000000 }}",
        "{{ until 9000000000000 }}",
        "{{ seq 9000000000000 }}",
        "{{ repeat 999 `a` | splitList `` }}",
        "{{ regexMatch `((a{999}){999}){999}` `a` }}",
        "{{ repeat 999 `[` | mustFromJson }}",
    ] {
        let mut templates = set(source).unwrap();
        templates.limits = Limits { output_bytes: 1000, items: 100, steps: 1000, ..Limits::default() };
        assert_eq!(execute(&templates, &mut seeded()).unwrap_err().kind(), ErrorKind::Limit, "{source}");
    }
}

#[test]
fn a_map_that_holds_itself_is_an_error_to_walk() {
    let maps = "{{ $a := dict }}{{ $_ := set $a `k` $a }}{{ $b := dict }}{{ $_ := set $b `k` $b }}";
    for action in ["$a", "toJson $a", "deepCopy $a", "deepEqual $a $b", "merge $a $b", "quote $a", "has $a (list $b)"] {
        let error = render(&format!("{maps}{{{{ {action} }}}}")).unwrap_err();
        assert_eq!(error.root_message(), "a value holds itself, or nests more than 200 levels deep", "{action}");
    }
}

#[test]
fn a_very_deep_value_is_dropped() {
    assert_eq!(
        render("{{ $v := 1 }}{{ range 50000 }}{{ $v = list (dict `k` $v) }}{{ end }}{{ len $v }}").unwrap(),
        "1"
    );
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (source, message) in [
        ("{{ 1i }}", "the complex constant 1i is not supported"),
        ("{{ printf `%p` dict }}", "%p is not supported: values have no address"),
        ("{{ date `2006` 1700000000000 }}", "a time outside the years -9999 to 9999 is not supported"),
        ("{{ regexMatch `a(?i)*` `` }}", "a repetition right after flags is not supported: `a(?i)*`"),
        ("{{ env `HOME` }}", "function \"env\" not defined"),
    ] {
        assert_eq!(render(source).unwrap_err().root_message(), message);
    }
}

#[test]
fn an_error_names_each_action_on_its_way() {
    let error = render("{{ define `a` }}\n {{ fail `no` }}{{ end }}\n{{ include `a` . }}").unwrap_err();
    assert_eq!(error.locations().iter().map(ToString::to_string).collect::<Vec<_>>(), ["file:3:3", "file:2:4"]);
    assert_eq!(error.root_message(), "no");
    assert_eq!(
        error.to_string(),
        "template: file:3:3: executing \"file\" at <include `a` .>: error calling include: \
         template: file:2:4: executing \"a\" at <fail `no`>: error calling fail: no"
    );
}

/// Makes each result once for each call and its arguments.
#[derive(Default)]
struct Memory(HashMap<String, String>);

impl Unrepeatable for Memory {
    fn result(&mut self, call: &Call, make: &dyn Fn(&Entropy) -> Result<String, Error>) -> Result<String, Error> {
        let frames: Vec<_> = call.stack.iter().map(|frame| format!("{} {}", frame.line_start, frame.code)).collect();
        let key = format!("{} {:.4}", frames.join(" > "), call.args_digest());
        let entropy = Entropy { seed: [self.0.len() as u8; 32], unix_nanos: 1_000_000_000 * self.0.len() as i64 };
        if !self.0.contains_key(&key) {
            self.0.insert(key.clone(), make(&entropy)?);
        }
        Ok(self.0[&key].clone())
    }
}

#[test]
fn remembered_results_make_a_render_repeat() {
    let templates =
        set("{{ randAlphaNum 9 }} {{ randAlpha 9 }} {{ randNumeric 9 }} {{ randAscii 9 }} {{ randBytes 9 }}
        {{ randInt 0 999999 }} {{ shuffle `abcdefgh` }} {{ uuidv4 }} {{ now }} {{ date `05` `` }} {{ ago 0 }}
        {{ durationRound (toDate `2006` `1969`) }} {{ encryptAES `a` `b` }} {{ htpasswd `a` `b` }}
        {{ genPrivateKey `ecdsa` | genCAWithKey `ca` 1 }}")
        .unwrap();
    let mut memory = Memory::default();
    let first = execute(&templates, &mut memory).unwrap();
    assert_eq!(memory.0.len(), 16);
    assert_eq!(execute(&templates, &mut memory).unwrap(), first);
    assert_eq!(memory.0.len(), 16);
}

#[test]
fn a_call_is_told_apart_by_its_callers_its_line_and_its_arguments() {
    let source = "{{ define `new` }}\n{{- $secret := randAlpha . }}{{ end }}\n  a: {{ include `new` 1 }}\n  b: {{ template `new` 2 }}";
    let mut memory = Memory::default();
    execute(&set(source).unwrap(), &mut memory).unwrap();
    let mut keys: Vec<_> = memory.0.keys().map(|key| key.rsplit_once(' ').unwrap()).collect();
    keys.sort_unstable();
    assert_eq!(keys[0].0, "a: include `new` 1 > $secret randAlpha .");
    assert_eq!(keys[1].0, "b: {{template \"new\" 2}} > $secret randAlpha .");
    assert_ne!(keys[0].1, keys[1].1);
}

#[test]
fn a_bcrypt_hash_verifies() {
    for password in ["", "secret", &"a".repeat(72)] {
        assert!(bcrypt::verify(password, &render(&format!("{{{{ bcrypt `{password}` }}}}")).unwrap()).unwrap());
    }
}

#[test]
fn a_template_lists_what_it_uses() {
    let templates =
        set("kind: {{ if .a.b }}\n{{ `x` | default $.c `y` }}{{ else }}{{ template `t` }}{{ end }}").unwrap();
    let uses: Vec<_> =
        templates.uses("file").unwrap().into_iter().map(|used| (used.location.line, used.what)).collect();
    let expected = [
        (1, Used::Text("kind: ".into())),
        (1, Used::Field(vec!["a".into(), "b".into()])),
        (1, Used::Text("\n".into())),
        (2, Used::Output),
        (2, Used::String("x".into())),
        (2, Used::Function { name: "default".into(), args: vec![None, Some("y".into()), Some("x".into())] }),
        (2, Used::Field(vec!["c".into()])),
        (2, Used::String("y".into())),
        (2, Used::Template("t".into())),
    ];
    assert_eq!(uses, expected);
}

#[test]
fn a_lazy_definition_is_parsed_when_it_runs_and_replaces_another_unless_it_is_empty() {
    let mut templates =
        set("{{ define `a` }}1{{ end }}{{ define `b` }}2{{ end }}{{ template `a` }}{{ template `b` }}").unwrap();
    let library =
        "{{ define `a` }}3{{ end }}{{ define `b` }} {{/* c */}}{{ end }}\n{{ define `c` }}{{ nope }}{{ end }}";
    templates.parse_lazily("library", library).unwrap();
    assert_eq!(execute(&templates, &mut seeded()).unwrap(), "32");
    let error = templates.execute("c", &Value::Nil, &mut seeded()).unwrap_err();
    assert_eq!(error.to_string(), "template: library:2: function \"nope\" not defined");
}
