//! Prints one line for each event, for a person or as JSON.

use std::fmt::Display;
use std::io::{self, Write};

use defmt_decoder::Table;
use rushlight_wire::{Hello, Inference, Message, Summary};
use serde_json::{Value, json};

pub struct Printer<W> {
    output: W,
    logs: Option<Table>,
    json: bool,
    /// Unknown to a monitor that joined after the device's greeting.
    cycles_per_second: Option<u32>,
}

impl<W: Write> Printer<W> {
    pub fn new(output: W, logs: Option<Table>, json: bool) -> Self {
        Self { output, logs, json, cycles_per_second: None }
    }

    pub fn message(&mut self, message: &Message) -> io::Result<()> {
        let text = match *message {
            Message::Log(record) => return self.log(record),
            Message::Hello(Hello { model, board, kernels, arena_bytes, cycles_per_second }) => {
                self.cycles_per_second = Some(cycles_per_second).filter(|&rate| rate > 0);
                format!("{model} on {board}: {kernels} kernels, {arena_bytes} bytes of arena")
            }
            Message::Inference(inference) => self.describe(inference),
            Message::Dropped { total } => {
                format!("the device has dropped {total} messages: the link is behind")
            }
            Message::Summary(Summary { inferences, labelled: 0, dropped, .. }) => {
                format!("{inferences} inferences, {dropped} messages dropped")
            }
            Message::Summary(Summary { inferences, labelled, correct, dropped }) => {
                format!(
                    "{inferences} inferences, {correct} of {labelled} correct, {dropped} messages dropped"
                )
            }
        };
        self.line(text, json!(message))
    }

    pub fn lost(&mut self, frames: u16) -> io::Result<()> {
        self.line(format!("the link lost {frames} frames"), json!({ "lost": { "frames": frames } }))
    }

    pub fn damaged(&mut self, cause: &dyn Display) -> io::Result<()> {
        self.line(format!("skipped: {cause}"), json!({ "damaged": { "cause": cause.to_string() } }))
    }

    fn describe(&self, Inference { index, class, score, label, cycles }: Inference) -> String {
        let time = match self.cycles_per_second {
            Some(rate) => format!("{:.3} ms", f64::from(cycles) * 1e3 / f64::from(rate)),
            None => format!("{cycles} cycles"),
        };
        let verdict = match label {
            None => String::new(),
            Some(label) if label == class => ", correct".to_owned(),
            Some(label) => format!(", but it is {label}"),
        };
        format!("input {index}: class {class} ({score:.3}) in {time}{verdict}")
    }

    fn log(&mut self, record: &[u8]) -> io::Result<()> {
        let Some(table) = &self.logs else {
            let text = "a log record; pass the firmware as --elf to read it".to_owned();
            return self.line(text, json!({ "log": { "undecoded": hex::encode(record) } }));
        };
        match table.decode(record) {
            Ok((frame, length)) if length == record.len() => {
                let object = json!({ "log": {
                    "time": frame.display_timestamp().map(|time| time.to_string()),
                    "level": frame.level().map(|level| level.as_str()),
                    "text": frame.display_message().to_string(),
                }});
                self.line(frame.display(false).to_string(), object)
            }
            _ => self.damaged(&"a log record does not match --elf; is that the firmware on the device?"),
        }
    }

    fn line(&mut self, text: String, object: Value) -> io::Result<()> {
        if self.json { writeln!(self.output, "{object}") } else { writeln!(self.output, "{text}") }
    }
}
