//! The streaming thread. It alone waits for the link; other threads drop what it has no room for.

use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use rushlight_wire::{Encoder, Message, Summary};
use zephyr::sync::atomic::{AtomicU32, Ordering};

use crate::kernel::Parker;
use crate::link::Link;

pub type LogRecord = heapless::Vec<u8, 48>;

enum Outgoing {
    Message(Message<'static>),
    Log(LogRecord),
}

static QUEUE: Channel<CriticalSectionRawMutex, Outgoing, 16> = Channel::new();
static DROPPED: AtomicU32 = AtomicU32::new(0);

/// Queues a message, or counts it as dropped. Never waits.
pub fn offer(message: Message<'static>) {
    enqueue(Outgoing::Message(message));
}

/// As [`offer`], for a log record.
pub fn offer_log(record: LogRecord) {
    enqueue(Outgoing::Log(record));
}

/// Waits for room, for the one message that is sent when there is no more inference to stall.
pub async fn finish(summary: Summary) {
    QUEUE.send(Outgoing::Message(Message::Summary(summary))).await;
}

pub fn count_drop() {
    DROPPED.fetch_add(1, Ordering::Relaxed);
}

pub fn dropped() -> u32 {
    DROPPED.load(Ordering::Relaxed)
}

fn enqueue(outgoing: Outgoing) {
    if QUEUE.try_send(outgoing).is_err() {
        count_drop();
    }
}

#[zephyr::thread(stack_size = 2048)]
pub fn thread(link: &'static mut Link) {
    static PARKER: Parker = Parker::new();
    let mut encoder = Encoder::new();
    let mut send = |message: Message| match encoder.encode(&message) {
        Ok(frame) => link.write(frame),
        Err(_) => count_drop(),
    };
    let mut reported_drops = 0;
    loop {
        let outgoing = PARKER.block_on(QUEUE.receive());
        let total = dropped();
        if total != reported_drops {
            reported_drops = total;
            send(Message::Dropped { total });
        }
        match outgoing {
            Outgoing::Message(message) => send(message),
            Outgoing::Log(record) => send(Message::Log(&record)),
        }
    }
}
