//! A profile as an ETDump, which ExecuTorch's Inspector opens. Fields are named by their slots in its schema.

use anyhow::Result;
use flatbuffers::{
    FlatBufferBuilder, TableFinishedWIPOffset, WIPOffset, field_index_to_field_offset as slot,
};
use rushlight::DType;

use super::intermediates::Intermediates;
use super::report::Profile;
use crate::job::Tensor;
use crate::npy;

type Table = WIPOffset<TableFinishedWIPOffset>;

const PROFILE_EVENT: u16 = 0;
const DEBUG_EVENT: u16 = 2;
const TENSOR_LIST: i8 = 6;

#[derive(Default)]
struct Writer<'a> {
    builder: FlatBufferBuilder<'a>,
    /// The tensors' bytes, which have a file of their own.
    debug_buffer: Vec<u8>,
}

impl<'a> Writer<'a> {
    fn table(&mut self, fill: impl FnOnce(&mut FlatBufferBuilder<'a>)) -> Table {
        let start = self.builder.start_table();
        fill(&mut self.builder);
        self.builder.end_table(start)
    }

    fn timed(&mut self, name: &str, instruction: Option<usize>, start: u64, end: u64) -> Table {
        let name = self.builder.create_shared_string(name);
        let event = self.table(|fields| {
            fields.push_slot_always(slot(0), name);
            fields.push_slot_always(slot(1), instruction.map_or(-1, |_| 0i32));
            fields.push_slot_always(slot(2), instruction.map_or(-1, |index| index as i32));
            fields.push_slot_always(slot(6), start);
            fields.push_slot_always(slot(7), end);
        });
        self.table(|fields| fields.push_slot_always(slot(PROFILE_EVENT), event))
    }

    /// The Inspector ignores strides, so the bytes go in PyTorch's order.
    fn tensor(&mut self, Tensor { info, bytes }: &Tensor) -> Result<Table> {
        let offset = self.debug_buffer.len().next_multiple_of(64);
        self.debug_buffer.resize(offset, 0);
        self.debug_buffer.extend(&*npy::to_logical(info, bytes)?);
        let sizes: Vec<i64> = info.shape().iter().map(|&size| size.into()).collect();
        let strides: Vec<i64> = (0..sizes.len()).map(|dim| sizes[dim + 1..].iter().product()).collect();
        let [sizes, strides] = [sizes, strides].map(|values| self.builder.create_vector(&values));
        Ok(self.table(|fields| {
            fields.push_slot_always(slot(0), info.dtype as i8);
            fields.push_slot_always(slot(1), sizes);
            fields.push_slot_always(slot(2), strides);
            fields.push_slot_always(slot(3), offset as i64);
        }))
    }

    fn results(&mut self, instruction: usize, tensors: &[&Tensor]) -> Result<Table> {
        const TENSOR: i8 = 5;
        let tensors: Vec<_> = tensors.iter().map(|tensor| self.tensor(tensor)).collect::<Result<_>>()?;
        let (kind, field, content) = match tensors[..] {
            [tensor] => (TENSOR, 1, tensor),
            _ => {
                let list = self.builder.create_vector(&tensors);
                (TENSOR_LIST, 2, self.table(|fields| fields.push_slot_always(slot(0), list)))
            }
        };
        let value = self.table(|fields| {
            fields.push_slot_always(slot(0), kind);
            fields.push_slot_always(slot(field), content);
        });
        let event = self.table(|fields| {
            fields.push_slot_always(slot(1), instruction as i32);
            fields.push_slot_always(slot(2), value);
        });
        Ok(self.table(|fields| fields.push_slot_always(slot(DEBUG_EVENT), event)))
    }
}

/// The Inspector fails on a whole file that has any other.
fn is_readable(tensor: &&Tensor) -> bool {
    !matches!(tensor.info.dtype, DType::BF16 | DType::U32 | DType::C64 | DType::C128)
}

/// The dump and its debug buffer. `names` has each exported operator; those that were fused away take no time.
pub fn write(
    profile: &Profile,
    names: &[(usize, String, bool)],
    tensors: &Intermediates,
) -> Result<[Vec<u8>; 2]> {
    let mut writer = Writer::default();
    let mut events = vec![writer.timed("Method::execute", None, 0, profile.total)];
    let mut now = 0;
    for (instruction, name, is_delegate) in names {
        let parts = profile.operators.iter().filter(|operator| operator.instruction == *instruction);
        let time: u64 = parts.map(|operator| operator.time).sum();
        let own = format!("native_call_{}", name.rsplit("::").next().unwrap_or(name));
        for name in if *is_delegate { vec!["DELEGATE_CALL"] } else { vec![&own, "OPERATOR_CALL"] } {
            events.push(writer.timed(name, Some(*instruction), now, now + time));
        }
        now += time;
        let results: Vec<_> = tensors.get(instruction).into_iter().flatten().filter(is_readable).collect();
        if !results.is_empty() {
            events.push(writer.results(*instruction, &results)?);
        }
    }
    let (name, events) = (writer.builder.create_string("Execute"), writer.builder.create_vector(&events));
    let run = writer.table(|fields| {
        fields.push_slot_always(slot(0), name);
        fields.push_slot_always(slot(3), events);
    });
    let runs = writer.builder.create_vector(&[run]);
    let root = writer.table(|fields| fields.push_slot_always(slot(1), runs));
    writer.builder.finish_size_prefixed(root, Some("ED00"));
    Ok([writer.builder.finished_data().into(), writer.debug_buffer])
}
