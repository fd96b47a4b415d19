use core::fmt;
use core::ops::RangeInclusive;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    U55 = 55,
    U65 = 65,
    U85 = 85,
}

impl Product {
    /// It is made in the powers of two between these.
    const fn sizes(self) -> RangeInclusive<u16> {
        match self {
            Self::U55 => 32..=256,
            Self::U65 => 256..=512,
            Self::U85 => 128..=2048,
        }
    }
}

/// An Ethos-U in a size that Vela compiles for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Npu {
    product: Product,
    macs: u16,
}

impl Npu {
    pub const fn new(product: Product, macs: u16) -> Option<Self> {
        let exists =
            macs.is_power_of_two() && *product.sizes().start() <= macs && macs <= *product.sizes().end();
        if exists { Some(Self { product, macs }) } else { None }
    }

    pub fn product(self) -> Product {
        self.product
    }

    /// Multiply-accumulates in a cycle.
    pub fn macs(self) -> u16 {
        self.macs
    }
}

impl<'a> TryFrom<&'a str> for Npu {
    type Error = Error<'a>;

    fn try_from(name: &'a str) -> Result<Self, Error<'a>> {
        let parse = || {
            let (number, macs) = name.strip_prefix("ethos-u")?.split_once('-')?;
            let mut products = [Product::U55, Product::U65, Product::U85].into_iter();
            Self::new(products.find(|&product| number.parse() == Ok(product as u8))?, macs.parse().ok()?)
        };
        parse().ok_or(Error::Npu(name))
    }
}

impl fmt::Display for Npu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ethos-u{}-{}", self.product as u8, self.macs)
    }
}
