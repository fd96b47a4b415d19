//! Prints a baked program as Rust. Plans are plain data, so their `Debug` form is their source.

use std::collections::BTreeSet;
use std::fmt;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rushlight::TensorInfo;
use rushlight::script::{Instruction, Placed};

use crate::header::Header;
use crate::unroll::{self, Shape};
use crate::{Baked, BakedScript, Method, Op, Selection};

impl Baked {
    /// Writes `model.rs`, to be included in a module of its own, the `model.bin` that it includes,
    /// and `model.h` for C.
    pub fn write(&self, directory: &Path) -> Result<()> {
        let write = || {
            fs::create_dir_all(directory)?;
            fs::write(directory.join("model.bin"), &*self.weights)?;
            fs::write(directory.join("model.h"), Header(self).to_string())?;
            fs::write(directory.join("model.rs"), Source::new(self).to_string())
        };
        write().with_context(|| format!("cannot write to {}", directory.display()))
    }
}

struct Source<'a> {
    baked: &'a Baked,
    unrolled: BTreeSet<Shape>,
}

pub fn tensor(info: &TensorInfo) -> String {
    let TensorInfo { dtype, quantization, is_dynamic, .. } = info;
    format!(
        "TensorInfo::new({dtype:?}, &{:?}, &{:?}, {quantization:?}).dynamic({is_dynamic})",
        info.shape(),
        info.dim_order()
    )
}

/// A static array, which is then known to be part of the model.
fn array(
    f: &mut fmt::Formatter,
    name: &str,
    kind: &str,
    items: impl ExactSizeIterator<Item = String>,
) -> fmt::Result {
    writeln!(f, "static {name}: [{kind}; {}] = [", items.len())?;
    { items }.try_for_each(|item| writeln!(f, "    {item},"))?;
    writeln!(f, "];")
}

/// The function that the application defines for one of its extensions.
fn symbol(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.fold("rushlight_extension".into(), |symbol, word| symbol + "_" + word)
}

fn declaration(name: &str) -> String {
    format!("{{ unsafe extern \"C\" {{ safe fn {0}(call: &mut Invocation) -> i32; }} {0} }}", symbol(name))
}

fn script(f: &mut fmt::Formatter, baked: &BakedScript) -> fmt::Result {
    let BakedScript {
        values,
        tensors,
        items,
        instructions,
        names,
        dtypes,
        inputs,
        outputs,
        temporaries,
        frame_bytes,
    } = baked;
    let entry = |entry| {
        format!("Entry::{entry:?}")
            .replace("Scalar(", "Scalar(Scalar::")
            .replace("(NaN)", "(f64::NAN)")
            .replace("inf)", "f64::INFINITY)")
    };
    array(f, "VALUES", "Entry", values.iter().map(entry))?;
    let placed = |Placed { info, buffer, shape_at, mentions }: &Placed| {
        format!(
            "Placed {{ info: {}, buffer: {buffer:?}, shape_at: {shape_at}, mentions: {mentions} }}",
            tensor(info)
        )
    };
    array(f, "TENSORS", "Placed", tensors.iter().map(placed))?;
    array(f, "ITEMS", "u32", items.iter().map(u32::to_string))?;
    let instruction = |(instruction, name): (&Instruction, &Option<String>)| match (instruction, name) {
        (Instruction::Steps(steps), _) => format!("Instruction::Steps({steps:?})"),
        (Instruction::Call { arguments, .. }, name) => {
            let lower =
                name.as_ref().map_or("assign".into(), |name| format!("operator::<{dtypes}>({name:?}).lower"));
            format!("Instruction::Call {{ lower: {lower}, arguments: {arguments:?} }}")
        }
        (Instruction::Extension { arguments, details, .. }, name) => {
            let run = declaration(name.as_deref().unwrap_or_default());
            format!("Instruction::Extension {{ run: {run}, arguments: {arguments:?}, details: {details:?} }}")
        }
        (Instruction::JumpIfFalse { condition, target }, _) => {
            format!("Instruction::JumpIfFalse {{ condition: {condition}, target: {target} }}")
        }
    };
    array(f, "INSTRUCTIONS", "Instruction", instructions.iter().zip(names).map(instruction))?;
    writeln!(
        f,
        "static SCRIPT: Script = Script {{ values: &VALUES, tensors: &TENSORS, items: &ITEMS, instructions: &INSTRUCTIONS, \
         inputs: {inputs:?}, outputs: {outputs:?}, temporaries: {temporaries}, frame_bytes: {frame_bytes}, run: script::run }};"
    )
}

/// A Rust expression of type `Operators`, which names just what is selected.
pub fn selection_source(
    Selection { operators, dtypes, extensions, scripts, tosa, npu, .. }: &Selection,
) -> String {
    let table: String =
        operators.iter().map(|name| format!("    operator::<{dtypes}>({name:?}),\n")).collect();
    let extensions: String = extensions
        .iter()
        .map(|name| format!("    Extension {{ name: {name:?}, run: {} }},\n", declaration(name)))
        .collect();
    let scripts = if *scripts { "Some(::rushlight::load::SCRIPTS)" } else { "None" };
    let tosa = if *tosa {
        format!("tosa: Some(::rushlight::lower::lower_tosa::<{dtypes}>), ")
    } else {
        String::new()
    };
    let npu = npu.as_ref().map_or(String::new(), |(variant, memory_mode)| {
    let (product, macs) = (variant.product(), variant.macs());
    format!("npu: ::rushlight::load::NpuChoice::Only {{ \
             variant: ::rushlight::ethosu::Variant::new(::rushlight::ethosu::Product::{product:?}, {macs}).unwrap(), \
             memory_mode: {memory_mode:?} }}, ")
});
    format!(
        "// Generated by Rushlight.\n{{\n#[allow(unused_imports)]\nuse ::rushlight::baked::{{Extension, Invocation, Operators, operator}};\n\
         #[allow(unsafe_code, improper_ctypes, clippy::needless_update)]\nconst SELECTED: Operators = Operators {{ table: &[\n{table}], extensions: &[\n{extensions}], scripts: {scripts}, {tosa}{npu}..Operators::EMPTY }};\nSELECTED\n}}\n"
    )
}

