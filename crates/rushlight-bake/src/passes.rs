//! Rewrites of a whole graph. None changes a result.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use rushlight::kernels::float::Planes;
use rushlight::kernels::int8::{
    ChannelLinear, Conv, Dequantize, Linear, Matrix, Quantize, QuantizePlanes, WeightLayout,
};
use rushlight::kernels::matrix::MatMul;
use rushlight::kernels::{DenseCopy, Io, Operation, Plain, Strided, StridedCopy, Window};
use rushlight::{DType, Isa, Quantization};

use crate::graph::{Graph, Home, Links, Node, Use};
use crate::{AlignedBytes, Op, Options};

pub fn run(graph: &mut Graph, options: &Options) -> Result<()> {
    if options.int8_io {
        expose_int8(graph)?;
    }
    fold_constants(graph)?;
    transpose_float_weights(graph);
    fuse_padding(graph);
    skip_copies(graph);
    fuse_input_transposes(graph);
    drop_unused(graph);
    write_outputs_directly(graph);
    write_state_directly(graph);
    write_npu_inputs_directly(graph);
    if options.isa == Isa::Helium {
        pack_linear_weights(graph);
    }
    Ok(())
}

/// Turns the quantising at the boundary into plain copies, which later passes remove.
fn expose_int8(graph: &mut Graph) -> Result<()> {
    let links = graph.links();
    let boundary = graph.inputs.iter_mut().chain(&mut graph.outputs);
    for (tensor, info) in boundary.enumerate().filter(|(_, info)| info.dtype == DType::F32) {
        let (name, nodes) = match graph.tensors[tensor].home {
            Home::Output(index) => (format!("output {index}"), &links[tensor].writers),
            _ => (format!("input {tensor}"), &links[tensor].readers),
        };
        let elements = info.elements();
        let quantization = |&node: &usize| match graph.nodes[node].op {
            Op::Quantize(Quantize {
                elements: count,
                scale,
                zero_point,
                min: -128,
                max: 127,
                wide: false,
            })
            | Op::Dequantize(Dequantize { elements: count, scale, zero_point, wide: false }) => {
                (count == elements).then_some(Quantization { scale, zero_point: zero_point.into() })
            }
            _ => None,
        };
        let first = nodes.first().and_then(quantization);
        ensure!(
            first.is_some() && nodes.iter().all(|node| quantization(node) == first),
            "{name} cannot be int8: the model does not simply quantise or dequantise it"
        );
        (info.dtype, info.quantization, graph.tensors[tensor].bytes) = (DType::I8, first, elements);
        nodes.iter().for_each(|&node| graph.nodes[node].op = DenseCopy { bytes: elements }.into());
    }
    Ok(())
}

/// Dequantised weights are worth their flash, and so is anything small; a large broadcast is not.
pub fn is_worth_folding(op: &Op, read_bytes: usize, written_bytes: usize) -> bool {
    !matches!(op, Op::Random(_) | Op::NpuJob(_)) && written_bytes <= (4 * read_bytes).max(1024)
}

fn fold_constants(graph: &mut Graph) -> Result<()> {
    let links = graph.links();
    for node in std::mem::take(&mut graph.nodes) {
        let (rows, bytes) = (0..node.op.rows(), graph.tensors[node.write].bytes);
        let footprint = node.op.footprint(rows.clone());
        let reads = std::array::from_fn(|index| match node.reads[index] {
            Some(operand) => graph.constant(operand).map(|bytes| &bytes[footprint.reads[index].clone()]),
            None => Some(&[][..]),
        });
        let whole = graph.is_movable(node.write) && links[node.write].writers.len() == 1;
        match reads {
            [Some(a), Some(b), Some(c)]
                if whole && is_worth_folding(&node.op, a.len() + b.len() + c.len(), bytes) =>
            {
                let (mut result, mut scratch) =
                    (AlignedBytes::zeroed(bytes), AlignedBytes::zeroed(node.op.scratch_bytes(Isa::Plain)));
                let io = Io { reads: [a, b, c], write: &mut result, scratch: &mut scratch };
                node.op
                    .compute::<Plain>(rows, io)
                    .with_context(|| format!("instruction {} failed on constants", node.instruction))?;
                graph.tensors[node.write].home = Home::Constant(Rc::new(result));
            }
            _ => graph.nodes.push(node),
        }
    }
    Ok(())
}

