//! Which inputs a kernel covers.

use rushlight_ethosu::stream::operation::{Axis, Upscale, Window};

use crate::Ran;

/// Calls `visit` with each tap's row and column, and with the pixel that it reads unless that is padding.
#[inline]
pub fn each_tap(
    Window { axes: [rows, columns], upscale }: &Window,
    [y, x]: [u32; 2],
    mut visit: impl FnMut([u32; 2], Option<[u32; 2]>) -> Ran,
) -> Ran {
    let source = |axis: &Axis, output: u32, tap: u32| {
        let at = (output * axis.stride + tap * axis.dilation)
            .checked_sub(axis.padding)
            .filter(|&at| at < axis.size)?;
        match upscale {
            Upscale::None => Some(at),
            Upscale::Nearest => Some(at / 2),
            Upscale::Zeros => (at % 2 == 0).then_some(at / 2),
        }
    };
    for row in 0..rows.taps {
        let from = source(rows, y, row);
        for column in 0..columns.taps {
            visit([row, column], from.zip(source(columns, x, column)).map(Into::into))?;
        }
    }
    Ok(())
}