impl<'a> Source<'a> {
    fn new(baked: &'a Baked) -> Self {
        let ops = baked.methods.iter().filter(|_| baked.unrolls()).flat_map(|method| &method.kernels);
        Self { baked, unrolled: unroll::choose(ops) }
    }

    /// The kernel's type, and the expression for it.
    fn kernel(&self, op: &Op) -> (String, String) {
        match Shape::of(op).filter(|shape| self.unrolled.contains(shape)) {
            Some(shape) => (shape.to_string(), format!("{}({:?})", shape.kernel().0, op.parameters())),
            None => (op.name().into(), format!("{:?}", op.parameters())),
        }
    }

    fn method(&self, f: &mut fmt::Formatter, index: usize, method: &Method) -> fmt::Result {
        let Method { name, inputs, outputs, arena_bytes, kernels, steps, state, shared_bytes, .. } = method;
        writeln!(f, "pub mod method_{index} {{\nuse super::*;")?;
        for (index, op) in kernels.iter().enumerate() {
            let (kind, value) = self.kernel(op);
            writeln!(f, "static KERNEL_{index}: {kind} = {value};")?;
        }
        array(f, "KERNELS", "&dyn Kernel", (0..kernels.len()).map(|index| format!("&KERNEL_{index}")))?;
        array(f, "STEPS", "Step", steps.iter().map(|step| format!("{step:?}")))?;
        array(f, "INPUTS", "TensorInfo", inputs.iter().map(tensor))?;
        array(f, "OUTPUTS", "TensorInfo", outputs.iter().map(tensor))?;
        array(f, "BUFFERS", "StateTensor", state.iter().map(|tensor| format!("{tensor:?}")))?;
        writeln!(f, "static STATE: State = State::new(&BUFFERS, {shared_bytes});")?;
        method.script.iter().try_for_each(|baked| script(f, baked))?;
        let state = if method.state_bytes() > 0 { "Some(&STATE)" } else { "None" };
        let script = if method.script.is_some() { "Some(&SCRIPT)" } else { "None" };
        writeln!(
            f,
            "pub static PLAN: Plan = Plan {{ name: {name:?}, inputs: &INPUTS, outputs: &OUTPUTS, arena_bytes: {arena_bytes}, \
             kernels: &KERNELS, steps: &STEPS, constants: &CONSTANTS, state: {state}, script: {script}, ..Plan::EMPTY }};\n}}"
        )
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Baked { options, methods, weights, .. } = self.baked;
        let elements = |infos: &[TensorInfo]| infos.iter().map(TensorInfo::elements).collect::<Vec<_>>();
        let (inputs, outputs, isa) =
            (elements(&methods[0].inputs), elements(&methods[0].outputs), options.isa);
        let origin = self.baked.origin();
        let plans: String = (0..methods.len()).map(|index| format!("&method_{index}::PLAN, ")).collect();
        writeln!(
            f,
            r#"// Generated by Rushlight.
#[allow(unused_imports)]
pub use self::rushlight_model::{{ARENA_BYTES, FAST_SCRATCH_BYTES, INPUT_ELEMENTS, METHODS, ORIGIN, OUTPUT_ELEMENTS, STACK_BYTES, STATE_BYTES, method_0::PLAN}};

#[allow(dead_code, unsafe_code, improper_ctypes, clippy::all, clippy::pedantic)]
mod rushlight_model {{
use ::rushlight::baked::*;

const _: () = assert!(
    matches!(::rushlight::ISA, ::rushlight::Isa::{isa:?}),
    "the model was baked for {} kernels, and this build has others",
);

/// Enough for any of the methods.
pub const ARENA_BYTES: usize = {};
/// How much of its start must be left alone between calls.
pub const STATE_BYTES: usize = {};
/// Enough for the thread that runs it.
pub const STACK_BYTES: usize = {};
/// The SRAM that the NPU's driver must have, beside the arena.
pub const FAST_SCRATCH_BYTES: usize = {};
pub const ORIGIN: Origin = {origin:?};
pub const INPUT_ELEMENTS: [usize; {}] = {inputs:?};
pub const OUTPUT_ELEMENTS: [usize; {}] = {outputs:?};
pub static METHODS: [&Plan; {}] = [{plans}];

#[unsafe(link_section = ".rodata.rushlight_weights")]
static WEIGHTS: Aligned<[u8; {}]> = Aligned(*include_bytes!("model.bin"));
static CONSTANTS: [&[u8]; 1] = [&WEIGHTS.0];"#,
            isa.name(),
            self.baked.arena_bytes(),
            self.baked.state_bytes(),
            self.baked.stack_bytes(),
            self.baked.fast_scratch_bytes(),
            inputs.len(),
            outputs.len(),
            methods.len(),
            weights.len(),
        )?;
        if self.baked.uses_npu() {
            writeln!(
                f,
                r#"const _: () = assert!(HAS_ETHOS_U, "the model needs an NPU, and the rushlight crate lacks its feature ethos-u");"#
            )?;
        }
        methods.iter().enumerate().try_for_each(|(index, method)| self.method(f, index, method))?;
        writeln!(f, "}}")
    }
}