/// The window over what `copy` reads, if all that `copy` does is set images among padding.
fn window_before_padding(copy: &StridedCopy, mut window: Window, channels: usize) -> Option<Window> {
    let (row, image) = (window.x.input * channels, window.y.input * window.x.input * channels);
    let (top, left) = (copy.offset / row, copy.offset % row / channels);
    let pixels = copy.walk.extent(1) / window.batches / channels;
    let places = |&(height, width): &(usize, usize)| {
        let axes = [
            (window.batches, [image, pixels * channels]),
            (height, [row, width * channels]),
            (width * channels, [1, 1]),
        ];
        top + height <= window.y.input && Strided::new(axes).with_long_runs() == copy.walk
    };
    let shapes = (1..=window.x.input - left)
        .filter(|width| pixels.is_multiple_of(*width))
        .map(|width| (pixels / width, width));
    (window.y.input, window.x.input) = { shapes }.find(places)?;
    window.y.padding += top;
    window.x.padding += left;
    (copy.offset.is_multiple_of(channels) && copy.output_len == window.batches * image).then_some(window)
}

/// Lets a convolution pad its own input, where the padding is its zero point.
fn fuse_padding(graph: &mut Graph) {
    for (tensor, links) in graph.links().into_iter().enumerate() {
        let &[fill, copy] = &links.writers[..] else { continue };
        let source = graph.nodes[copy].reads[0];
        let (Op::Fill(fill), Op::StridedCopy(copy)) = (graph.nodes[fill].op, graph.nodes[copy].op) else {
            continue;
        };
        if source.is_none_or(|source| graph.is_state(source.tensor)) {
            continue;
        }
        for reader in links.readers {
            let node = &mut graph.nodes[reader];
            let fused = match node.op {
                _ if node.reads[0] != Some(Use { tensor, offset: 0 }) => None,
                Op::Conv(conv) if conv.padding_value as u8 == fill.value => {
                    let channels = [conv.groups, conv.inputs, conv.outputs];
                    window_before_padding(&copy, conv.window, conv.input_channels())
                        .map(|window| Conv::new(window, channels, conv.padding_value, conv.rescale).into())
                }
                Op::Depthwise(mut depthwise) if depthwise.padding_value as u8 == fill.value => {
                    window_before_padding(&copy, depthwise.window, depthwise.channels).map(|window| {
                        depthwise.window = window;
                        depthwise.into()
                    })
                }
                _ => None,
            };
            if let Some(op) = fused {
                (node.op, node.reads[0]) = (op, source);
            }
        }
    }
}

/// Has the readers of a copy read the original, unless either changes before they have.
fn skip_copies(graph: &mut Graph) {
    let (links, mut originals) = (graph.links(), vec![None::<Use>; graph.tensors.len()]);
    for index in 0..graph.nodes.len() {
        for operand in graph.nodes[index].reads.iter_mut().flatten() {
            if let Some(original) = originals[operand.tensor] {
                *operand = Use { offset: original.offset + operand.offset, ..original };
            }
        }
        let node = &graph.nodes[index];
        let Links { writers, readers } = &links[node.write];
        let while_read = index..=readers.last().map_or(index, |&last| last);
        let is_steady =
            |source: &Use| !links[source.tensor].writers.iter().any(|writer| while_read.contains(writer));
        if matches!(node.op, Op::DenseCopy(_)) && graph.is_movable(node.write) && writers.len() == 1 {
            originals[node.write] = node.reads[0].filter(is_steady);
        }
    }
}

