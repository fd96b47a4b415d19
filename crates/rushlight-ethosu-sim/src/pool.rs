//! Pooling and reductions.

use rushlight_ethosu::stream::operation::{Pooling, Window};

use crate::Ran;
use crate::memory::{Run, Tensor, runs};
use crate::output::Sink;
use crate::window::each_tap;

pub fn run(input: Tensor, window: &Window, pooling: Pooling, sink: &mut Sink) -> Ran {
    let neutral = match pooling {
        Pooling::Max | Pooling::ArgMax(_) => i32::MIN.into(),
        Pooling::Min => i32::MAX.into(),
        Pooling::Sum | Pooling::Average | Pooling::ReduceSum => 0,
    };
    sink.fill(neutral, |[y, x, first], sums| {
        let (mut values, mut winners, mut count): (Run, Run, i64) = ([0; _], [0; _], 0);
        each_tap(window, [y, x], |tap, pixel| {
            let Some([y, x]) = pixel else { return Ok(()) };
            count += 1;
            if pooling == Pooling::ReduceSum {
                return runs(0..input.map.shape[2]).try_for_each(|(channel, len)| {
                    input.load([y, x, channel], &mut values[..len])?;
                    sums[0] = values[..len].iter().fold(sums[0], |sum, &value| sum.wrapping_add(value));
                    Ok(())
                });
            }
            input.load([y, x, first], &mut values[..sums.len()])?;
            for ((sum, &value), winner) in sums.iter_mut().zip(&values).zip(&mut winners) {
                *sum = match pooling {
                    Pooling::ArgMax(axis) if value > *sum => {
                        *winner = tap[axis].into();
                        value
                    }
                    Pooling::Max | Pooling::ArgMax(_) => value.max(*sum),
                    Pooling::Min => value.min(*sum),
                    _ => sum.wrapping_add(value),
                };
            }
            Ok(())
        })?;
        for (sum, winner) in sums.iter_mut().zip(winners) {
            match pooling {
                // Halves go away from zero, as with TOSA's reciprocal.
                Pooling::Average => *sum = sum.saturating_add(sum.signum() * (count / 2)) / count.max(1),
                // The scale then shifts the value out.
                Pooling::ArgMax(_) => *sum = winner << 16 | *sum & 0xffff,
                _ => {}
            }
        }
        Ok(())
    })
}
