//! The command line.

use heapless::Vec;
use rushlight::MAX_TENSORS;

#[derive(Default)]
pub struct Arguments<'a> {
    pub model: Option<&'a str>,
    pub data: Vec<&'a str, 14>,
    pub method: Option<&'a str>,
    pub inputs: Vec<&'a str, MAX_TENSORS>,
    /// What the outputs' names start with.
    pub output: Option<&'a str>,
    pub is_server: bool,
}

const USAGE: &str =
    "[-m MODEL] [--data FILE.ptd]... [--method NAME] [-i INPUT.bin]... [-o BASE] [--server_mode true|false]";

impl<'a> Arguments<'a> {
    pub fn parse(mut words: impl Iterator<Item = &'a str>) -> Self {
        let mut arguments = Self::default();
        while let Some(option) = words.next() {
            let mut value = || words.next().unwrap_or_else(|| refuse!("{option} needs a value"));
            let too_many = |_| refuse!("{option} is given too often");
            match option {
                "-m" => arguments.model = Some(value()),
                "--data" => arguments.data.push(value()).unwrap_or_else(too_many),
                "--method" => arguments.method = Some(value()),
                "-i" => arguments.inputs.push(value()).unwrap_or_else(too_many),
                "-o" => arguments.output = Some(value()),
                "--server_mode" => {
                    arguments.is_server =
                        value().parse().unwrap_or_else(|_| refuse!("{option} takes true or false"));
                }
                _ => refuse!("{option:?} is unknown; the arguments are {USAGE}"),
            }
        }
        arguments
    }
}
