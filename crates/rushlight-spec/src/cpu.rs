use core::fmt;

use crate::Error;

const CORES: [&str; 10] = ["m0", "m0plus", "m3", "m4", "m7", "m23", "m33", "m35p", "m55", "m85"];

/// A core that the Cortex-M backend knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu(&'static str);

impl<'a> TryFrom<&'a str> for Cpu {
    type Error = Error<'a>;

    fn try_from(name: &'a str) -> Result<Self, Error<'a>> {
        CORES
            .into_iter()
            .find(|core| name.strip_prefix("cortex-") == Some(core))
            .map(Self)
            .ok_or(Error::Cpu(name))
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cortex-{}", self.0)
    }
}
