//! The second instance of the model, which the host and the shell call.

#![allow(unsafe_code)]

use rushlight::{DType, Error, Model, TensorInfo};
use rushlight_link::{Device, Server};
use rushlight_wire::Inference;

use super::glue::{Lock, Locked, rushlight_glue_cycles};
#[cfg(not(feature = "update"))]
use crate::model::STATE_BYTES;
use crate::model::{ORIGIN, PLAN};
#[cfg(feature = "update")]
use crate::update::provided::STATE_BYTES;

pub struct Board;

impl Device for Board {
    const PROFILES: bool = cfg!(feature = "link-profile");
    const UPDATES: bool = cfg!(feature = "update");

    fn with_model<T>(&self, work: impl FnOnce(&mut Model) -> T) -> T {
        super::with_model(|model| work(model))
    }

    fn cycles(&self) -> u32 {
        rushlight_glue_cycles()
    }

    fn record(
        &self,
        result: Result<(u32, f32), Error>,
        label: Option<u32>,
        cycles: u32,
    ) -> Result<Inference, Error> {
        super::record(result, label, cycles)
    }

    #[cfg(feature = "ethos-u")]
    fn count_npu(&self, work: impl FnOnce()) -> Option<rushlight_wire::NpuCounts> {
        use rushlight::ethosu::pmu::{Counters, Event};
        let events = [
            Event::MAC_ACTIVE,
            Event::SRAM_BEATS_READ,
            Event::SRAM_BEATS_WRITTEN,
            Event::EXTERNAL_BEATS_READ,
        ];
        let Counters { jobs, cycles, counts, .. } = crate::npu::count_apart(&events, work).ok()?;
        let [mac_active_cycles, sram_beats_read, sram_beats_written, external_beats_read, ..] = counts;
        let is_simulated = cfg!(feature = "simulated-npu");
        Some(rushlight_wire::NpuCounts {
            jobs,
            cycles,
            mac_active_cycles,
            sram_beats_read,
            sram_beats_written,
            external_beats_read,
            is_simulated,
        })
    }
}

const ROOM_BYTES: usize = Server::<Board>::room_bytes(&PLAN, STATE_BYTES);
const TENSORS: usize = PLAN.inputs.len() + PLAN.outputs.len();

pub fn with<T>(work: impl FnOnce(&mut Server<Board>) -> T) -> T {
    static SERVER: Locked<Option<Server<Board>>> = Locked::new(Lock::Server, None);
    static mut ROOM: rushlight::Arena<ROOM_BYTES> = rushlight::Arena::new();
    static mut INFOS: [TensorInfo; TENSORS] = [TensorInfo::new(DType::U8, &[], &[], None); TENSORS];
    SERVER.with(|server| {
        work(server.get_or_insert_with(|| {
            let (room, infos) = (&raw mut ROOM, &raw mut INFOS);
            // SAFETY: this runs once, under the lock.
            let (room, infos) = unsafe { (&mut *room, &mut *infos) };
            Server::new(Board, &PLAN, ORIGIN, room, infos).expect("the room is sized for the plan")
        }))
    })
}
