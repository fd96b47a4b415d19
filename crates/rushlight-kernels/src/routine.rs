//! A kernel's typed inner part. A plan names each one that it uses, so an image links only those.

use core::fmt;

/// A kernel's numbers, each the bits of a value of the type that its routine computes in.
pub type Parameters = [u64; 3];

#[derive(Clone, Copy)]
pub struct Routine<F> {
    pub(crate) call: F,
    /// The function's path, for baking to print.
    #[cfg(not(target_os = "none"))]
    name: &'static str,
}

impl<F> Routine<F> {
    pub const fn new(call: F) -> Self {
        Self {
            call,
            #[cfg(not(target_os = "none"))]
            name: "",
        }
    }

    #[cfg(not(target_os = "none"))]
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// See [`routine!`](crate::routine).
    #[inline(always)]
    pub fn named<Item>(call: F, _item: Item) -> Self {
        Self {
            call,
            #[cfg(not(target_os = "none"))]
            name: core::any::type_name::<Item>(),
        }
    }
}

/// The [`Routine`] of a public function.
#[macro_export]
macro_rules! routine {
    ($function:expr) => {
        $crate::Routine::named($function as _, $function)
    };
}

/// Prints as the Rust expression for it.
impl<F> fmt::Debug for Routine<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Routine::new(")?;
        #[cfg(not(target_os = "none"))]
        for (index, part) in self.name.split('<').enumerate() {
            write!(f, "{}{part}", if index > 0 { "::<" } else { "" })?;
        }
        f.write_str(")")
    }
}