/// Quantises an input straight into channels-last order, so that it can be done a band at a time.
fn fuse_input_transposes(graph: &mut Graph) {
    for Links { writers, readers } in graph.links() {
        let (&[first], &[second]) = (&writers[..], &readers[..]) else { continue };
        let (Node { op: Op::Quantize(quantize), reads, .. }, Op::StridedCopy(copy)) =
            (&graph.nodes[first], graph.nodes[second].op)
        else {
            continue;
        };
        let is_of_input =
            reads[0].is_some_and(|read| matches!(graph.tensors[read.tensor].home, Home::Input(_)));
        let [a, b, ..] = copy.walk.shape;
        let interleaves = |&(planes, pixels): &(usize, usize)| {
            Strided::new([(planes, [1, pixels]), (pixels, [planes, 1])]).with_long_runs() == copy.walk
                && [quantize.elements, copy.output_len] == [planes * pixels; 2]
                && pixels > 16 * planes
        };
        if let Some((planes, elements)) =
            [(a, b), (b, a)].into_iter().find(interleaves).filter(|_| is_of_input && !quantize.wide)
        {
            let (op, reads) =
                (QuantizePlanes { quantize: Quantize { elements, ..*quantize }, planes }.into(), *reads);
            (graph.nodes[second].op, graph.nodes[second].reads) = (op, reads);
        }
    }
}

fn drop_unused(graph: &mut Graph) {
    let mut needed: Vec<_> = (0..graph.tensors.len()).map(|tensor| !graph.in_arena(tensor)).collect();
    graph.nodes.reverse();
    graph.nodes.retain(|node| {
        if needed[node.write] {
            node.sources().for_each(|tensor| needed[tensor] = true);
        }
        needed[node.write]
    });
    graph.nodes.reverse();
}

/// Drops a copy to an output when nothing else reads the original.
fn write_outputs_directly(graph: &mut Graph) {
    let links = graph.links();
    for node in std::mem::take(&mut graph.nodes) {
        match (node.op, node.reads[0]) {
            (Op::DenseCopy(DenseCopy { bytes }), Some(Use { tensor, .. }))
                if graph.is_movable(tensor)
                    && matches!(graph.tensors[node.write].home, Home::Output(_))
                    && graph.tensors[tensor].bytes == bytes
                    && links[tensor].readers.len() == 1 =>
            {
                graph.tensors[tensor].home = graph.tensors[node.write].home.clone();
            }
            _ => graph.nodes.push(node),
        }
    }
}

/// Works out a mutable buffer's next value in the buffer itself, where nothing then needs its last.
/// A cache that gains one entry is then never copied.
fn write_state_directly(graph: &mut Graph) {
    for state in 0..graph.tensors.len() {
        if !graph.is_state(state) {
            continue;
        }
        let links = graph.links();
        let copied = |node: usize| match (graph.nodes[node].op, graph.nodes[node].reads[0]) {
            (Op::DenseCopy(DenseCopy { bytes }), Some(Use { tensor, .. })) => {
                Some(tensor).filter(|&tensor| graph.tensors[tensor].bytes == bytes)
            }
            _ => None,
        };
        let &[back] = &links[state].writers[..] else { continue };
        let Some(next) = copied(back).filter(|&next| graph.is_movable(next)) else { continue };
        let first = links[next].writers[0];
        let opening = Some(first).filter(|&first| copied(first) == Some(state));
        let is_old_needed = links[state]
            .readers
            .iter()
            .any(|&reader| (first..back).contains(&reader) && Some(reader) != opening);
        if is_old_needed || links[next].writers.last() > Some(&back) {
            continue;
        }
        for node in [Some(back), opening].into_iter().flatten() {
            graph.nodes.remove(node);
        }
        for node in &mut graph.nodes {
            let tensors =
                node.reads.iter_mut().flatten().map(|operand| &mut operand.tensor).chain([&mut node.write]);
            tensors.filter(|tensor| **tensor == next).for_each(|tensor| *tensor = state);
        }
    }
}

