//! What a VGF file holds, as the SDK's `vgf_dump` reads it.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;

use anyhow::{Context, Result};
use rushlight::DType;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::sdk::Sdk;
use crate::firmware::output_of;

/// Vulkan's name for each dtype that TOSA has.
const FORMATS: [(&str, DType); 8] = [
    ("VK_FORMAT_R8_BOOL_ARM", DType::Bool),
    ("VK_FORMAT_R8_SINT", DType::I8),
    ("VK_FORMAT_R8_UINT", DType::U8),
    ("VK_FORMAT_R16_SINT", DType::I16),
    ("VK_FORMAT_R32_SINT", DType::I32),
    ("VK_FORMAT_R64_SINT", DType::I64),
    ("VK_FORMAT_R16_SFLOAT", DType::F16),
    ("VK_FORMAT_R32_SFLOAT", DType::F32),
];

#[derive(Deserialize)]
struct Dump {
    header: Version,
    model_sequence: Sequence,
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Version {
    major: u8,
    minor: u8,
    patch: u8,
}

#[derive(Deserialize)]
struct Sequence {
    inputs: Vec<Slot>,
    outputs: Vec<Slot>,
    segments: Vec<DumpedSegment>,
}

#[derive(Deserialize)]
struct Slot {
    #[serde(default)]
    name: String,
    binding: u32,
    mrt_index: usize,
}

#[derive(Deserialize)]
struct DumpedSegment {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    module_index: u32,
}

#[derive(Deserialize)]
struct Resource {
    category: String,
    vk_format: String,
    shape: Vec<i64>,
}

/// An input or an output. Its shape is in the order of memory.
#[derive(Serialize)]
pub struct Port {
    name: String,
    binding: u32,
    format: String,
    /// `None` for a format that no tensor of a program has.
    pub dtype: Option<&'static str>,
    pub shape: Vec<i64>,
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype.unwrap_or(&self.format), self.shape)
    }
}

#[derive(Serialize)]
pub struct Segment {
    pub name: String,
    /// `graph`, or `compute` for a shader.
    pub kind: String,
    /// A graph's TOSA operators, once they have been counted.
    pub operators: BTreeMap<String, usize>,
    #[serde(skip)]
    module: u32,
}

#[derive(Serialize)]
pub struct Contents {
    pub version: String,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub segments: Vec<Segment>,
    pub constants: usize,
}

/// The SDK's tools read only files.
fn as_file(payload: &[u8]) -> Result<NamedTempFile> {
    let write = || NamedTempFile::new().and_then(|mut file| file.write_all(payload).map(|()| file));
    write().context("cannot write a temporary file")
}

impl Contents {
    pub fn read(sdk: &Sdk, payload: &[u8]) -> Result<Self> {
        let text = output_of(sdk.vgf_dump().arg("--input").arg(as_file(payload)?.path()))
            .context("the SDK cannot read its VGF file")?;
        let Dump { header, model_sequence, resources } =
            serde_json::from_str(&text).context("its VGF file is incomplete")?;
        let port = |Slot { name, binding, mrt_index }| {
            let Resource { vk_format, shape, .. } =
                resources.get(mrt_index).context("its VGF file binds a resource that it does not have")?;
            let dtype = FORMATS.iter().find(|(format, _)| format == vk_format).map(|(_, dtype)| dtype.name());
            Ok(Port { name, binding, format: vk_format.clone(), dtype, shape: shape.clone() })
        };
        let segment = |DumpedSegment { name, kind, module_index }| Segment {
            name,
            kind: kind.to_lowercase(),
            operators: BTreeMap::new(),
            module: module_index,
        };
        Ok(Self {
            version: format!("{}.{}.{}", header.major, header.minor, header.patch),
            inputs: model_sequence.inputs.into_iter().map(port).collect::<Result<_>>()?,
            outputs: model_sequence.outputs.into_iter().map(port).collect::<Result<_>>()?,
            segments: model_sequence.segments.into_iter().map(segment).collect(),
            constants: resources.iter().filter(|resource| resource.category == "CONSTANT").count(),
        })
    }

    pub fn with_operators(sdk: &Sdk, payload: &[u8]) -> Result<Self> {
        let (mut contents, file, code) = (Self::read(sdk, payload)?, as_file(payload)?, as_file(&[])?);
        for segment in contents.segments.iter_mut().filter(|segment| segment.kind == "graph") {
            let mut dump = sdk.vgf_dump();
            dump.arg("--input").arg(file.path()).arg("--output").arg(code.path());
            let listing = output_of(dump.args(["--dump-spirv", &segment.module.to_string()]))
                .and_then(|_| output_of(sdk.spirv_dis().arg(code.path())))
                .with_context(|| format!("the SDK cannot read the graph {:?}", segment.name))?;
            for line in listing.lines() {
                // As in `%9 = OpExtInst %type %set CONV2D ...`.
                if let [_, "=", "OpExtInst", _, _, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
                {
                    *segment.operators.entry(name.into()).or_default() += 1;
                }
            }
        }
        Ok(contents)
    }
}
