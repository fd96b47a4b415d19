import pytest
import torch

from rushlight.errors import ExportError
from rushlight.model import load_model


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("del ModelUnderTest", "does not define ModelUnderTest"),
        ("del ModelInputs", "does not define ModelInputs"),
        ("ModelUnderTest = torch.nn.Linear", "must be an instance of torch.nn.Module, not <class"),
        ("ModelInputs = ()", "ModelInputs holds no tensor"),
        ("ModelInputs = (3,)", "ModelInputs must hold only tensors, not int"),
        ("ModelInputs = (torch.ones(1, 5),)", r"fails on ModelInputs \(float32 \[1, 5\]\): RuntimeError"),
        ("1 / 0", r"failed to load: ZeroDivisionError: division by zero\n  at .*model.py:4: 1 / 0$"),
        ("def (", r"failed to load: SyntaxError: .*model.py, line 4"),
        ("import not_installed", "No module named 'not_installed'"),
        ("raise SystemExit(0)", "failed to load: SystemExit"),
        ("CalibrationInputs = []", "CalibrationInputs is empty"),
        ("CalibrationInputs = 4", "must be an iterable of samples"),
        ("CalibrationInputs = [ModelInputs, torch.ones(8)]", r"\[1\] is float32 \[8\], but ModelInputs is"),
        ("CalibrationInputs = [torch.ones(1, 8).double()]", r"\[0\] is float64 \[1, 8\], but"),
        ("CalibrationInputs = [torch.ones(1, 8) / 0]", "NaN or infinity"),
        ("CalibrationInputs = (1 / 0 for _ in 'a')", "failed to give its samples: ZeroDivisionError"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(model_file, source, message):
    with pytest.raises(ExportError, match=message):
        load_model(model_file(source))


def test_a_missing_file_and_another_kind_of_file_are_refused(model_file, tmp_path):
    with pytest.raises(ExportError, match="no model file"):
        load_model(tmp_path / "absent.py")
    with pytest.raises(ExportError, match="not a Python file"):
        load_model(model_file(name="model.pte"))


def test_calibration_samples_may_be_bare_tensors_from_a_generator(model_file):
    model = load_model(model_file("CalibrationInputs = (torch.full((1, 8), n / 2) for n in range(3))"))
    assert [float(sample.mean()) for (sample,) in model.samples] == [0, 0.5, 1]


def test_the_model_is_put_in_evaluation_mode_and_main_is_not_run(model_file):
    assert not load_model(model_file("assert __name__ != '__main__'")).module.training


def test_random_weights_are_the_same_on_every_load(model_file):
    first, second = load_model(model_file()), load_model(model_file())
    assert torch.equal(first.module.weight, second.module.weight)
