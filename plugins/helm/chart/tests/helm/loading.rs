//! Folders, archives and the packed form.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use helm_chart::{Chart, parse_values, read_archive};
use serde_json::json;
use tar::{EntryType, Header};

use crate::compare::{assert_both_refuse, assert_same_objects, helm};
use crate::support::{chart, load, write, write_chart};

const CHART_YAML: &[u8] = b"{apiVersion: v2, name: shop, version: 1.0.0}";

/// A header with any name at all, which the tar crate would refuse to write.
fn header(name: &str, kind: EntryType, size: usize) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn file(name: &str, content: &[u8]) -> Vec<u8> {
    let mut entry = [&header(name, EntryType::Regular, content.len()), content].concat();
    entry.resize(entry.len().next_multiple_of(512), 0);
    entry
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// An archive of a chart with these further entries.
fn archive(entries: &[u8]) -> Vec<u8> {
    gzip(&[&file("shop/Chart.yaml", CHART_YAML), entries].concat())
}

#[track_caller]
fn assert_refused(tgz: &[u8], expected: &str) {
    let message = Chart::from_archive(tgz).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn an_archive_from_helm_package_loads_like_its_folder_also_within_another() {
    let long_name = "long-".repeat(30);
    let inner = write_chart(&format!(
        "-- Chart.yaml --\n{{apiVersion: v2, name: db, version: 1.0.0}}\n-- values.yaml --\nsize: 1\n\
         -- templates/{long_name}.yaml --\n{{apiVersion: v1, kind: Pod, size: {{{{ .Values.size }}}} }}"
    ));
    let outer = write_chart("-- values.yaml --\ndb: {size: 2}");
    let charts = outer.path().join("charts");
    helm(&["package", "--destination", charts.to_str().unwrap()], inner.path()).unwrap();
    assert_eq!(load(&charts.join("db-1.0.0.tgz")).unwrap().pack(), load(inner.path()).unwrap().pack());

    assert_same_objects(outer.path(), &[""]);
    helm(&["package", "--destination", inner.path().to_str().unwrap()], outer.path()).unwrap();
    assert_same_objects(&inner.path().join("shop-1.0.0.tgz"), &[""]);
}

#[test]
fn an_archive_that_leaves_its_folder_is_refused() {
    for name in ["shop/../x", "shop/a/../../x", "../x", "/tmp/x", "shop//x", "shop\\..\\x", "shop/c:/x", "x"] {
        let tgz = archive(&file(name, b""));
        assert_refused(&tgz, "lies outside the chart's folder");
        assert!(read_archive(&tgz).is_err());
        assert_refused(&archive(&file("shop/charts/db.tgz", &tgz)), "charts/db.tgz: ");
    }
    for kind in [EntryType::Symlink, EntryType::Link, EntryType::Fifo] {
        assert_refused(&archive(&header("shop/x", kind, 0)), "is a link or a special file");
    }
    let files = read_archive(&archive(&file("shop\\conf\\.\\a", b"1"))).unwrap();
    assert_eq!(files[1], ("conf/a".to_owned(), b"1".to_vec()));
}

#[test]
fn an_oversized_archive_is_refused_before_it_is_unpacked() {
    assert_refused(&archive(&header("shop/big", EntryType::Regular, 1 << 32)), "is larger than 5 MiB");
    let endless_name = [header("././@LongLink", EntryType::GNULongName, 1 << 30), vec![b'a'; 1 << 16]].concat();
    assert_refused(&archive(&endless_name), "too much that is in no file");
    assert_refused(&gzip(&file("shop/a", b"")).repeat(20_001), "more than 20000 files");

    // No inner archive is over the limit by itself.
    let inner = [archive(b""), gzip(&file("shop/zeros", &vec![0; 4 << 20])).repeat(13)].concat();
    let outer = archive(&[file("shop/charts/a.tgz", &inner), file("shop/charts/b.tgz", &inner)].concat());
    assert_refused(&outer, "larger than 100 MiB");

    let nested = (0..20).fold(archive(b""), |inner, _| archive(&file("shop/charts/a.tgz", &inner)));
    assert_refused(&nested, "subcharts nest deeper than 16 levels");
}

#[test]
fn a_damaged_archive_or_packed_chart_is_refused() {
    let mut tgz = archive(&[file("shop/a", &[7; 2000]), vec![0; 1024]].concat());
    Chart::from_archive(&tgz).unwrap();
    assert_refused(&tgz[..tgz.len() / 2], "damaged");
    assert_refused(CHART_YAML, "no chart archive");
    let checksum = tgz.len() - 8;
    tgz[checksum] ^= 1;
    assert_refused(&tgz, "damaged");

    let packed = chart("-- templates/a.yaml --\ntext").pack();
    for length in 0..packed.len() {
        assert!(Chart::unpack(packed[..length].to_vec()).is_err());
    }
}

#[test]
fn a_malformed_chart_is_refused_with_its_file_and_cause() {
    for (files, expected) in [
        ("-- Chart.yaml --\n{apiVersion: v2, version: 1.0.0}", "Chart.yaml: name must be set"),
        ("-- Chart.yaml --\n{apiVersion: v2, name: ../a, version: 1.0.0}", "Chart.yaml: name must be set"),
        ("-- Chart.yaml --\n{apiVersion: v2, name: a, version: one}", "Chart.yaml: version must be"),
        ("-- Chart.yaml --\n{apiVersion: v9, name: a, version: 1.0.0}", "apiVersion \"v9\" is not supported"),
        ("-- Chart.yaml --\n{name: a, version: 1, type: plugin}", "Chart.yaml: type must be"),
        ("-- Chart.yaml --\n{name: a, version: 1, keywords: one}", "Chart.yaml: keywords must be a list"),
        ("-- Chart.yaml --\n{name: a, version: 1, dependencies: [{name: b, alias: a.b}]}", "the alias \"a.b\""),
        ("-- Chart.yaml --\n{name: a, version: 1, dependencies: [{name: b}, {name: b}]}", "two dependencies"),
        ("-- charts/db/values.yaml --\na: 1\n---\nb: c: d", "charts/db: values.yaml: line 3: mapping values"),
        ("-- values.yaml --\n[1]", "values.yaml: values must be a map"),
        ("-- values.schema.json --\n{", "values.schema.json: EOF"),
        ("-- charts/notes.txt --", "charts/notes.txt: there is no Chart.yaml"),
        ("-- .helmignore --\n**/a", ".helmignore: \"**/a\" has `**`"),
    ] {
        let message = assert_both_refuse(write_chart(files).path(), "");
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn files_with_a_byte_order_mark_crlf_or_utf_16_load_like_clean_ones() {
    let files = [
        ("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n"),
        ("values.yaml", "a: |\n  é\n---\nb: 1"),
        ("values.schema.json", "{\n}\n"),
        (".helmignore", ".helmignore\n"),
    ];
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{FEFF}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let loaded = encodings.map(|encode| {
        let folder = write_chart("");
        for (path, text) in files {
            write(folder.path(), path, encode(text));
        }
        load(folder.path()).unwrap()
    });
    assert_eq!(loaded[0].default_values(), json!({"a": "é\n", "b": 1}));
    assert!(loaded.iter().all(|chart| *chart == loaded[0]));
}

#[test]
fn yaml_that_nests_or_repeats_without_bound_is_refused() {
    let nested = format!("a: {}", "[".repeat(1000));
    assert!(parse_values(nested.as_bytes()).unwrap_err().to_string().contains("max depth"));
    let doubling: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let message = parse_values(format!("a0: &a0 text\n{doubling}").as_bytes()).unwrap_err().to_string();
    assert_eq!(message, "document contains excessive aliasing");
}
