//! Runs a live board's model, over a link that may lose anything.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rushlight_wire::{
    Answer, Decoder, Description, Encoder, Frame, MAX_CHUNK_BYTES, Message, NpuCounts, Request, Tensor,
};

use crate::link::{Link, LinkArgs, Received};
use crate::printer::plain;

const FIRST_PATIENCE: Duration = Duration::from_millis(300);
const LONGEST_PATIENCE: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REOPENINGS: usize = 3;

#[derive(Debug, thiserror::Error)]
#[error("the board was reset, or its shell ran the model")]
pub(crate) struct Closed;

/// What the board's greeting says.
#[derive(Clone)]
pub struct Greeting {
    pub board: String,
    pub kernels: String,
    pub cycles_per_second: u32,
}

/// What one call cost.
pub struct Ran {
    pub cycles: u32,
    pub npu: Option<NpuCounts>,
}

/// The exchange of a request for its answer.
pub struct Channel {
    link: Link,
    encoder: Encoder,
    decoder: Decoder,
    unread: VecDeque<u8>,
    timeout: Duration,
}

pub struct Board {
    channel: Channel,
    pub greeting: Greeting,
    pub description: Description,
    /// The inputs and then the outputs, at their largest.
    pub tensors: Vec<Tensor>,
    calls: usize,
}

impl Channel {
    /// Repeats the request until `pick` takes a message, which it is given with the request's number.
    fn exchange<T>(
        &mut self,
        request: Request,
        mut pick: impl FnMut(u16, Message) -> Option<Result<T>>,
    ) -> Result<T> {
        let (number, begun) = (self.encoder.sequence(), Instant::now());
        let frame = self.encoder.encode(&request)?.to_vec();
        let (mut patience, mut due, mut has_heard) = (FIRST_PATIENCE, begun, false);
        loop {
            while let Some(byte) = self.unread.pop_front() {
                match self.decoder.push(byte) {
                    Some(Ok(Frame { message, .. })) => match pick(number, message) {
                        Some(picked) => return picked,
                        None => has_heard = true,
                    },
                    Some(Err(fault)) => crate::refuse_other_versions(fault)?,
                    None => {}
                }
            }
            let advice = match has_heard {
                true if request.is_for_updates() => "CONFIG_EXECUTORCH_UPDATE",
                true => "CONFIG_EXECUTORCH_LINK_INPUTS",
                false => "CONFIG_EXECUTORCH_LINK on this port",
            };
            ensure!(
                begun.elapsed() < self.timeout,
                "the board has not answered for {} s; check that its firmware has {advice}, or give a longer --timeout",
                self.timeout.as_secs()
            );
            if Instant::now() >= due {
                self.link.send(&frame);
                (due, patience) = (Instant::now() + patience, LONGEST_PATIENCE.min(2 * patience));
            }
            match self.link.receive(due.saturating_duration_since(Instant::now()))? {
                Received::Bytes(bytes) => self.unread.extend(bytes),
                Received::Silence => {}
                Received::End => bail!("the link has closed"),
            }
        }
    }

    pub(crate) fn ask<T>(
        &mut self,
        request: Request,
        mut take: impl FnMut(Answer) -> Option<T>,
    ) -> Result<T> {
        self.exchange(request, |number, message| match message {
            Message::Reply { to, answer } if to == number => Some(match answer {
                Answer::Closed => Err(Closed.into()),
                Answer::Refused(reason) => Err(anyhow!("the board refused: {}", plain(reason.as_bytes()))),
                _ => take(answer).context("the board's answer does not suit the request"),
            }),
            _ => None,
        })
    }

    pub(crate) fn order(&mut self, request: Request) -> Result<()> {
        self.ask(request, |answer| (answer == Answer::Done).then_some(()))
    }

    fn open(&mut self) -> Result<Description> {
        self.ask(Request::Open, |answer| if let Answer::Opened(model) = answer { Some(model) } else { None })
    }

    pub fn describe(&mut self, buffer: u8) -> Result<Tensor> {
        self.ask(Request::Describe { buffer }, |answer| {
            if let Answer::Tensor(tensor) = answer { Some(tensor) } else { None }
        })
    }

    pub fn resize(&mut self, buffer: u8, sizes: [u32; 8]) -> Result<()> {
        self.order(Request::Resize { buffer, sizes })
    }

    pub fn write(&mut self, buffer: u8, bytes: &[u8]) -> Result<()> {
        let mut chunks = (0..).step_by(MAX_CHUNK_BYTES).zip(bytes.chunks(MAX_CHUNK_BYTES));
        chunks.try_for_each(|(offset, bytes)| self.order(Request::Write { buffer, offset, bytes }))
    }

    pub fn run(&mut self, label: Option<u32>, profile: bool) -> Result<Ran> {
        self.ask(Request::Run { label, profile }, |answer| {
            if let Answer::Ran { cycles, npu } = answer { Some(Ran { cycles, npu }) } else { None }
        })
    }

    pub fn read(&mut self, buffer: u8, total: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < total {
            let (offset, length) = (bytes.len() as u32, MAX_CHUNK_BYTES.min(total - bytes.len()));
            self.ask(Request::Read { buffer, offset, length: length as u8 }, |answer| match answer {
                Answer::Bytes(chunk) if chunk.len() == length => {
                    bytes.extend(chunk);
                    Some(())
                }
                _ => None,
            })?;
        }
        Ok(bytes)
    }
}

impl Channel {
    pub(crate) fn connect(args: &LinkArgs) -> Result<(Self, Greeting)> {
        let mut channel = Self {
            link: args.open(args.firmware()?.as_ref())?,
            // Replies to an earlier host may still be on their way.
            encoder: Encoder::starting_at(fastrand::u16(..)),
            decoder: Decoder::new(),
            unread: VecDeque::new(),
            timeout: args.timeout().unwrap_or(TIMEOUT),
        };
        let greeting = channel.exchange(Request::Greet, |_, message| {
            let Message::Hello(hello) = message else { return None };
            let [board, kernels] = [hello.board, hello.kernels].map(|text| plain(text.as_bytes()));
            Some(Ok(Greeting { board, kernels, cycles_per_second: hello.cycles_per_second }))
        })?;
        Ok((channel, greeting))
    }
}

impl Board {
    pub fn connect(args: &LinkArgs) -> Result<Self> {
        let (mut channel, greeting) = Channel::connect(args)?;
        let description = channel.open()?;
        let mut board = Self { channel, greeting, description, tensors: Vec::new(), calls: 0 };
        let buffers = 0..description.inputs.saturating_add(description.outputs);
        board.tensors =
            board.call(|channel| buffers.clone().map(|buffer| channel.describe(buffer)).collect())?;
        board.calls = 0;
        Ok(board)
    }

    /// Does `work`, from its start again if the board is reset, unless that has lost the state of earlier calls.
    pub fn call<T>(&mut self, mut work: impl FnMut(&mut Channel) -> Result<T>) -> Result<T> {
        for _ in 0..MAX_REOPENINGS {
            match work(&mut self.channel) {
                Err(error) if error.is::<Closed>() => {
                    ensure!(
                        self.calls == 0 || !self.description.has_state,
                        "{error}, so the model's state is lost"
                    );
                    ensure!(self.channel.open()? == self.description, "the board has another model now");
                    eprintln!("{error}; making call {} again", self.calls);
                }
                result => {
                    self.calls += 1;
                    return result;
                }
            }
        }
        bail!("{Closed}, {MAX_REOPENINGS} times in one call")
    }
}
