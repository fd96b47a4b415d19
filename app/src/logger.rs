//! Sends each `defmt` record down the link as one message.

#![allow(unsafe_code)]

use core::cell::RefCell;

use critical_section::{CriticalSection, Mutex, RestoreState};
use rushlight_zephyr::live::link::{self, Message};

type LogRecord = heapless::Vec<u8, 48>;

defmt::timestamp!("{=u64:ms}", zephyr::sys::uptime_get() as u64);

#[defmt::global_logger]
struct Logger;

/// A record that is being written, inside a critical section.
struct Open {
    restore: RestoreState,
    /// `None` once it has outgrown its buffer.
    record: Option<LogRecord>,
}

static OPEN: Mutex<RefCell<Option<Open>>> = Mutex::new(RefCell::new(None));

// SAFETY: a critical section lasts from `acquire` to `release`, and a nested `acquire` panics.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        // SAFETY: defmt pairs this with `release`, which ends the critical section.
        let (restore, section) = unsafe { (critical_section::acquire(), CriticalSection::new()) };
        let outer = OPEN.replace(section, Some(Open { restore, record: Some(LogRecord::new()) }));
        assert!(outer.is_none(), "a log record was started inside another");
    }

    unsafe fn write(bytes: &[u8]) {
        // SAFETY: defmt calls this between `acquire` and `release`.
        let section = unsafe { CriticalSection::new() };
        if let Some(Open { record, .. }) = OPEN.borrow_ref_mut(section).as_mut() {
            record.take_if(|record| record.extend_from_slice(bytes).is_err());
        }
    }

    unsafe fn release() {
        // SAFETY: defmt calls this after `acquire`.
        let Some(Open { restore, record }) = OPEN.take(unsafe { CriticalSection::new() }) else { return };
        // SAFETY: `restore` is from that `acquire`.
        unsafe { critical_section::release(restore) };
        match record {
            Some(record) => link::offer(&Message::Log(&record)),
            None => link::count_dropped(1),
        }
    }

    unsafe fn flush() {
        // Waiting for the link would let a reader stall the caller.
    }
}
