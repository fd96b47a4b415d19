//! Streams written by hand, for what Vela never emits: faults, and damage. Vela's own streams are held
//! against the TOSA reference model in `python/tests/random_graphs`.

use std::cell::Cell;

use rushlight_ethosu::stream::Name::{self, *};
use rushlight_ethosu::stream::{Command, Error, Extent, Stream};
use rushlight_ethosu::{Product, REGIONS, Region, Variant};
use rushlight_ethosu_sim::{execute, workspace_words};

/// A command, its parameter and any payload.
type Line = (Name, u16, u32);

const STOP: Line = (OP_STOP, 0xffff, 0);
const INT8: u16 = 1;

fn assemble(product: Product, lines: &[Line]) -> Vec<u8> {
    let encode = |&(name, parameter, payload): &Line| {
        let bytes = |code: u16| {
            [code.to_le_bytes(), parameter.to_le_bytes()].concat().into_iter().chain(payload.to_le_bytes())
        };
        let found = (0..0x200).chain(0x4000..0x4200).find_map(|code| {
            let command = Command::read(&bytes(code).collect::<Vec<_>>(), 0, product).ok()?;
            (command.name == name).then(|| bytes(code).take(command.end() as usize))
        });
        found.expect("the product has this command")
    };
    lines.iter().flat_map(encode).collect()
}

fn stream(product: Product, commands: &[u8]) -> Stream<'_> {
    Stream { variant: Variant::new(product, 256).unwrap(), commands }
}

fn run(stream: &Stream, memories: &mut [Vec<u8>; REGIONS]) -> Result<(), Error> {
    let regions =
        memories.each_mut().map(|bytes| Region::Writable(Cell::from_mut(&mut bytes[..]).as_slice_of_cells()));
    execute(stream, &regions, &mut vec![0; workspace_words(stream)])
}

fn with_scratch(bytes: &[u8]) -> [Vec<u8>; REGIONS] {
    std::array::from_fn(|region| if region == 1 { bytes.into() } else { Vec::new() })
}

/// A column of `rows` int8 values in region 1, from `input` to `output`, with no operation yet.
fn column(rows: u16, input: u32, output: u32) -> Vec<Line> {
    let sizes = [OFM_HEIGHT_M1, IFM_HEIGHT0_M1, IFM_HEIGHT1_M1, OFM_HEIGHT0_M1, OFM_HEIGHT1_M1]
        .map(|name| (name, rows - 1, 0));
    let strides = [IFM_STRIDE_X, IFM_STRIDE_Y, OFM_STRIDE_X, OFM_STRIDE_Y].map(|name| (name, 0, 1));
    let zeros = [
        [
            OFM_WIDTH_M1,
            OFM_DEPTH_M1,
            IFM_WIDTH0_M1,
            OFM_WIDTH0_M1,
            IFM_ZERO_POINT,
            OFM_ZERO_POINT,
            IFM2_ZERO_POINT,
        ],
        [IFM_BASE1, IFM_BASE2, IFM_BASE3, OFM_BASE1, OFM_BASE2, OFM_BASE3, ACTIVATION],
        [
            IFM_PAD_TOP,
            IFM_PAD_LEFT,
            IFM_PAD_RIGHT,
            IFM_PAD_BOTTOM,
            KERNEL_WIDTH_M1,
            KERNEL_HEIGHT_M1,
            KERNEL_STRIDE,
        ],
    ];
    let rest = [
        (IFM_UPSCALE, 0, 0),
        (ACC_FORMAT, 0, 0),
        (IFM_REGION, 1, 0),
        (OFM_REGION, 1, 0),
        (IFM_BASE0, 0, input),
        (OFM_BASE0, 0, output),
        (IFM_PRECISION, INT8, 0),
        (IFM2_PRECISION, INT8, 0),
        (OFM_PRECISION, INT8 | 1 << 8, 0),
        (OFM_SCALE, 0, 1),
        (ACTIVATION_MIN, -128i16 as u16, 0),
        (ACTIVATION_MAX, 127, 0),
    ];
    sizes
        .into_iter()
        .chain(strides)
        .chain(zeros.into_iter().flatten().map(|name| (name, 0, 0)))
        .chain(rest)
        .collect()
}

