//! `rushlight inspect`.

use std::collections::BTreeMap;

use anyhow::Result;
use rushlight::load::{Loader, Missing};
use rushlight::{Program, TensorInfo};
use rushlight_bake::{Baked, placements};
use rushlight_pte::{Delegate, Instruction, Method};
use rushlight_spec::CompileSpec;
use serde_json::{Value, json};

use crate::bake::BakeFlags;
use crate::cores::Core;
use crate::files::{Extensions, FileArgs};
use crate::vgf::sdk::Sdk;
use crate::{partitions, vgf};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    extensions: Extensions,
    /// The core to give the cost for
    #[arg(long, value_parser = Core::named, default_value = "cortex-m55")]
    on: &'static Core,
    #[command(flatten)]
    flags: BakeFlags,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// List the command stream of each Ethos-U delegate
    #[arg(long, conflicts_with = "json")]
    commands: bool,
}

fn operator_counts(method: &Method) -> Result<BTreeMap<String, usize>> {
    let mut counts = BTreeMap::new();
    for instruction in method.instructions() {
        if let Instruction::Kernel { operator, .. } = instruction? {
            *counts.entry(operator.to_string()).or_default() += 1;
        }
    }
    Ok(counts)
}

/// Each delegate's backend, and what it was compiled for if it is one of Arm's.
fn compile_specs<'a>(
    method: &Method<'a>,
) -> Vec<(&'a str, Result<CompileSpec<'a>, rushlight_spec::Error<'a>>)> {
    let read =
        |each: Delegate<'a>| (each.backend, CompileSpec::of_delegate(each.backend, each.compile_specs()));
    // A bare graph has none.
    method
        .delegates()
        .filter(|each| each.backend != rushlight_tosa::BACKEND || each.compile_specs().next().is_some())
        .map(read)
        .collect()
}

fn tensors(infos: &[TensorInfo]) -> Value {
    let tensor = |info: &TensorInfo| {
        let quantization = info.quantization.map(|q| json!({ "scale": q.scale, "zero_point": q.zero_point }));
        json!({ "dtype": info.dtype.name(), "shape": info.shape(), "dynamic": info.is_dynamic, "dim_order": info.dim_order(), "quantization": quantization })
    };
    infos.iter().map(tensor).collect()
}

fn describe(loader: &Loader, method: &Method, baked: Option<&Baked>) -> Result<Value> {
    let missing = Missing::of(*method, loader.operators)
        .into_iter()
        .flat_map(|missing| missing.operators())
        .map(|name| name.to_string());
    let mut description = json!({
        "name": method.name(),
        "operators": operator_counts(method)?,
        "delegates": method.delegates().map(|delegate| delegate.backend).collect::<Vec<_>>(),
        "compile_specs": compile_specs(method).into_iter().map(|(_, spec)| spec.ok()).collect::<Vec<_>>(),
        "npu_jobs": partitions::of(method, loader.data)?,
        "tosa_graphs": crate::tosa::listing::of(method)?,
        "vgf_files": vgf::listing::of(method)?,
        "missing_operators": missing.collect::<Vec<_>>(),
    });
    if let Some((baked, plan)) = baked.and_then(|baked| Some((baked, baked.method(method.name())?))) {
        description["inputs"] = tensors(&plan.inputs);
        description["outputs"] = tensors(&plan.outputs);
        description["arena_bytes"] = plan.arena_bytes.into();
        description["state_bytes"] = plan.state_bytes().into();
        description["placements"] = (placements(method, plan, baked.options.isa).into_iter())
            .map(|at| json!({ "operator": at.operator, "runs_on": at.runs_on, "count": at.count, "macs": at.macs }))
            .collect();
    }
    Ok(description)
}

fn print_delegates(loader: &Loader, method: &Method) -> Result<()> {
    let mut specs = compile_specs(method);
    specs.dedup();
    for (backend, spec) in specs {
        match spec {
            Ok(spec) => println!("  {backend}, for {spec}"),
            Err(error) => println!("  {}: {error}", backend.escape_debug()),
        }
    }
    partitions::of(method, loader.data)?.iter().for_each(|partition| println!("  {partition}"));
    crate::tosa::listing::of(method)?.iter().for_each(|listing| println!("  {listing}"));
    vgf::listing::of(method)?.iter().for_each(|listing| println!("  {listing}"));
    Ok(())
}

fn inspect(args: &Args, loader: &Loader, program: &Program) -> Result<()> {
    if args.commands {
        return partitions::list_commands(program, loader.data, &mut std::io::stdout().lock());
    }
    // A model that cannot run is still worth looking into.
    let has_all =
        |loader: &Loader| program.methods().all(|method| Missing::of(method, loader.operators).is_none());
    let runnable = has_all(loader);
    let baked = runnable
        .then(|| rushlight_bake::bake(loader, program, args.flags.options(args.on.isa)))
        .transpose()?;
    if args.json {
        let methods = program
            .methods()
            .map(|method| describe(loader, &method, baked.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let description = json!({
            "file_bytes": program.bytes().len(),
            "core": args.on.name,
            "runnable": runnable,
            "runnable_on_host": runnable || (Sdk::find().is_ok() && vgf::on_host(loader, has_all)),
            "model_bytes": baked.as_ref().map(Baked::model_bytes),
            "fast_scratch_bytes": baked.as_ref().map(Baked::fast_scratch_bytes),
            "methods": methods,
        });
        println!("{description:#}");
    } else if let Some(baked) = baked {
        print!(
            "File:  {} bytes; baked for {}\n{}",
            program.bytes().len(),
            args.on.name,
            baked.report(program)
        );
        for method in program.methods().filter(|method| method.delegates().next().is_some()) {
            println!("Delegates of method {:?}", method.name());
            print_delegates(loader, &method)?;
        }
    } else {
        for method in program.methods() {
            println!("Method {:?}", method.name());
            operator_counts(&method)?
                .iter()
                .for_each(|(operator, count)| println!("  {operator:<52} {count:>5}"));
            print_delegates(loader, &method)?;
            vgf::on_host(loader, |loader| {
                Missing::of(method, loader.operators)
                    .into_iter()
                    .for_each(|missing| println!("It cannot run: {missing}"));
            });
        }
        if vgf::is_needed(loader, program) {
            println!("It is for the host only: {}", vgf::HOST_ONLY);
        }
    }
    Ok(())
}

pub fn run(args: Args) -> Result<()> {
    args.files.read()?.with(&args.extensions, |loader, program| inspect(&args, loader, program))
}
