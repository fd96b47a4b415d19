//! The link to the host. Only its own threads wait for it; others drop what it has no room for.

#![allow(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering};

use rushlight_wire::{Answer, Decoder, Encoder, Frame, Hello, Request, serialize};
pub use rushlight_wire::{Message, Summary};

use super::glue::{self, Identity, Lock, Locked};

const MAX_QUEUED_BYTES: usize = 192;

unsafe extern "C" {
    fn rushlight_glue_enqueue(message: *const u8, length: u8) -> bool;
    safe fn rushlight_glue_dequeue(message: &mut [u8; 255]) -> u8;
    fn rushlight_glue_link_write(bytes: *const u8, length: usize);
    fn rushlight_glue_link_read(bytes: *mut u8, room: usize) -> usize;
    /// Armv6-M has no atomic addition, and Zephyr does.
    safe fn rushlight_glue_add(total: &AtomicU32, amount: u32);
}

struct Sender {
    encoder: Encoder,
    has_greeted: bool,
    reported_drops: u32,
}

static SENDER: Locked<Sender> =
    Locked::new(Lock::Sender, Sender { encoder: Encoder::new(), has_greeted: false, reported_drops: 0 });
static DROPPED: AtomicU32 = AtomicU32::new(0);

fn hello() -> Message<'static> {
    let Identity { model, board, cycles_per_second } = glue::identity();
    let (kernels, arena_bytes) = (rushlight::ISA.name(), crate::model::ARENA_BYTES as u32);
    Message::Hello(Hello { model, board, kernels, arena_bytes, cycles_per_second })
}

impl Sender {
    fn write(frame: Result<&[u8], rushlight_wire::Error>) {
        match frame {
            // SAFETY: the call is done with the slice when it returns, and the sender's lock keeps other threads out.
            Ok(frame) => unsafe { rushlight_glue_link_write(frame.as_ptr(), frame.len()) },
            Err(_) => count_dropped(1),
        }
    }

    fn send(&mut self, message: &Message) {
        Self::write(self.encoder.encode(message));
    }

    fn flush(&mut self) {
        if !core::mem::replace(&mut self.has_greeted, true) {
            self.send(&hello());
        }
        let mut message = [0; 255];
        loop {
            let total = dropped();
            if core::mem::replace(&mut self.reported_drops, total) != total {
                self.send(&Message::Dropped { total });
            }
            match rushlight_glue_dequeue(&mut message) {
                0 => return,
                length => Self::write(self.encoder.encode_serialized(&message[..length.into()])),
            }
        }
    }
}

/// Queues a message, or counts it as dropped. It never waits, and an interrupt may call it.
pub fn offer(message: &Message) {
    // SAFETY: the pointer and the length are those of one slice, which is copied.
    let enqueue = |bytes: &[u8]| unsafe { rushlight_glue_enqueue(bytes.as_ptr(), bytes.len() as u8) };
    if !serialize(message, &mut [0; MAX_QUEUED_BYTES]).is_ok_and(enqueue) {
        count_dropped(1);
    }
}

/// Waits until the link has taken all that is queued, and then this.
pub fn send(message: &Message) {
    SENDER.with(|sender| {
        sender.flush();
        sender.send(message);
    });
}

/// The messages that never reached the link, since boot.
pub fn dropped() -> u32 {
    DROPPED.load(Ordering::Relaxed)
}

#[unsafe(export_name = "rushlight_link_count_dropped")]
pub extern "C" fn count_dropped(messages: u32) {
    rushlight_glue_add(&DROPPED, messages);
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_link_flush() {
    SENDER.with(Sender::flush);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rushlight_link_log(level: u8, milliseconds: u32, text: *const u8, length: usize) {
    // SAFETY: C passes a buffer and the length of what it holds.
    offer(&Message::Text { level, milliseconds, text: unsafe { core::slice::from_raw_parts(text, length) } });
}

fn answer(request: Frame<Request>) {
    let reply = |answer: Answer| send(&Message::Reply { to: request.sequence, answer });
    match request.message {
        Request::Greet => send(&hello()),
        #[cfg(feature = "update")]
        asked if asked.is_for_updates() => {
            rushlight_link::update::answer(&crate::update::OverTheLink, asked, reply)
        }
        #[cfg(not(feature = "update"))]
        asked if asked.is_for_updates() => {
            reply(Answer::Refused("the firmware was built without CONFIG_EXECUTORCH_UPDATE"))
        }
        #[cfg(feature = "link-inputs")]
        _ => super::server::with(|server| server.answer(request).into_iter().for_each(reply)),
        #[cfg(not(feature = "link-inputs"))]
        _ => reply(Answer::Refused("the firmware was built without CONFIG_EXECUTORCH_LINK_INPUTS")),
    }
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_link_serve() -> ! {
    let (mut decoder, mut bytes) = (Decoder::new(), [0; 64]);
    loop {
        // SAFETY: the pointer and the length are those of one array, and only this thread reads the link.
        let length = unsafe { rushlight_glue_link_read(bytes.as_mut_ptr(), bytes.len()) };
        for &byte in bytes.iter().take(length) {
            // The host repeats a request that was damaged.
            if let Some(Ok(request)) = decoder.push(byte) {
                answer(request);
            }
        }
    }
}
