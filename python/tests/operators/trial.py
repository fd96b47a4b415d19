"""Runs samples and judges what comes back."""

import shutil

from running import Folder, RunError, difference

from .emit import Method, batches
from .precision import unspecified
from .samplers import FAMILIES


def _outputs(samples, call):
    """For each output of a call: the sample's call and PyTorch's value, with their judge."""
    for sample in samples:
        made = sample.calls[call % len(sample.calls)]
        yield from ((made, each, FAMILIES[sample.name].judge) for each in made.results if each is not None)


def _fault(samples, results, earlier):
    """The first output that differs from PyTorch, or at all from an earlier run."""
    for call, outputs in enumerate(results):
        wanted = list(_outputs(samples, call))
        if len(outputs) != len(wanted):
            return f"call {call} gave {len(outputs)} outputs, expected {len(wanted)}"
        for index, (actual, (made, expected, judge)) in enumerate(zip(outputs, wanted, strict=True)):
            if problem := judge(actual, expected, made):
                return f"call {call}, output {index}: {problem}"
            if earlier and judge is not unspecified and (problem := difference(actual, earlier[call][index])):
                return f"call {call}, output {index} is not what the first mode gave: {problem}"
    return None


def _attempt(command, samples, modes, path):
    """Runs the samples as one method in each mode. A failure is described, and leaves its folder."""
    method = Method(samples)
    folder = Folder.write(path, method.serialise(), method.calls())
    results = None
    for options in modes:
        try:
            earlier, results = results, folder.run(command, options)
            fault = _fault(samples, results, earlier)
        except RunError as error:
            fault = str(error)
        if fault:
            folder.keep_expected([[each for _, each, _ in _outputs(samples, c)] for c in range(folder.calls)])
            return "\n    ".join([*map(str, samples), fault, folder.replay(command, options)])
    shutil.rmtree(path)
    return None


def failures(command, samples, modes, root):
    """Describes each sample that is refused, differs from PyTorch, or differs between the modes.

    Starting the command costs more than a sample, so samples share a method until one fails.
    """
    found = []
    for number, batch in enumerate(batches(samples)):
        path = root / f"batch_{number}"
        if together := _attempt(command, batch, modes, path):
            paths = (root / f"{each.name.partition('::')[2]}_{each.index}" for each in batch)
            alone = [_attempt(command, [each], modes, at) for each, at in zip(batch, paths, strict=True)]
            found += list(filter(None, alone)) or [f"only when run together:\n    {together}"]
    return found
