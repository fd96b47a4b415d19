//! Every schedule of a random network must give the results of running its layers one by one.

use fastrand::Rng;
use rushlight::kernels::int8::{Add, Addend, Conv, Depthwise, Dequantize, MaxPool, Pairing, Quantize};
use rushlight::kernels::{
    Axis, BLOCK, Block, Clamp, Io, Map, Operation, Plain, Rescale, Scale, Strided, Window, functions, routine,
};
use rushlight::{DType, Input, Isa, Model, Output, Plan, TensorInfo};

use super::timeline::Timeline;
use super::{placement, search};
use crate::graph::{Graph, Home, Node, Tensor, Use};
use crate::weights::Weights;
use crate::{AlignedBytes, Op};

/// A tensor with its batches, height, width and channels.
type Image = (Use, [usize; 4]);

struct Network {
    rng: Rng,
    graph: Graph,
}

impl Network {
    fn node(&mut self, op: Op, reads: &[Use]) -> Use {
        self.graph.tensors.push(Tensor { bytes: op.footprint(0..op.rows()).write.len(), home: Home::Arena });
        let write = self.graph.tensors.len() - 1;
        self.graph.nodes.push(Node {
            op,
            instruction: 0,
            reads: std::array::from_fn(|index| reads.get(index).copied()),
            write,
            write_offset: 0,
            keeps: None,
        });
        Use { tensor: write, offset: 0 }
    }

    fn weights(&mut self, channels: usize, depth: usize) -> [Use; 2] {
        let weights: Vec<u8> = (0..channels * depth).map(|_| self.rng.u8(..)).collect();
        let mut blocks: Vec<Block> = bytemuck::zeroed_vec(channels.div_ceil(BLOCK));
        let scale = Scale::new(1 << 30, -5 - i64::from(depth.ilog2() / 2)).unwrap();
        (0..channels)
            .for_each(|channel| blocks[channel / BLOCK].set(channel, self.rng.i32(-999..999), scale));
        [&weights[..], bytemuck::cast_slice(&blocks)].map(|bytes| self.graph.add_constant(bytes.into()))
    }

    /// With `outputs` given, the layer keeps the image's size.
    fn layer(&mut self, (input, [batches, height, width, channels]): Image, outputs: Option<usize>) -> Image {
        let kind = self.rng.u8(..if outputs.is_some() { 2 } else { 4 });
        let [y, x] = [height, width].map(|input| {
            let (kernel, stride) = (
                self.rng.choice([1, 1, 3, 3, 5]).unwrap(),
                if outputs.is_some() { 1 } else { self.rng.usize(1..=5) / 4 + 1 },
            );
            let dilation = if kind == 3 { 1 } else { self.rng.usize(1..=4) / 4 + 1 };
            Axis {
                input,
                output: input.div_ceil(stride),
                kernel,
                stride,
                dilation,
                padding: kernel / 2 * dilation,
            }
        });
        let (window, rescale) = (Window { batches, y, x }, Rescale::new(3, Clamp::NONE));
        let outputs = if kind < 2 { outputs.unwrap_or(self.rng.usize(1..=14)) } else { channels };
        let [weights, blocks] = self.weights(outputs, window.taps() * if kind < 2 { channels } else { 1 });
        let output = match kind {
            0 | 1 => self.node(
                Conv::new(window, [1, channels, outputs], -7, rescale).into(),
                &[input, weights, blocks],
            ),
            2 => self.node(
                Depthwise { window, channels, padding_value: 5, rescale }.into(),
                &[input, weights, blocks],
            ),
            _ => self.node(MaxPool { window, channels, clamp: Clamp::NONE }.into(), &[input]),
        };
        (output, [batches, y.output, x.output, outputs])
    }

    fn block(&mut self, image @ (input, shape): Image) -> Image {
        let (elements, half) = (shape.iter().product(), Scale { multiplier: 1 << 30, shift: 0 });
        let output = match self.rng.u8(..6) {
            0 | 1 => {
                let wider = self.rng.usize(1..=30);
                let inner = self.layer(image, Some(wider));
                let (body, _) = self.layer(inner, Some(shape[3]));
                let (pairing, addends) =
                    (Pairing { elements, period: elements }, [Addend { zero_point: 0, scale: half }; 2]);
                let add = Add {
                    pairing,
                    addends,
                    scale: Scale { shift: -19, ..half },
                    zero_point: 0,
                    clamp: Clamp::NONE,
                };
                self.node(add.into(), &[body, input])
            }
            2 => {
                let floats = self
                    .node(Dequantize { elements, scale: 0.02, zero_point: 0, wide: false }.into(), &[input]);
                let bent = self.node(
                    Map {
                        walk: Strided::new([(elements, [1; 4])]),
                        element_bytes: [4, 4, 0, 0],
                        function: routine!(functions::tanh::<f32>),
                        parameters: [0; 3],
                    }
                    .into(),
                    &[floats],
                );
                self.node(
                    Quantize { elements, scale: 0.008, zero_point: 0, min: -128, max: 127, wide: false }
                        .into(),
                    &[bent],
                )
            }
            _ => return self.layer(image, None),
        };
        (output, shape)
    }
}

