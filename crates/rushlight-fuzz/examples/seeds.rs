//! `seeds READER FOLDER` writes the inputs that a reader's fuzzing starts from.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let [reader, folder] = [1, 2].map(|index| env::args().nth(index).unwrap_or_default());
    fs::create_dir_all(&folder)?;
    let seeds = (rushlight_fuzz::Reader::named(&reader).seeds)();
    (0..)
        .zip(seeds)
        .try_for_each(|(index, seed)| fs::write(Path::new(&folder).join(format!("{index}")), seed))
}