/// Drops the copies into a job's scratch that loading keeps: of a tensor that waits through an earlier job,
/// or that something else reads first.
fn write_npu_inputs_directly(graph: &mut Graph) {
    let (links, mut dropped) = (graph.links(), Vec::new());
    let place_of =
        |node: &Node| node.write_offset..node.write_offset + node.op.footprint(0..node.op.rows()).write.len();
    for copy in (0..graph.nodes.len()).rev() {
        let Node { op: Op::DenseCopy(_), reads: [Some(Use { tensor, .. }), ..], write, write_offset, .. } =
            graph.nodes[copy]
        else {
            continue;
        };
        // Of inputs that Vela gave the same place, the last must stay the last.
        let place = place_of(&graph.nodes[copy]);
        let others = graph.nodes[..copy].iter().filter(|other| other.write == write).map(place_of);
        let follows_another = || { others }.any(|other| other.start < place.end && place.start < other.end);
        if matches!(graph.tensors[write].home, Home::Npu)
            && graph.is_movable(tensor)
            && graph.tensors[tensor].bytes == place.len()
            && links[tensor].readers.last() == Some(&copy)
            && !follows_another()
        {
            for &writer in &links[tensor].writers {
                (graph.nodes[writer].write, graph.nodes[writer].write_offset) = (write, write_offset);
            }
            for operand in graph.nodes.iter_mut().flat_map(|node| node.reads.iter_mut().flatten()) {
                if operand.tensor == tensor {
                    *operand = Use { tensor: write, offset: write_offset + operand.offset };
                }
            }
            dropped.push(copy);
        }
    }
    for copy in dropped {
        graph.nodes.remove(copy);
    }
}

/// `aten::linear` has each output's weights together, which only the general kernel can take as they are.
fn transpose_float_weights(graph: &mut Graph) {
    for index in 0..graph.nodes.len() {
        let Node { op: Op::FloatConv(conv), reads: [Some(weights), left, bias], .. } = graph.nodes[index]
        else {
            continue;
        };
        let (height, depth, width) = (conv.outputs, conv.inputs, conv.window.x.output);
        let is_product = conv.window.is_pointwise()
            && conv.window.rows() == 1
            && conv.groups == 1
            && !conv.transposed
            && [conv.alpha, conv.beta] == [1.0; 2];
        let is_linear = conv.input == Planes { channel: 1, x: depth, ..Planes::default() }
            && conv.output
                == Planes { channel: if height > 1 { width } else { 0 }, x: 1, ..Planes::default() }
            && conv.bias.is_none_or(|bias| bias == Planes { x: 1, ..Planes::default() });
        let Some(bytes) =
            graph.constant(weights).filter(|_| is_product && is_linear && width >= MatMul::LEAST_WIDTH)
        else {
            continue;
        };
        let words = bytes.as_chunks::<4>().0;
        let transposed: Vec<_> =
            (0..depth * width).flat_map(|at| words[at % width * depth + at / width]).collect();
        graph.nodes[index].reads = [left, Some(graph.add_constant(transposed[..].into())), bias];
        graph.nodes[index].op =
            MatMul { batches: 1, height, depth, width, bias_step: conv.bias.map(|_| 0) }.into();
    }
}

fn pack_linear_weights(graph: &mut Graph) {
    for index in 0..graph.nodes.len() {
        let (mut op, operand) = (graph.nodes[index].op, graph.nodes[index].reads[1]);
        let (Op::Linear(Linear { matrix, .. }) | Op::ChannelLinear(ChannelLinear { matrix, .. })) = &mut op
        else {
            continue;
        };
        let Some(weights) = operand.and_then(|operand| graph.constant(operand)) else { continue };
        let slab = |first: usize| {
            weights
                .chunks_exact(matrix.inputs)
                .flat_map(move |row| &row[first..row.len().min(first + Matrix::SLAB)])
        };
        let packed: Vec<u8> = (0..matrix.inputs).step_by(Matrix::SLAB).flat_map(slab).copied().collect();
        matrix.layout = WeightLayout::Packed;
        graph.nodes[index].reads[1] = Some(graph.add_constant(packed[..].into()));
        graph.nodes[index].op = op;
    }
}
