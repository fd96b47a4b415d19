//! The expected bytes follow from `docs/wire.md`; they were not produced by the encoder.

use rushlight_wire::{
    Answer, Decoder, Encoder, Error, Hello, Inference, MAX_CHUNK_BYTES, MAX_FRAME_BYTES, Message, Request,
    Summary, serialize,
};

/// One of each message, with its frame when they are sent in this order.
const PINNED: [(Message, &str); 5] = [
    (
        Message::Hello(Hello {
            model: "m",
            board: "b",
            kernels: "DSP",
            arena_bytes: 4096,
            cycles_per_second: 25_000_000,
        }),
        "00 02 01 01 13 01 6d 01 62 03 44 53 50 80 20 c0 f0 f5 0b de 9c 50 7b 00",
    ),
    (
        Message::Inference(Inference { index: 3, class: 7, score: 0.5, label: Some(7), cycles: 300 }),
        "00 06 01 01 01 03 07 01 01 0a 3f 01 07 ac 02 1c 16 a1 75 00",
    ),
    (Message::Log(&[5, 0, 9]), "00 06 01 02 02 03 05 02 09 04 f3 b1 61 00"),
    (Message::Dropped { total: 2 }, "00 09 01 03 03 02 cf 34 9d 5e 00"),
    (
        Message::Summary(Summary { inferences: 100, labelled: 100, correct: 97, dropped: 2 }),
        "00 0c 01 04 04 64 64 61 02 7e 08 78 3c 00",
    ),
];

fn bytes(hex: &str) -> Vec<u8> {
    hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}

/// The sequence number or the fault of each frame in `stream`.
fn outcomes(stream: &[u8]) -> Vec<Result<u16, Error>> {
    let mut decoder = Decoder::new();
    stream
        .iter()
        .filter_map(|&byte| Some(decoder.push::<Message>(byte)?.map(|frame| frame.sequence)))
        .collect()
}

#[test]
fn messages_encode_to_the_pinned_bytes() {
    let mut encoder = Encoder::new();
    for (message, hex) in PINNED {
        assert_eq!(encoder.encode(&message).unwrap(), bytes(hex), "{message:?}");
    }
}

#[test]
fn the_pinned_bytes_decode_to_their_messages() {
    let mut decoder = Decoder::new();
    for (sequence, (message, hex)) in (0..).zip(PINNED) {
        for &byte in bytes(hex).split_last().unwrap().1 {
            assert_eq!(decoder.push::<Message>(byte), None);
        }
        assert!(decoder.is_inside_frame());
        let frame = decoder.push::<Message>(0).unwrap().unwrap();
        assert_eq!((frame.sequence, frame.message), (sequence, message));
    }
}

#[test]
fn any_flipped_bit_spoils_only_its_own_frame() {
    let (first, second) = (bytes(PINNED[0].1), bytes(PINNED[1].1));
    for bit in 0..first.len() * 8 {
        let mut stream = [first.as_slice(), &second].concat();
        stream[bit / 8] ^= 1 << (bit % 8);
        let intact: Vec<u16> = outcomes(&stream).into_iter().flatten().collect();
        assert_eq!(intact, [1], "bit {bit}");
    }
}

#[test]
fn each_fault_has_its_own_error() {
    for (hex, error) in [
        ("09 01 00", Error::Cobs),
        ("02 01 00", Error::Crc),
        ("00 02 02 07 03 02 78 25 6e 4e 00", Error::Version(2)),
        ("00 02 01 06 63 c7 83 38 2a 00", Error::Message),
        // A whole message, and one byte more.
        ("00 02 01 08 03 02 02 5a 63 3c 25 00", Error::Message),
    ] {
        assert_eq!(outcomes(&bytes(hex)), [Err(error)], "{hex}");
    }
}

#[test]
fn a_frame_after_endless_noise_is_read() {
    let stream = [vec![b'x'; 10 * MAX_FRAME_BYTES], bytes(PINNED[3].1)].concat();
    assert_eq!(outcomes(&stream), [Err(Error::TooLong), Ok(3)]);
}

#[test]
fn the_longest_frame_is_read_and_a_longer_one_is_not_made() {
    let mut encoder = Encoder::new();
    assert_eq!(encoder.encode(&Message::Log(&[1; 245])), Err(Error::TooLong));
    let longest = encoder.encode(&Message::Log(&[1; 244])).unwrap();
    assert_eq!(longest.len(), MAX_FRAME_BYTES);
    assert_eq!(outcomes(longest), [Ok(0)]);
}

#[test]
fn the_sequence_number_wraps() {
    let mut encoder = Encoder::new();
    let stream: Vec<u8> = (0..=65_536).flat_map(|_| encoder.encode(&PINNED[3].0).unwrap().to_vec()).collect();
    assert_eq!(outcomes(&stream)[65_535..], [Ok(65_535), Ok(0)]);
}

#[test]
fn requests_and_replies_have_the_documented_tags_and_a_whole_chunk_fits_each() {
    let reply = |answer| Message::Reply { to: 5, answer };
    let message = |message: Message| serialize(&message, &mut [0; 32]).unwrap().to_vec();
    let request = |request: Request| serialize(&request, &mut [0; 32]).unwrap().to_vec();
    assert_eq!(
        message(Message::Text { level: 2, milliseconds: 300, text: b"a" }),
        bytes("05 02 ac 02 01 61")
    );
    assert_eq!(message(reply(Answer::Ran { cycles: 9, npu: None })), bytes("06 05 05 09 00"));
    assert_eq!(message(reply(Answer::Bytes(&[7]))), bytes("06 05 06 01 07"));
    assert_eq!(request(Request::Write { buffer: 1, offset: 128, bytes: &[7] }), bytes("04 01 80 01 01 07"));
    assert_eq!(request(Request::Run { label: Some(3), profile: true }), bytes("05 01 03 01"));
    assert_eq!(request(Request::Read { buffer: 2, offset: 0, length: 200 }), bytes("06 02 00 c8"));

    let (mut encoder, chunk) = (Encoder::starting_at(u16::MAX - 1), &[0xff; MAX_CHUNK_BYTES]);
    encoder.encode(&Request::Write { buffer: 255, offset: u32::MAX, bytes: chunk }).unwrap();
    encoder.encode(&Message::Reply { to: u16::MAX, answer: Answer::Bytes(chunk) }).unwrap();
}