fn random_graph(seed: u64) -> Graph {
    let mut rng = Rng::with_seed(seed);
    let shape = [rng.usize(1..=5) / 5 + 1, rng.usize(3..=26), rng.usize(1..=11), rng.usize(1..=6)];
    let info = |bytes: usize| vec![TensorInfo::new(DType::I8, &[bytes as u32], &[0], None)];
    let input = Tensor { bytes: shape.iter().product(), home: Home::Input(0) };
    let graph = Graph { inputs: info(input.bytes), tensors: vec![input], ..Graph::default() };
    let mut network = Network { rng, graph };
    let (output, _) = (0..network.rng.usize(2..=6))
        .fold((Use { tensor: 0, offset: 0 }, shape), |image, _| network.block(image));
    network.graph.tensors[output.tensor].home = Home::Output(0);
    network.graph.outputs = info(network.graph.tensors[output.tensor].bytes);
    network.graph
}

fn layer_by_layer(graph: &Graph, input: &[u8]) -> AlignedBytes {
    let initial = |tensor: &Tensor| {
        if let Home::Constant(bytes) = &tensor.home { (**bytes).clone() } else { input.into() }
    };
    let mut values: Vec<AlignedBytes> = graph.tensors.iter().map(initial).collect();
    for node in &graph.nodes {
        let mut result = AlignedBytes::zeroed(graph.tensors[node.write].bytes);
        let reads = node.reads.map(|operand| operand.map_or(&[][..], |operand| &values[operand.tensor]));
        node.op
            .compute::<Plain>(0..node.op.rows(), Io { reads, write: &mut result, scratch: &mut [] })
            .unwrap();
        values[node.write] = result;
    }
    values.swap_remove(graph.nodes.last().unwrap().write)
}

#[test]
fn every_schedule_gives_the_same_results() {
    let (mut slides, mut backwards, mut halved) = (0, 0, 0);
    for seed in 0..60 {
        let (graph, mut rng) = (random_graph(seed), Rng::with_seed(seed));
        let input: Vec<u8> = (0..graph.inputs[0].bytes()).map(|_| rng.u8(..)).collect();
        let (expected, links, isa) = (
            layer_by_layer(&graph, &input),
            graph.links(),
            rng.choice([Isa::Helium, Isa::Dsp, Isa::Plain]).unwrap(),
        );
        let mut arenas = Vec::new();
        for schedule in search::schedules(&graph, &links, isa) {
            let (timeline, mut weights) =
                (Timeline::new(&graph, &links, &schedule.chains, isa), Weights::default());
            let layout = placement::place(&timeline.items);
            let (method, weights) =
                (timeline.into_method("", &graph, &layout, &mut weights).unwrap(), weights.finish());
            assert!(method.is_sound(&weights, isa));

            // A step at a time, so that scratch, which the host's kernels leave alone, can be spoilt.
            let (mut arena, mut output) = (AlignedBytes::zeroed(method.arena_bytes), vec![0; expected.len()]);
            rng.fill(&mut arena);
            for step in &method.steps {
                rng.fill(&mut arena[step.scratch.span()]);
                let (input, output) =
                    (Input::from_bytes(DType::I8, &input), Output::from_bytes(DType::I8, &mut output));
                method.with_plan(&weights, |plan| {
                    let one_step = Plan { steps: std::slice::from_ref(step), ..*plan };
                    Model::new(&one_step, &mut arena).unwrap().run(&[input], &mut [output]).unwrap();
                });
            }
            assert!(output == *expected, "seed {seed}, {:?}", schedule.chains);
            slides += usize::from(method.kernels.len() > graph.nodes.len());
            backwards += usize::from(
                method
                    .steps
                    .windows(2)
                    .any(|two| two[0].kernel == two[1].kernel && two[1].rows[0] < two[0].rows[0]),
            );
            arenas.push(method.arena_bytes);
        }
        halved += usize::from(2 * arenas.iter().min().unwrap() < arenas[0]);
    }
    assert!(
        slides > 50 && backwards > 50 && halved > 10,
        "{slides} slid, {backwards} ran backwards, {halved} were halved"
    );
}
