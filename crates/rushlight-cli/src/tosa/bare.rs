//! Makes a program of a bare `.tosa` file: one method, which calls one delegate.

use anyhow::{Context, Result};
use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};
use rushlight::DType;
use rushlight_pte::schema::{FIELDS, IDENTIFIER, method};
use rushlight_pte::table::vtable_offset;
use rushlight_tosa::{BACKEND, Graph};

type Offset = WIPOffset<UnionWIPOffset>;

#[derive(Clone, Copy)]
enum Field {
    Byte(u8),
    /// A table, a string or a list.
    Offset(Offset),
    /// A table, as this variant of the field's union.
    Variant(&'static str, Offset),
}

struct Writer(FlatBufferBuilder<'static>);

fn declared(table: &str, name: &str) -> &'static rushlight_pte::schema::Field {
    FIELDS
        .iter()
        .chain(method::FIELDS)
        .find(|field| (field.table, field.name) == (table, name))
        .expect("the schema has it")
}

impl Writer {
    fn table(&mut self, table: &str, fields: &[(&str, Field)]) -> Offset {
        let start = self.0.start_table();
        for &(name, value) in fields {
            let field = declared(table, name);
            match value {
                Field::Byte(byte) => self.0.push_slot_always(vtable_offset(field.slot), byte),
                Field::Offset(offset) => self.0.push_slot_always(vtable_offset(field.slot), offset),
                Field::Variant(variant, offset) => {
                    self.0.push_slot_always(
                        vtable_offset(field.slot),
                        declared(field.kind, variant).slot as u8,
                    );
                    self.0.push_slot_always(vtable_offset(field.slot + 1), offset);
                }
            }
        }
        self.0.end_table(start).as_union_value()
    }

    fn list<T: flatbuffers::Push<Output: 'static>>(&mut self, items: &[T]) -> Field {
        Field::Offset(self.0.create_vector(items).as_union_value())
    }

    fn one(&mut self, table: &str, fields: &[(&str, Field)]) -> Field {
        let table = self.table(table, fields);
        self.list(&[table])
    }

    fn text(&mut self, text: &str) -> Field {
        Field::Offset(self.0.create_string(text).as_union_value())
    }

    fn tensor(&mut self, dtype: DType, shape: &[i32]) -> Offset {
        let order: Vec<_> = (0..shape.len()).map(|dim| dim as u8).collect();
        let fields = [
            ("scalar_type", Field::Byte(dtype as u8)),
            ("sizes", self.list(shape)),
            ("dim_order", self.list(&order)),
        ];
        let tensor = self.table("Tensor", &fields);
        self.table("EValue", &[("val", Field::Variant("Tensor", tensor))])
    }
}

pub fn program(bytes: &[u8]) -> Result<Vec<u8>> {
    let (graph, mut writer) = (Graph::parse(bytes)?, Writer(FlatBufferBuilder::new()));
    let mut values = Vec::new();
    for name in graph.inputs().iter().chain(graph.outputs()).take(2 * rushlight::MAX_TENSORS + 1) {
        let tensor = graph.tensors().find(|tensor| tensor.name == name);
        let tensor = tensor.with_context(|| format!("the graph has no tensor {name:?}"))?;
        values.push(writer.tensor(tensor.element.into(), &tensor.shape.iter().collect::<Vec<_>>()));
    }
    let ids: Vec<_> = (0..values.len() as i32).collect();
    let (inputs, outputs) = ids.split_at(graph.inputs().len().min(ids.len()));

    let arguments = writer.list(&ids);
    let call = writer.table("DelegateCall", &[("args", arguments)]);
    let instructions = writer.one("Instruction", &[("instr_args", Field::Variant("DelegateCall", call))]);
    let (id, inline) = (writer.text(BACKEND), writer.table("BackendDelegateDataReference", &[]));
    let method = [
        ("name", writer.text("forward")),
        ("values", writer.list(&values)),
        ("inputs", writer.list(inputs)),
        ("outputs", writer.list(outputs)),
        ("chains", writer.one("Chain", &[("instructions", instructions)])),
        ("delegates", writer.one("BackendDelegate", &[("id", id), ("processed", Field::Offset(inline))])),
    ];
    let data = writer.list(bytes);
    let fields = [
        ("execution_plan", writer.one("ExecutionPlan", &method)),
        ("backend_delegate_data", writer.one("BackendDelegateInlineData", &[("data", data)])),
    ];
    let root = writer.table("Program", &fields);
    writer.0.finish(root, str::from_utf8(IDENTIFIER).ok());
    Ok(writer.0.finished_data().into())
}
