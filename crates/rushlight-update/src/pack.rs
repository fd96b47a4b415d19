//! Writes an image.

use alloc::vec::Vec;

use ed25519_dalek::{Signer, SigningKey};
use rushlight::{Buffer, Plan, Space};
use sha2::{Digest, Sha256};

use crate::body::Table;
use crate::header::MAGIC;
use crate::{BLOCK_BYTES, FORMAT, HEADER_BYTES, Header, Record, Summary};

fn words(Buffer { space, offset, len }: Buffer) -> [u32; 3] {
    let (tag, index) = match space {
        Space::Arena => (0, 0),
        Space::Constant(block) => (1, block),
        Space::Misaligned(block) => (2, block),
        Space::Input(index) => (3, index),
        Space::Output(index) => (4, index),
    };
    [offset, len, u32::from_le_bytes([tag, index, 0, 0])]
}

/// The body of a baked plan. Each of its kernels comes with its line in the summary's kinds.
pub fn pack(plan: &Plan, kernels: &[(u8, &dyn Record)], summary: &Summary) -> Vec<u8> {
    let (mut steps, mut index, mut records) = (Vec::new(), Vec::new(), Vec::new());
    for step in plan.steps {
        steps.extend(step.reads.into_iter().chain([step.write, step.scratch]).flat_map(words));
        steps.extend([
            step.rows[0],
            step.rows[1],
            u32::from(step.kernel) | u32::from(step.instruction) << 16,
        ]);
    }
    let state = plan.state.iter().flat_map(|state| state.tensors);
    let state: Vec<_> = state.flat_map(|tensor| [tensor.place, tensor.initial]).flat_map(words).collect();
    for &(kind, record) in kernels {
        index.push((records.len() as u32) << 8 | u32::from(kind));
        record.write(&mut |word| records.push(word));
    }
    let summary = postcard::to_allocvec(summary).expect("it is plain data");
    let [steps, state, index, records] =
        [&steps, &state, &index, &records].map(|words| bytemuck::cast_slice(words));
    let sections =
        [plan.constants.concat().as_slice(), steps, state, index, records, &summary].map(Vec::from);

    let table: Table = core::array::from_fn(|at| sections.get(at).map_or(0, |section| section.len() as u32));
    let mut body = Vec::from(bytemuck::bytes_of(&table));
    for section in sections {
        body.extend(section);
        body.resize(body.len().next_multiple_of(4), 0);
    }
    body.resize(body.len().next_multiple_of(BLOCK_BYTES), 0);
    body
}

/// The image of a body.
pub fn sign(body: &[u8], version: u32, key: &SigningKey) -> Vec<u8> {
    let (bytes, digest) = ((HEADER_BYTES + body.len()) as u32, Sha256::digest(body).into());
    let mut header =
        Header { magic: MAGIC, format: FORMAT, version, bytes, reserved: [0; _], digest, signature: [0; _] };
    header.signature = key.sign(header.signed_bytes()).to_bytes();
    [bytemuck::bytes_of(&header), body].concat()
}
