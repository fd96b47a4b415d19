//! Prints one line for each event, for a person or as JSON.

use std::fmt::Display;
use std::io::{self, Write};
use std::mem;

use defmt_decoder::Table;
use rushlight_wire::{Hello, Inference, Message, Summary};
use serde_json::{Value, json};

use crate::latency::{Latencies, duration};

/// A device's text, with nothing that a terminal would obey.
pub fn plain(text: &[u8]) -> String {
    let escaped =
        |each: char| if each.is_control() { each.escape_default().to_string() } else { each.into() };
    String::from_utf8_lossy(text).chars().map(escaped).collect()
}

/// Since they were last printed.
#[derive(Default)]
struct Totals {
    latencies: Latencies,
    lost: u64,
    damaged: u64,
}

pub struct Printer<W> {
    output: W,
    logs: Option<Table>,
    class_names: Vec<String>,
    json: bool,
    /// 0 until the device's greeting.
    cycles_per_second: u32,
    totals: Totals,
}

impl<W: Write> Printer<W> {
    pub fn new(output: W, logs: Option<Table>, class_names: Vec<String>, json: bool) -> Self {
        Self { output, logs, class_names, json, cycles_per_second: 0, totals: Totals::default() }
    }

    pub fn message(&mut self, message: &Message) -> io::Result<()> {
        let text = match *message {
            Message::Log(record) => return self.log(record),
            Message::Text { level, milliseconds, text } => return self.zephyr_log(level, milliseconds, text),
            Message::Inference(inference) => return self.inference(inference),
            Message::Reply { .. } => return Ok(()),
            Message::Hello(Hello { model, board, kernels, arena_bytes, cycles_per_second }) => {
                self.cycles_per_second = cycles_per_second;
                format!("{model} on {board}: {kernels} kernels, {arena_bytes} bytes of arena")
            }
            Message::Dropped { total } => {
                format!("the device has dropped {total} messages: the link is behind")
            }
            Message::Summary(Summary { inferences, labelled, correct, dropped }) => {
                self.totals()?;
                let score =
                    if labelled > 0 { format!("{correct} of {labelled} correct, ") } else { String::new() };
                format!("{inferences} inferences, {score}{dropped} messages dropped")
            }
        };
        self.line(text, json!(message))
    }

    pub fn lost(&mut self, frames: u16) -> io::Result<()> {
        self.totals.lost += u64::from(frames);
        self.line(format!("the link lost {frames} frames"), json!({ "lost": { "frames": frames } }))
    }

    pub fn damaged(&mut self, cause: &dyn Display) -> io::Result<()> {
        self.totals.damaged += 1;
        self.line(format!("skipped: {cause}"), json!({ "damaged": { "cause": cause.to_string() } }))
    }

    pub fn reset(&mut self) -> io::Result<()> {
        self.line("the device was reset".into(), json!({ "reset": {} }))
    }

    /// Prints whichever there are, and starts them again.
    pub fn totals(&mut self) -> io::Result<()> {
        let Totals { latencies, lost, damaged } = mem::take(&mut self.totals);
        if let Some(cycles) = latencies.percentiles() {
            self.line(cycles.describe(self.cycles_per_second), json!({ "latency": cycles }))?;
        }
        if lost + damaged > 0 {
            let text = format!("in all, the link lost {lost} frames, and {damaged} pieces were skipped");
            self.line(text, json!({ "link": { "lost": lost, "damaged": damaged } }))?;
        }
        Ok(())
    }

    fn inference(&mut self, inference: Inference) -> io::Result<()> {
        let Inference { index, class, score, label, cycles } = inference;
        self.totals.latencies.add(cycles);
        let name = |class: u32| self.class_names.get(class as usize).filter(|name| !name.is_empty());
        let verdict = match label {
            None => String::new(),
            Some(label) if label == class => ", correct".to_owned(),
            Some(label) => format!(", but it is {}", name(label).cloned().unwrap_or(label.to_string())),
        };
        let mut object = json!(inference);
        if let Some(name) = name(class) {
            object["name"] = name.as_str().into();
        }
        let (class, time) = (
            name(class).cloned().unwrap_or(format!("class {class}")),
            duration(cycles, self.cycles_per_second),
        );
        self.line(
            format!("input {index}: {class} ({score:.3}) in {time}{verdict}"),
            json!({ "inference": object }),
        )
    }

    fn zephyr_log(&mut self, level: u8, milliseconds: u32, text: &[u8]) -> io::Result<()> {
        let level = ["error", "warn", "info", "debug"][usize::from(level.clamp(1, 4) - 1)];
        let (time, text) = (format!("{:.3}", f64::from(milliseconds) / 1e3), String::from_utf8_lossy(text));
        let object = json!({ "log": { "time": time, "level": level, "text": text } });
        self.line(format!("{time} {} {text}", level.to_uppercase()), object)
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
        writeln!(self.output, "{}", if self.json { object.to_string() } else { plain(text.as_bytes()) })
    }
}
