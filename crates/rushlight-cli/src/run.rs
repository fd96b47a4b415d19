//! `rushlight run`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::cores::Place;
use crate::firmware::{Firmware, Session};
use crate::job::{Job, JobArgs, Tensor};
use crate::{npu, npy};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// The folder for output_N.npy; later calls go to call_K in it
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let job = Job::new(&args.job)?;
    let results = match args.job.on {
        Place::Host => job.run_on_host()?,
        Place::Core(core) => {
            let loading = if job.uses_npu { Firmware::LoadingWithNpu } else { Firmware::Loading(None) };
            Session::new(core, job.baked.as_ref().map_or(loading, Firmware::Baked))?.run(&job, &[])?
        }
    };
    if job.uses_npu {
        eprintln!("{}", npu::SIMULATED);
    }
    for (call, outputs) in results.iter().enumerate() {
        let directory =
            if call == 0 { args.output.clone() } else { args.output.join(format!("call_{call}")) };
        fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
        for (index, Tensor { info, bytes }) in outputs.iter().enumerate() {
            let path = directory.join(format!("output_{index}.npy"));
            npy::write(&path, info, bytes).with_context(|| format!("cannot write {}", path.display()))?;
            println!("{}: {} {:?}", path.display(), info.dtype, info.shape());
        }
    }
    Ok(())
}
