//! A live board's model, in the command's terms.

use anyhow::{Context, Result, ensure};
use rushlight::{Isa, TensorInfo};
use rushlight_bake::{Baked, Optimize, Options};
use rushlight_link::tensor;
use rushlight_monitor::{Board, Channel, LinkArgs, Ran};

use crate::files::{Extensions, ModelFiles};
use crate::job::Tensor;

pub struct Live {
    pub board: Board,
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
}

pub struct Called {
    pub outputs: Vec<Tensor>,
    pub ran: Ran,
    /// The cycles of each of the plan's parts.
    pub profile: Vec<u32>,
}

const GARBLED: &str = "the board describes a tensor that no model can have";

/// From what a firmware says of itself.
pub fn options(kernels: &str, is_small: bool, int8_io: bool) -> Result<Options> {
    let isa = Isa::named(kernels).with_context(|| format!("the firmware's {kernels} kernels are unknown"))?;
    Ok(Options { isa, optimize: if is_small { Optimize::Size } else { Optimize::Speed }, int8_io })
}

fn read(channel: &mut Channel, buffer: u8, bound: &TensorInfo) -> Result<Tensor> {
    let mut info = *bound;
    if bound.is_dynamic {
        let described = tensor::from_wire(&channel.describe(buffer)?);
        info = described.and_then(|info| bound.resized(info.shape())).context(GARBLED)?;
    }
    Ok(Tensor { info, bytes: channel.read(buffer, info.bytes())?[..].into() })
}

impl Live {
    pub fn connect(link: &LinkArgs) -> Result<Self> {
        let board = Board::connect(link)?;
        let mut inputs: Vec<_> =
            board.tensors.iter().map(tensor::from_wire).collect::<Option<_>>().context(GARBLED)?;
        let outputs = inputs.split_off(board.description.inputs.into());
        Ok(Self { board, inputs, outputs })
    }

    /// Bakes the files as the board's model was baked. It is an error if that gives another model.
    pub fn bake(&self, files: &ModelFiles) -> Result<Baked> {
        let (model, kernels) = (self.board.description, &self.board.greeting.kernels);
        let options = options(kernels, model.is_small, model.int8_io)?;
        files.with(&Extensions::default(), |loader, program| {
            crate::vgf::refuse_for_firmware(loader, program)?;
            let baked = rushlight_bake::bake(loader, program, options)?;
            ensure!(
                baked.origin().fingerprint == model.fingerprint,
                "the board has another model, or one that another version of Rushlight baked; its build folder \
                 has the right one as modules/rushlight/model.pte"
            );
            Ok(baked)
        })
    }

    /// With `profiled_parts`, the board also times that many parts of its plan.
    pub fn call(
        &mut self,
        inputs: &[Tensor],
        label: Option<u32>,
        profiled_parts: Option<usize>,
    ) -> Result<Called> {
        self.board.call(|channel| {
            for (buffer, Tensor { info, bytes }) in (0..).zip(inputs) {
                if info.is_dynamic {
                    channel.resize(buffer, tensor::sizes(info))?;
                }
                channel.write(buffer, bytes)?;
            }
            let ran = channel.run(label, profiled_parts.is_some())?;
            let outputs = self
                .outputs
                .iter()
                .zip(inputs.len() as u8..)
                .map(|(bound, buffer)| read(channel, buffer, bound));
            let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
            let profile =
                channel.read((inputs.len() + outputs.len()) as u8, 4 * profiled_parts.unwrap_or(0))?;
            Ok(Called { outputs, ran, profile: bytemuck::pod_collect_to_vec(&profile) })
        })
    }
}
