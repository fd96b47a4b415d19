use serde::{Deserialize, Serialize};

use crate::Answer;

/// What a device can say.
///
/// postcard encodes variants and fields by position, so any change but a new last variant needs a new
/// [`VERSION`](crate::VERSION).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message<'a> {
    /// The first message after a reset, and the response to [`Request::Greet`](crate::Request::Greet).
    #[serde(borrow)]
    Hello(Hello<'a>),
    Inference(Inference),
    /// One `defmt` record, in its raw encoding.
    Log(&'a [u8]),
    /// The device has discarded `total` messages since its reset, because the link was behind.
    Dropped {
        total: u32,
    },
    /// The last message of a run.
    Summary(Summary),
    /// One message of Zephyr's log, at a level from 1 for an error to 4 for debugging.
    Text {
        level: u8,
        milliseconds: u32,
        text: &'a [u8],
    },
    /// To the request whose frame had this sequence number.
    Reply {
        to: u16,
        answer: Answer<'a>,
    },
}

/// What is running, and on what.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello<'a> {
    pub model: &'a str,
    pub board: &'a str,
    pub kernels: &'a str,
    pub arena_bytes: u32,
    /// The rate of the clock that [`Inference::cycles`] counts.
    pub cycles_per_second: u32,
}

/// The result of one inference.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inference {
    /// Which input this was, from 0.
    pub index: u32,
    /// The position of the largest element of the first output.
    pub class: u32,
    /// That element.
    pub score: f32,
    /// The true class, where the input has one.
    pub label: Option<u32>,
    pub cycles: u32,
}

/// The device's own totals, which include results that never reached the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub inferences: u32,
    /// How many inputs had a label.
    pub labelled: u32,
    /// How many of those were classified as their label.
    pub correct: u32,
    /// How many messages were discarded.
    pub dropped: u32,
}
