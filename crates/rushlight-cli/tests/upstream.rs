//! Holds our description of the file format, and our operators, against the installed ExecuTorch.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use regex::Regex;
use rushlight::DType;
use rushlight_cli::firmware::output_of;
use rushlight_cli::paths::cache_dir;
use rushlight_pte::schema::{FIELDS, IDENTIFIER};

/// A file of the wheel, without comments.
fn from_wheel(name: &str) -> String {
    let python =
        env::var_os("RUSHLIGHT_PYTHON").map_or_else(|| cache_dir().join("venv/bin/python"), PathBuf::from);
    let script =
        "import importlib.metadata as m; print(m.distribution('executorch').locate_file('executorch'))";
    let package = PathBuf::from(output_of(Command::new(python).args(["-c", script])).unwrap().trim_end());
    Regex::new("//.*").unwrap().replace_all(&fs::read_to_string(package.join(name)).unwrap(), "").into()
}

fn matches<const N: usize>(pattern: &str, text: &str) -> Vec<[String; N]> {
    Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|found| found.extract::<N>().1.map(String::from))
        .collect()
}

#[test]
fn every_field_that_we_read_has_upstreams_slot_and_type() {
    let schema = from_wheel("schema/program.fbs") + &from_wheel("schema/scalar_type.fbs");
    assert!(schema.contains(&format!("file_identifier {:?}", str::from_utf8(IDENTIFIER).unwrap())));
    let mut aliases: HashMap<_, _> =
        matches(r"enum (\w+) : (\w+)", &schema).into_iter().map(|[name, kind]| (name, kind)).collect();
    aliases.extend(
        [("uint64", "ulong"), ("int64", "long"), ("uint32", "uint")].map(|(a, b)| (a.into(), b.into())),
    );

    let (mut upstream, mut unions) = (HashMap::new(), Vec::new());
    for [union, body] in matches(r"union (\w+) \{([^}]*)\}", &schema) {
        for (tag, [variant]) in (1..).zip(matches(r"(\w+)", &body)) {
            upstream.insert((union.clone(), variant.clone()), (tag, variant, String::new()));
        }
        unions.push(union);
    }
    for [table, body] in matches(r"table (\w+) \{([^}]*)\}", &schema) {
        let mut slot = 0;
        for [name, open, kind, close, rest] in matches(r"(\w+): *(\[?)(\w+)(\]?)([^;]*);", &body) {
            upstream.insert(
                (table.clone(), name),
                (slot, format!("{open}{}{close}", aliases.get(&kind).unwrap_or(&kind)), rest),
            );
            // A union's tag takes a slot of its own.
            slot += 1 + u16::from(unions.contains(&kind));
        }
    }
    assert!(FIELDS.len() > 40);
    for field in FIELDS {
        let (slot, kind, rest) =
            upstream.get(&(field.table.into(), field.name.into())).unwrap_or_else(|| panic!("no {field:?}"));
        assert_eq!((field.slot, field.kind), (*slot, &**kind), "{field:?}");
        assert!(!rest.contains('='), "{field:?} has a default, and we take absent fields as zero");
    }
}

#[test]
fn dtypes_have_upstreams_numbers() {
    let codes: HashMap<_, _> = matches(r"(\w+) = (\d+)", &from_wheel("schema/scalar_type.fbs"))
        .into_iter()
        .map(|[a, b]| (b, a))
        .collect();
    let ours = (0..=i8::MAX)
        .filter_map(DType::from_code)
        .map(|dtype| format!("{dtype} {}", codes[&(dtype as i8).to_string()]));
    let expected = "uint8 BYTE, int8 CHAR, int16 SHORT, int32 INT, int64 LONG, float16 HALF, float32 FLOAT, float64 DOUBLE, bool BOOL, bfloat16 BFLOAT16";
    assert_eq!(ours.collect::<Vec<_>>().join(", "), expected);
}

#[test]
fn every_cortex_m_operator_is_supported() {
    let listed = matches(r"func: (cortex_m::[\w.]+)\(", &from_wheel("backends/cortex_m/ops/operators.yaml"));
    let ours: Vec<_> = rushlight::load::operators().map(|operator| operator.to_string()).collect();
    assert_eq!(listed.len(), 23);
    assert_eq!(listed.iter().filter(|[name]| !ours.contains(name)).collect::<Vec<_>>(), [&[""; 1]; 0]);
}
