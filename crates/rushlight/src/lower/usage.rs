//! Which dtypes lowering has chosen code for. An operator can need one that none of its tensors has, as
//! `masked_select` does for its positions, so the host watches before it leaves any out of an image.

use crate::DType;
#[cfg(feature = "host")]
use crate::lower::DTypes;

#[cfg(feature = "host")]
extern crate std;

#[cfg(feature = "host")]
std::thread_local! {
    static USED: core::cell::Cell<DTypes> = const { core::cell::Cell::new(0) };
}

#[inline(always)]
pub(super) fn note(_dtype: DType) {
    #[cfg(feature = "host")]
    USED.set(USED.get() | _dtype.bit());
}

/// The result of `work`, and the dtypes that its lowering used.
#[cfg(feature = "host")]
pub fn dtypes_used<T>(work: impl FnOnce() -> T) -> (T, DTypes) {
    USED.set(0);
    (work(), USED.get())
}
