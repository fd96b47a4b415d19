use core::fmt;

use crate::Error;

/// The profiles, extensions and levels that the exporter can name, in the order that it prints them.
const FEATURES: [&str; 17] = [
    "INT",
    "FP",
    "shape",
    "int64",
    "int16",
    "int4",
    "bf16",
    "fp8e4m3",
    "fp8e5m2",
    "fft",
    "var",
    "cf",
    "random",
    "mxfp",
    "blockscale_ue5m3",
    "8k",
    "u55",
];

/// A version of TOSA 1 with at least one profile, such as `TOSA-1.0+INT+int16`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TosaSpec {
    minor: u8,
    /// A bit for each of `FEATURES`.
    features: u32,
}

fn bit(feature: &str) -> Option<u32> {
    FEATURES.iter().position(|known| *known == feature).map(|index| 1 << index)
}

impl TosaSpec {
    pub fn version(self) -> (u8, u8) {
        (1, self.minor)
    }

    /// Whether it includes a profile, such as `INT`, or an extension, such as `int16`.
    pub fn has(self, feature: &str) -> bool {
        bit(feature).is_some_and(|bit| self.features & bit != 0)
    }
}

impl<'a> TryFrom<&'a str> for TosaSpec {
    type Error = Error<'a>;

    fn try_from(name: &'a str) -> Result<Self, Error<'a>> {
        let parse = || {
            let (version, features) = name.strip_prefix("TOSA-1.")?.split_once('+')?;
            let minor = version.split_once('.').map_or(version, |(minor, _patch)| minor).parse().ok()?;
            let features = features.split('+').try_fold(0, |bits, feature| Some(bits | bit(feature)?))?;
            Some(Self { minor, features }).filter(|spec| spec.has("INT") || spec.has("FP"))
        };
        parse().ok_or(Error::Tosa(name))
    }
}

impl fmt::Display for TosaSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "TOSA-1.{}", self.minor)?;
        FEATURES.iter().filter(|feature| self.has(feature)).try_for_each(|feature| write!(f, "+{feature}"))
    }
}

impl fmt::Debug for TosaSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
