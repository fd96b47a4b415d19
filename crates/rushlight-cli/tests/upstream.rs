//! Holds our description of the file format, and our operators, against the installed ExecuTorch.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use regex::Regex;
use rushlight::DType;
use rushlight::load::Operators;
use rushlight_cli::firmware::output_of;
use rushlight_cli::paths::cache_dir;
use rushlight_pte::schema::{FIELDS, Field, IDENTIFIER, bundle, data, method};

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
    assert!(FIELDS.len() > 20 && method::FIELDS.len() > 30 && data::FIELDS.len() > 5);
    assert_fields_match("schema/program.fbs", IDENTIFIER, FIELDS.iter().chain(method::FIELDS));
    assert_fields_match("extension/flat_tensor/serialize/flat_tensor.fbs", data::IDENTIFIER, data::FIELDS);
    assert_fields_match(
        "devtools/bundled_program/schema/bundled_program_schema.fbs",
        bundle::IDENTIFIER,
        bundle::FIELDS,
    );
}

#[test]
fn each_tosa_version_has_upstreams_fields_and_numbers() {
    use rushlight_tosa::schema::{FIELDS, IDENTIFIER};
    for dialect in rushlight_tosa::VERSIONS {
        let file = format!("backends/arm/tosa/schemas/tosa_{}.fbs", dialect.version);
        let schema = from_wheel(&file);
        let names = |kind: &str| {
            let [[body]] = &matches(&format!(r"enum {kind}:uint32 \{{([^}}]*)\}}"), &schema)[..] else {
                panic!("no {kind}")
            };
            matches::<1>(r"([A-Z]\w*)", body).concat().split_off(1)
        };
        assert_eq!(
            (1..).map_while(|number| Some(dialect.operator(number)?.0)).collect::<Vec<_>>(),
            names("Op")
        );
        assert_eq!(
            (1..).map_while(|number| Some(dialect.element(number)?.0)).collect::<Vec<_>>(),
            names("DType")
        );
        let is_known = |name: &str| !name.ends_with("Attribute") || schema.contains(name);
        assert_fields_match(
            &file,
            IDENTIFIER,
            FIELDS.iter().filter(|field| is_known(field.table) && is_known(field.name)),
        );
    }
}

fn assert_fields_match<'a>(file: &str, identifier: &[u8], fields: impl IntoIterator<Item = &'a Field>) {
    let schema =
        from_wheel(file).replace("executorch_flatbuffer.", "") + &from_wheel("schema/scalar_type.fbs");
    assert!(schema.contains(&format!("file_identifier {:?}", str::from_utf8(identifier).unwrap())));
    let mut aliases: HashMap<_, _> = matches(r"enum (\w+) ?: ?(\w+)", &schema)
        .into_iter()
        .map(|[name, kind]| (name, kind.replace("uint32", "uint")))
        .collect();
    aliases.extend(
        [("uint64", "ulong"), ("int64", "long"), ("uint32", "uint"), ("int32", "int"), ("uint8", "ubyte")]
            .map(|(a, b)| (a.into(), b.into())),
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
    for field in fields {
        let (slot, kind, rest) = upstream
            .get(&(field.table.into(), field.name.trim_start_matches("r#").into()))
            .unwrap_or_else(|| panic!("no {field:?}"));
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
        // The schema leaves the complex ones out. The operator tests export some.
        .filter(|dtype| !dtype.name().starts_with("complex"))
        .map(|dtype| format!("{dtype} {}", codes[&(dtype as i8).to_string()]));
    let expected = "uint8 BYTE, int8 CHAR, int16 SHORT, int32 INT, int64 LONG, float16 HALF, float32 FLOAT, float64 DOUBLE, bool BOOL, bfloat16 BFLOAT16, uint16 UINT16, uint32 UINT32";
    assert_eq!(ours.collect::<Vec<_>>().join(", "), expected);
}

#[test]
fn every_operator_that_the_wheel_lists_is_supported() {
    let ours: Vec<_> = Operators::all().table.iter().flat_map(|operator| operator.names).copied().collect();
    let listed = r"(?m)^- (?:op|func): ([\w:.]+)";
    let primitives = r#"executorch_prims_lib,\s*"([\w.]+)\("#;
    let lists = [
        ("kernels/portable/functions.yaml", listed, "aten::", 214),
        ("kernels/quantized/quantized.yaml", listed, "", 19),
        ("backends/cortex_m/ops/operators.yaml", listed, "", 23),
        ("exir/passes/executorch_prim_ops_registry.py", primitives, "executorch_prim::", 21),
    ];
    for (file, pattern, namespace, count) in lists {
        let names = matches(pattern, &from_wheel(file)).into_iter();
        let names: Vec<_> = names
            .map(|[name]| if name.contains("::") { name } else { format!("{namespace}{name}") })
            .collect();
        assert_eq!(names.len(), count, "{file}");
        assert_eq!(
            names.iter().filter(|name| !ours.contains(&name.as_str())).collect::<Vec<_>>(),
            [""; 0],
            "{file}"
        );
    }
    assert_eq!(ours.iter().collect::<HashSet<_>>().len(), ours.len(), "an operator is in the table twice");
}
