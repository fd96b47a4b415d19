//! A firmware for one of the test models.

use std::path::Path;

use ed25519_dalek::SigningKey;
use rushlight::{Error, Input, Model, Output, Plan, TensorInfo};
use rushlight_bake::{AlignedBytes, Baked, Catalogue, Options};
use rushlight_cli::files::FileArgs;
use rushlight_update::{Current, Firmware, Kind, Manifest, Summary};

use crate::{Flash, SLOT_BYTES, checkout};

pub const SPOTTER: &str = "older-exporter/ds_cnn/cortex-m";

pub fn key(seed: u8) -> SigningKey {
    SigningKey::from_bytes(&[seed; 32])
}

/// A model, as it is built in and as an update.
pub struct Build {
    pub baked: Baked,
    pub body: AlignedBytes,
    pub kinds: Vec<Kind>,
    names: String,
}

impl Build {
    /// `case` is a folder, under `tests` if it is relative.
    pub fn new(case: impl AsRef<Path>, options: Options) -> anyhow::Result<Self> {
        let model = checkout().join("tests").join(case).join("model.pte");
        let files = FileArgs { model: Some(model), data: Vec::new() }.read()?;
        let (baked, body) = rushlight_cli::update::body(&files, options)?;
        let mut catalogue = Catalogue::default();
        catalogue.add_model(&baked)?;
        rushlight_cli::npu::install_simulator();
        Ok(Self { baked, body: body[..].into(), kinds: catalogue.kinds(), names: catalogue.names() })
    }

    /// With room for just this model.
    pub fn firmware(&self) -> Firmware<'_> {
        let Summary { isa, npu, memory_mode, interface, .. } = Summary::read(&self.body).unwrap();
        let manifest = Manifest {
            key: key(1).verifying_key().to_bytes(),
            slot_bytes: SLOT_BYTES,
            arena_bytes: self.baked.arena_bytes(),
            state_bytes: self.baked.state_bytes(),
            fast_scratch_bytes: self.baked.fast_scratch_bytes(),
            isa,
            npu,
            memory_mode,
            interface,
            kinds: &self.names,
            ..Manifest::default()
        };
        let method = &self.baked.methods[0];
        Firmware { manifest, kinds: &self.kinds, inputs: &method.inputs, outputs: &method.outputs }
    }

    pub fn built_in<T>(&self, work: impl FnOnce(&Plan) -> T) -> T {
        self.baked.methods[0].with_plan(&self.baked.weights, work)
    }

    /// The model with some of its first weights changed, so that each version gives other results.
    pub fn image(&self, version: u32) -> Vec<u8> {
        let mut body = self.body.to_vec();
        body[32..96].iter_mut().for_each(|weight| *weight = weight.wrapping_add(40 * version as u8));
        rushlight_update::sign(&body, version, &key(1))
    }

    pub fn results_of(&self, current: &Current<Flash>) -> Vec<u8> {
        self.built_in(|built_in| current.with_plan(built_in, &self.kinds, results)).unwrap()
    }
}

/// Of two calls, on inputs that are the same each time.
pub fn results(plan: &Plan) -> Result<Vec<u8>, Error> {
    let (mut arena, mut draw) = (AlignedBytes::zeroed(plan.arena_bytes), fastrand::Rng::with_seed(0));
    let (mut model, mut results) = (Model::new(plan, &mut arena)?, Vec::new());
    let room = |infos: &[TensorInfo]| {
        infos.iter().map(|info| AlignedBytes::zeroed(info.bytes())).collect::<Vec<_>>()
    };
    let (mut inputs, mut outputs) = (room(plan.inputs), room(plan.outputs));
    for (info, bytes) in plan.inputs.iter().zip(&mut inputs) {
        match info.dtype {
            rushlight::DType::F32 => bytemuck::cast_slice_mut(bytes).fill_with(|| 2.0 * draw.f32() - 1.0),
            _ => bytes.iter_mut().step_by(info.dtype.size()).for_each(|byte| *byte = 1),
        }
    }
    for _ in 0..2 {
        let given: Vec<_> = plan
            .inputs
            .iter()
            .zip(&inputs)
            .map(|(info, bytes)| Input::from_bytes(info.dtype, bytes))
            .collect();
        let mut taken: Vec<_> = plan
            .outputs
            .iter()
            .zip(&mut outputs)
            .map(|(info, bytes)| Output::from_bytes(info.dtype, bytes))
            .collect();
        model.run(&given, &mut taken)?;
        results.extend(taken.iter().flat_map(Output::bytes));
    }
    Ok(results)
}
