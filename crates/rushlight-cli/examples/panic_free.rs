//! Fails if a baked model's inference has a path to a panic.

use clap::Parser;
use rushlight_cli::cores::Core;
use rushlight_cli::files::FileArgs;

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    files: FileArgs,
    #[arg(long, value_parser = Core::named)]
    core: &'static Core,
}

fn main() -> anyhow::Result<()> {
    let Args { files, core } = Args::parse();
    rushlight_cli::firmware::link_panic_free(&files.read()?, core, &[])
}