/// Four rows from a rolling buffer that wraps after the first, pooled in pairs.
fn rolling_pool() -> Vec<Line> {
    let lines = [(IFM_HEIGHT0_M1, 0, 0), (IFM_BASE2, 0, 2), (KERNEL_HEIGHT_M1, 1, 0), (OP_POOL, 0, 0), STOP];
    [column(3, 9, 12), lines.into()].concat()
}

/// On a U85, combines the value at `input` with a scalar.
fn with_scalar(mode: u16, input: u32, scalar: u32, output: u32) -> Vec<Line> {
    let operands = [(IFM_BROADCAST, 0, 0), (IFM2_BROADCAST, 8, 0), (IFM_SCALE, 0, 1), (IFM2_SCALE, 0, 1)];
    [column(1, input, output), operands.into(), vec![(OP_SCALAR, 0, scalar), (OP_ELEMENTWISE, mode, 0)]]
        .concat()
}

/// Adds 7 to byte 0 until it is at least 30, with byte 1 as the condition.
fn counting_loop() -> Vec<Line> {
    let (add, at_least, not) = (1, 18, 36);
    let body = [with_scalar(add, 0, 7, 0), with_scalar(at_least, 0, 30, 1), with_scalar(not, 1, 0, 1)];
    [body.concat(), vec![(OP_BRANCH, 1, 0), STOP]].concat()
}

/// Copies the two-byte lines that three indices at byte 8 pick from the first four, to byte 20.
fn gather() -> Vec<Line> {
    vec![
        (DMA0_SRC_REGION, 1 | 1 << 9 | 1 << 11, 0),
        (DMA0_DST_REGION, 1, 0),
        (DMA0_IDX_REGION, 1, 0),
        (DMA0_SRC, 0, 0),
        (DMA0_DST, 0, 20),
        (DMA0_IDX, 0, 8),
        (DMA0_IDX_MAX, 0, 3),
        (DMA0_LEN, 0, 2),
        (DMA0_SIZE0, 3, 0),
        (DMA0_SRC_STRIDE0, 0, 2),
        (DMA0_DST_STRIDE0, 0, 2),
        (OP_DMA_START, 0, 0),
        STOP,
    ]
}

/// The walk and the simulator must refuse it alike.
fn refusal(product: Product, commands: &[u8]) -> Error {
    let error = stream(product, commands).extents().unwrap_err();
    assert!(run(&stream(product, commands), &mut with_scratch(&[0; 64])).is_err());
    error
}

#[test]
fn a_rolling_buffer_is_read_through_its_tiles() {
    let commands = assemble(Product::U55, &rolling_pool());
    let mut memories = with_scratch(&[99, 99, 5, 1, 3, 99, 99, 99, 99, 8, 99, 99, 0, 0, 0]);
    assert_eq!(stream(Product::U55, &commands).extents().unwrap()[1], Extent { end: 15, is_written: true });
    run(&stream(Product::U55, &commands), &mut memories).unwrap();
    assert_eq!(memories[1][12..], [8, 5, 3]);
}

#[test]
fn a_loop_turns_until_its_condition_fails() {
    let (commands, mut memories) = (assemble(Product::U85, &counting_loop()), with_scratch(&[1, 0]));
    run(&stream(Product::U85, &commands), &mut memories).unwrap();
    assert_eq!(memories[1], [36, 0]);
}

#[test]
fn an_endless_loop_is_stopped() {
    let commands = assemble(Product::U85, &[(OP_BRANCH, 0, 0), STOP]);
    let error = run(&stream(Product::U85, &commands), &mut with_scratch(&[])).unwrap_err();
    assert!(error.reason.contains("does not end"), "{error}");
}

