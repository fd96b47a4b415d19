//! `rushlight export`: takes a checked program from the cache or from the Python package, and writes it.

mod cache;
mod dependency;
mod exporter;
pub mod script;
mod target;

use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use self::cache::Shelf;
use self::dependency::Dependency;
use self::exporter::Export;
use self::target::{Target, TargetArgs};
use crate::paths::write_whole;

/// The spellings with underscores are those of Arm's `aot_arm_compiler`.
#[derive(clap::Args)]
#[command(args_override_self = true)]
#[command(group(clap::ArgGroup::new("source").required(true).args(["model", "model_name", "list_targets"])))]
pub struct Args {
    /// A .py file that defines ModelUnderTest and ModelInputs, a .pt2 file, timm/NAME or torchvision/NAME
    model: Option<String>,
    /// The same, as an option
    #[arg(short, long, visible_alias = "model_name", value_name = "MODEL")]
    model_name: Option<String>,
    /// The file to write, or a folder for it [default: the current folder]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// A .npy or .pt file of real inputs, or a folder of them; repeat it for each input of the model
    #[arg(long, visible_alias = "calibration_data", value_name = "PATH")]
    calibration_data: Vec<String>,
    /// Leave a layer (features.3) or an operator (softmax) in float; may be repeated
    #[arg(long, value_name = "NAME")]
    keep_float: Vec<String>,
    /// Write a .bpte file, which holds the check's inputs and results beside the program
    #[arg(long)]
    bundleio: bool,
    /// Also write each stage of the export into this folder
    #[arg(short, long, value_name = "DIR")]
    intermediates: Option<PathBuf>,
    /// Also list the files that the model was made from, as a Make rule
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
    /// A further file that the model is made from, such as one that a subprocess reads; may be repeated
    #[arg(long, value_name = "FILE")]
    depends: Vec<String>,
    /// Export afresh, and keep nothing
    #[arg(long)]
    no_cache: bool,
    /// Export afresh, and show the exporter's warnings and the traceback of a failure
    #[arg(long, visible_alias = "debug")]
    verbose: bool,
    /// List the targets with their defaults
    #[arg(long)]
    list_targets: bool,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    target: Target<'a>,
    calibration_data: &'a [String],
    keep_float: &'a [String],
    bundle: bool,
    intermediates: bool,
    verbose: bool,
}

pub fn run(args: Args) -> Result<()> {
    let Some(model) = args.model.as_deref().or(args.model_name.as_deref()) else {
        for row in target::table() {
            println!("{:<20} {:<6} {}", row.name, row.arithmetic(), row.spec);
        }
        return Ok(());
    };
    let target = args.target.resolve()?;
    ensure!(
        args.keep_float.is_empty() || target.is_quantized(),
        target::not_quantized("--keep-float", target.name)
    );
    let destination = Destination::new(output_path(&args, model, &target)?, args.depfile.as_deref(), model)?;
    let request = Request {
        model,
        target,
        calibration_data: &args.calibration_data,
        keep_float: &args.keep_float,
        bundle: args.bundleio,
        intermediates: args.intermediates.is_some(),
        verbose: args.verbose,
    };
    let what = format!("{model} for {}", target.name);

    // A file finds its neighbours from where it is. A pretrained model is the same everywhere.
    let place = Path::new(model).canonicalize().ok();
    let cached = !(args.no_cache || request.intermediates || request.verbose);
    let shelf = cached.then(|| Shelf::of(&(&request, place, &args.depends))).transpose()?;
    if let Some(export) = shelf.as_ref().and_then(Shelf::find) {
        return destination.deliver(&export, &what, ", from the cache");
    }

    let declared: Vec<_> = args.depends.iter().map(|name| Dependency::file(name)).collect();
    for each in &declared {
        ensure!(Path::new(&each.name).is_file(), "--depends names {}, which is not a file", each.name);
    }
    let mut export = exporter::request(&request)?;
    export.dependencies.extend(declared);
    if let Some(Err(error)) = shelf.map(|shelf| shelf.store(&export)) {
        eprintln!("warning: the export is not cached: {error:#}");
    }
    if let Some(folder) = &args.intermediates {
        export
            .intermediates
            .iter()
            .try_for_each(|(name, content)| write_whole(&folder.join(name), content))?;
    }
    destination.deliver(&export, &what, "")
}

/// In a folder, the file gets the name that Arm's compiler would give it.
fn output_path(args: &Args, model: &str, target: &Target) -> Result<PathBuf> {
    let (extension, other) = if args.bundleio { ("bpte", "pte") } else { ("pte", "bpte") };
    let path = args.output.clone().unwrap_or_else(|| ".".into());
    let ends_in = |wanted: &str| path.extension().is_some_and(|found| found == wanted);
    ensure!(
        !ends_in(other),
        "a .bpte file and --bundleio go together; name the output {}",
        path.with_extension(extension).display()
    );
    if ends_in(extension) || !(path.is_dir() || path.to_string_lossy().ends_with(path::is_separator)) {
        return Ok(path);
    }
    let stem = Path::new(model).file_stem().unwrap_or_default().display();
    let kind = if target.is_delegated() { "arm_delegate" } else { "arm" };
    Ok(path.join(format!("{stem}_{kind}_{}.{extension}", target.name)))
}

struct Destination<'a> {
    output: PathBuf,
    depfile: Option<&'a Path>,
}

impl<'a> Destination<'a> {
    fn new(output: PathBuf, depfile: Option<&'a Path>, source: &str) -> Result<Self> {
        let destination = Self { output, depfile };
        destination.spare(source)?;
        Ok(destination)
    }

    fn spare(&self, source: &str) -> Result<()> {
        let source = Path::new(source).canonicalize().ok();
        for path in self.depfile.into_iter().chain([&*self.output]) {
            ensure!(
                source.is_none() || path.canonicalize().ok() != source,
                "writing {} would overwrite a file that the model is made from; choose another name",
                path.display()
            );
        }
        Ok(())
    }

    fn deliver(&self, export: &Export, what: &str, whence: &str) -> Result<()> {
        export.dependencies.iter().try_for_each(|each| self.spare(&each.name))?;
        if let Some(depfile) = self.depfile {
            write_whole(depfile, &dependency::make_rule(&self.output, &export.dependencies)?)?;
        }
        write_whole(&self.output, &export.program)?;
        println!(
            "Exported {what} to {} ({} bytes{whence})",
            self.output.display(),
            grouped(export.program.len())
        );
        export.summary.iter().for_each(|line| println!("  {line}"));
        Ok(())
    }
}

/// With a comma between thousands, as in the summary.
fn grouped(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}
