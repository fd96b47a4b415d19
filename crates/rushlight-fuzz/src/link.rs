//! What a device and a host read from the link.

use std::sync::LazyLock;

use rushlight::Isa;
use rushlight_bake::{AlignedBytes, Baked, Options, bake};
use rushlight_cli::files::{Extensions, FileArgs};
use rushlight_link::update::{Updates, answer};
use rushlight_testbed::{Build, Flash, Power, SLOT_BYTES, Updatable, checkout, with_server};
use rushlight_update::HEADER_BYTES;
use rushlight_wire::{Answer, Decoder, Encoder, Frame, MAX_CHUNK_BYTES, Message, Request};

/// One with state, and one with dynamic shapes.
static SERVED: LazyLock<[Baked; 2]> = LazyLock::new(|| {
    let file = |name: &str| checkout().join("tests/programs").join(name);
    ["tally.pte", "batch.pte"].map(|name| {
        let files = FileArgs { model: Some(file(name)), data: vec![file("batch.ptd")] }.read().unwrap();
        files
            .with(&Extensions::default(), |loader, program| bake(loader, program, Options::new(Isa::Dsp)))
            .unwrap()
    })
});

static UPDATED: LazyLock<Build> = LazyLock::new(|| {
    crate::npu::install();
    Build::new("cases/linear/cortex-m", Options::new(Isa::Dsp)).unwrap()
});

/// Few mutations keep a frame's CRC, so the input is also read as bare requests, each after its length.
pub fn stream(input: &[u8]) -> bool {
    let (firmware, power, mut chip) = (UPDATED.firmware(), Power::on(), AlignedBytes::zeroed(2 * SLOT_BYTES));
    let (device, mut answers) = (Updatable::boot(&firmware, Flash::pair(&mut chip, &power)), 0);
    let mut reply = |answer: Answer| {
        answers += usize::from(matches!(answer, Answer::Ran { .. }));
        Encoder::new().encode(&Message::Reply { to: u16::MAX, answer }).expect("every answer fits a frame");
    };
    with_server(&SERVED[input.len() % 2], |server, _| {
        let mut serve = |frame: Frame<Request>| match frame.message.is_for_updates() {
            true => answer(&device, frame.message, &mut reply),
            false => server.answer(frame).into_iter().for_each(&mut reply),
        };
        let (mut devices, mut hosts, mut rest) = (Decoder::new(), Decoder::new(), input);
        for &byte in input {
            devices.push(byte).into_iter().flatten().for_each(&mut serve);
            hosts.push::<Message>(byte);
        }
        while let Some(packet) =
            rest.split_off_first().and_then(|&bytes| rest.split_off(..usize::from(bytes)))
        {
            let _ = postcard::from_bytes::<(u16, Message)>(packet);
            postcard::from_bytes(packet)
                .into_iter()
                .for_each(|(sequence, message)| serve(Frame { sequence, message }));
        }
    });
    let version = device.running().version;
    assert!(version <= 1, "the device took a version that was never signed");
    answers > 0 || version == 1
}

pub fn streams() -> Vec<Vec<u8>> {
    let call = vec![
        Request::Open,
        Request::Describe { buffer: 1 },
        Request::Resize { buffer: 0, sizes: [2; 8] },
        Request::Write { buffer: 0, offset: 0, bytes: &[1; 8] },
        Request::Run { label: Some(1), profile: true },
        Request::Read { buffer: 1, offset: 0, length: 4 },
    ];
    let image = UPDATED.image(1);
    let (header, body) = image.split_at(HEADER_BYTES);
    let offsets = (HEADER_BYTES as u32..).step_by(MAX_CHUNK_BYTES);
    let chunks =
        offsets.zip(body.chunks(MAX_CHUNK_BYTES)).map(|(offset, bytes)| Request::Upload { offset, bytes });
    let start = [Request::Version, Request::Begin { header }, Request::Page { offset: HEADER_BYTES as u32 }];
    let update: Vec<_> = start.into_iter().chain(chunks).chain([Request::Commit { version: 1 }]).collect();
    let both_ways = |requests: Vec<Request>| {
        let (mut encoder, mut framed, mut bare) = (Encoder::new(), Vec::new(), Vec::new());
        for request in requests {
            let packet = postcard::to_allocvec(&(encoder.sequence(), request)).unwrap();
            bare.extend([packet.len() as u8].into_iter().chain(packet));
            framed.extend(encoder.encode(&request).unwrap());
        }
        [[&framed[..], &[0]].concat(), [&bare[..], &[0]].concat(), framed, bare]
    };
    [call, update].into_iter().flat_map(both_ways).collect()
}