#[test]
fn an_index_picks_its_line_and_may_not_pass_the_last() {
    let commands = assemble(Product::U85, &gather());
    let mut memories =
        with_scratch(&[&[1, 2, 3, 4, 5, 6, 7, 8, 3, 0, 0, 0, 0, 0, 0, 0, 2][..], &[0; 9]].concat());
    run(&stream(Product::U85, &commands), &mut memories).unwrap();
    assert_eq!(memories[1][20..], [7, 8, 1, 2, 5, 6]);
    memories[1][8] = 4;
    assert_eq!(
        run(&stream(Product::U85, &commands), &mut memories).unwrap_err().reason,
        "an index is out of range"
    );
}

#[test]
fn another_products_command_is_unknown() {
    let commands = assemble(Product::U85, &[(OP_KERNEL_WAIT, 0, 0), (OP_RESIZE, 0, 0), STOP]);
    assert_eq!(
        refusal(Product::U55, &commands),
        Error { position: 4, reason: "a command is unknown to this NPU" }
    );
}

#[test]
fn a_register_that_an_earlier_job_left_is_never_relied_on() {
    let lines: Vec<_> = rolling_pool().into_iter().filter(|line| line.0 != OFM_BASE0).collect();
    assert!(refusal(Product::U55, &assemble(Product::U55, &lines)).reason.contains("not set"));
}

#[test]
fn a_register_from_before_a_branch_target_is_never_relied_on() {
    // The second turn would write at byte 1000.
    let mut lines = with_scalar(1, 0, 7, 0);
    let target = assemble(Product::U85, &lines).len() as u32 - 4;
    lines.extend([(OFM_BASE0, 0, 1000), (OP_BRANCH, 0, target), STOP]);
    let error = refusal(Product::U85, &assemble(Product::U85, &lines));
    assert_eq!((error.position, error.reason.contains("not set")), (target, true));
}

#[test]
fn a_stream_may_not_branch_into_a_command_or_run_off_its_end() {
    let into = refusal(Product::U85, &assemble(Product::U85, &[(OP_BRANCH, 0, 4), STOP]));
    assert_eq!(into.reason, "a branch does not lead to a command");
    let off = refusal(Product::U55, &assemble(Product::U55, &[(OP_DMA_WAIT, 0, 0)]));
    assert_eq!(off.reason, "the stream ends without a stop");
}

#[test]
fn a_negative_stride_may_not_lead_out_of_a_region() {
    let lines = [column(3, 4, 1), vec![(OFM_STRIDE_Y, 0, u32::MAX), (OP_POOL, 0, 0), STOP]].concat();
    assert!(refusal(Product::U55, &assemble(Product::U55, &lines)).reason.contains("before the start"));
}

#[test]
fn a_damaged_stream_stays_within_the_extents_of_its_walk() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut finished = 0;
    for (product, lines) in
        [(Product::U55, rolling_pool()), (Product::U85, rolling_pool()), (Product::U85, gather())]
    {
        let sound = assemble(product, &lines);
        for _ in 0..10_000 {
            let mut commands = sound.clone();
            for _ in 0..random.usize(1..6) {
                commands[random.usize(..sound.len() / 4) * 4 + [0, 2, 2, 2, 3][random.usize(..5)]] ^=
                    1 << random.u8(..4);
            }
            let stream = stream(product, &commands);
            let Some(extents) = stream.extents().ok().filter(|all| all.iter().all(|each| each.end < 4096))
            else {
                continue;
            };
            let mut memories = extents.map(|extent| vec![0; extent.end as usize]);
            let result = run(&stream, &mut memories);
            assert!(result.err().is_none_or(|error| !error.reason.contains("outside")), "{commands:x?}");
            finished += usize::from(result.is_ok());
        }
    }
    assert!(finished > 3000, "only {finished} ran to their end");
}
