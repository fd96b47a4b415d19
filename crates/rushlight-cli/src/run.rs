//! `rushlight run`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rushlight::Isa;

use crate::cores::Core;
use crate::firmware::Session;
use crate::job::{Job, JobArgs};
use crate::npy;

#[derive(Clone, Copy)]
enum Place {
    Host,
    Core(&'static Core),
}

fn place(name: &str) -> Result<Place, String> {
    if name == "host" {
        Ok(Place::Host)
    } else {
        Core::named(name).map(Place::Core).map_err(|cores| format!("use host or a core; {cores}"))
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// The folder for output_N.npy; later calls go to call_K in it
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// host, or a core for QEMU to emulate, such as cortex-m55
    #[arg(long, value_name = "WHERE", value_parser = place, default_value = "host")]
    on: Place,
}

pub fn run(args: Args) -> Result<()> {
    let job = Job::new(&args.job, if let Place::Core(core) = args.on { core.isa } else { Isa::Plain })?;
    let results = match args.on {
        Place::Host => job.run_on_host()?,
        Place::Core(core) => Session::for_job(core, &job)?.run(&job, &[])?,
    };
    for (call, outputs) in results.iter().enumerate() {
        let directory =
            if call == 0 { args.output.clone() } else { args.output.join(format!("call_{call}")) };
        fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
        for (index, (info, bytes)) in job.outputs.iter().zip(outputs).enumerate() {
            let path = directory.join(format!("output_{index}.npy"));
            npy::write(&path, info, bytes).with_context(|| format!("cannot write {}", path.display()))?;
            println!("{}: {} {:?}", path.display(), info.dtype, info.shape());
        }
    }
    Ok(())
}
