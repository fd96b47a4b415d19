//! What the exporter stores for an `EthosUBackend` delegate: a series of named blocks.

use crate::stream::{self, Stream};

pub const BACKEND: &str = "EthosUBackend";

/// What Vela keeps in each region.
pub const WEIGHTS: usize = 0;
pub const SCRATCH: usize = 1;
pub const FAST_SCRATCH: usize = 2;
pub const STATE: usize = 5;

/// Of a command stream, and of each region.
pub const ALIGNMENT: usize = 16;

const HEADER_BYTES: usize = 32;
const PORT_BYTES: usize = 36;
const MOST_FAST_SCRATCH: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error<'a> {
    #[error("{0}")]
    Malformed(&'static str),
    #[error("its payload has a block \"{}\" that is unknown, repeated or out of place", .0.escape_ascii())]
    Block(&'a [u8]),
    #[error("its payload has no block \"{0}\"")]
    Lacks(&'static str),
    #[error("its block \"{0}\" is in a .ptd file, and none that was given has it")]
    External(&'static str),
    #[error(transparent)]
    Stream(#[from] stream::Error),
    #[error("its command stream reaches byte {end} of region {region}, which has {size}")]
    Leaves { region: u8, end: u64, size: u32 },
    #[error("its command stream writes to its weights")]
    WritesWeights,
}

impl From<&'static str> for Error<'_> {
    fn from(reason: &'static str) -> Self {
        Self::Malformed(reason)
    }
}

/// Where the NPU expects one input, or leaves one output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    pub shape: [u32; 6],
    pub element_bytes: u32,
    /// `None` for an input that the stream never reads.
    pub offset: Option<u32>,
    pub region: u32,
}

impl Port {
    pub fn bytes(&self) -> u32 {
        self.shape.iter().fold(self.element_bytes, |bytes, &size| bytes.saturating_mul(size))
    }
}

/// A table of inputs or of outputs, without its count.
#[derive(Clone, Copy)]
pub struct Ports<'a>(pub &'a [u8]);

impl<'a> Ports<'a> {
    fn counted(block: &'a [u8]) -> Result<Self, &'static str> {
        match block.split_first_chunk() {
            Some((&count, rest))
                if u64::from(u32::from_le_bytes(count)) * PORT_BYTES as u64 == rest.len() as u64 =>
            {
                Ok(Self(rest))
            }
            _ => Err("a table of its tensors has the wrong length"),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Port> + Clone + use<'a> {
        self.0.as_chunks::<PORT_BYTES>().0.iter().map(|entry| {
            let words = entry.as_chunks().0;
            let [shape @ .., element_bytes, offset, region]: [u32; 9] =
                core::array::from_fn(|index| u32::from_le_bytes(words[index]));
            Port { shape, element_bytes, offset: Some(offset).filter(|&offset| offset != u32::MAX), region }
        })
    }
}

/// Holding one proves that its inputs and outputs lie in its scratch. [`Self::check`] does the same for
/// its command stream.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    /// Vela's instructions to the driver, which hold the stream.
    pub actions: &'a [u8],
    pub weights: &'a [u8],
    pub scratch_bytes: u32,
    pub inputs: Ports<'a>,
    pub outputs: Ports<'a>,
    /// What the NPU keeps from one job to the next.
    pub state_bytes: u32,
    /// Empty if that starts as zeros.
    pub initial_state: &'a [u8],
}

struct Block<'a> {
    name: &'a [u8],
    /// The data is then its key in a `.ptd` file.
    is_external: bool,
    data: &'a [u8],
}

impl<'a> Block<'a> {
    fn split_off(rest: &mut &'a [u8]) -> Option<Self> {
        let (name, fields) = rest.split_off(..HEADER_BYTES)?.split_at(16);
        let len = u32::from_le_bytes(*fields.first_chunk()?) as usize;
        let data = rest.split_off(..len.checked_next_multiple_of(ALIGNMENT)?)?.get(..len)?;
        Some(Self { name: name.split(|&letter| letter == 0).next()?, is_external: fields[4] != 0, data })
    }
}

impl<'a> Payload<'a> {
    /// `external` finds a key's bytes among the `.ptd` files.
    pub fn parse(
        mut bytes: &'a [u8],
        external: &dyn Fn(&str) -> Option<&'a [u8]>,
    ) -> Result<Self, Error<'a>> {
        const NAMES: [&str; 7] = [
            "cmd_data",
            "weight_data",
            "scratch_size",
            "inputs",
            "outputs",
            "persistent_size",
            "persistent_init",
        ];
        if Block::split_off(&mut bytes).is_none_or(|first| first.name != b"vela_bin_stream") {
            return Err("its payload is not Vela's".into());
        }
        let mut found = NAMES.map(|name| Err(Error::Lacks(name)));
        loop {
            let Block { name, is_external, data } =
                Block::split_off(&mut bytes).ok_or("its payload is cut short")?;
            if name == b"vela_end_stream" && bytes.is_empty() {
                break;
            }
            let mut slots = NAMES.into_iter().zip(&mut found);
            let (name, slot) = slots
                .find(|(known, slot)| known.as_bytes() == name && slot.is_err())
                .ok_or(Error::Block(name))?;
            let stored = || str::from_utf8(data).ok().and_then(external).ok_or(Error::External(name));
            *slot = Ok(if is_external { stored()? } else { data });
        }

        let size = |block: &[u8]| {
            block.try_into().map(u32::from_le_bytes).or(Err("a size in its payload is not a word"))
        };
        let [actions, weights, scratch, inputs, outputs, state, initial_state] = found;
        let payload = Self {
            actions: actions?,
            weights: weights?,
            scratch_bytes: size(scratch?)?,
            inputs: Ports::counted(inputs?)?,
            outputs: Ports::counted(outputs?)?,
            state_bytes: state.map_or(Ok(0), size)?,
            initial_state: initial_state.unwrap_or_default(),
        };
        if ![0, payload.state_bytes as usize].contains(&payload.initial_state.len()) {
            return Err("the initial value of its state has the wrong size".into());
        }
        let read = payload.inputs.iter().filter(|port| port.offset.is_some());
        read.chain(payload.outputs.iter()).try_for_each(|port| payload.holds(port))?;
        Ok(payload)
    }

    fn holds(&self, port: Port) -> Result<(), &'static str> {
        let end = port.offset.and_then(|offset| offset.checked_add(port.bytes()));
        if port.region as usize != SCRATCH {
            Err("one of its tensors is in a region of its own; export without --separate-io-regions")
        } else if end.is_none_or(|end| end > self.scratch_bytes) {
            Err("one of its tensors lies outside its scratch")
        } else if port.offset.and_then(|offset| offset.checked_rem(port.element_bytes)) != Some(0) {
            Err("one of its tensors is misaligned in its scratch")
        } else {
            Ok(())
        }
    }

    pub fn stream(&self) -> Result<Stream<'a>, Error<'a>> {
        Ok(Stream::from_actions(self.actions)?)
    }

    /// Walks the stream, and refuses one that would leave its buffers. Gives the bytes of fast scratch that
    /// it needs, which the payload does not say.
    pub fn check(&self) -> Result<usize, Error<'a>> {
        let extents = self.stream()?.extents()?;
        if extents[WEIGHTS].is_written {
            return Err(Error::WritesWeights);
        }
        for (region, extent) in extents.iter().enumerate() {
            let size = match region {
                WEIGHTS => self.weights.len() as u64,
                SCRATCH => self.scratch_bytes.into(),
                FAST_SCRATCH => MOST_FAST_SCRATCH,
                STATE => self.state_bytes.into(),
                _ => 0,
            };
            if extent.end > size {
                return Err(Error::Leaves { region: region as u8, end: extent.end, size: size as u32 });
            }
        }
        Ok((extents[FAST_SCRATCH].end as usize).next_multiple_of(ALIGNMENT))
    }
}
