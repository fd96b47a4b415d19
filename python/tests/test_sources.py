import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from examples import Net, assert_agrees_over_three_calls, batch_norm, conv, in_float, model_of
from rushlight.errors import ExportError
from rushlight.export import export
from rushlight.sources import load_model
from rushlight.targets import TARGETS


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("del ModelUnderTest", "does not define ModelUnderTest"),
        ("del ModelInputs", "does not define ModelInputs"),
        ("ModelUnderTest = torch.nn.Linear", "must be an instance of torch.nn.Module, not <class"),
        ("ModelInputs = ()", "ModelInputs holds no tensor"),
        ("ModelInputs = (3,)", "ModelInputs must hold only tensors, not int"),
        (
            "ModelInputs = (torch.ones(1, 5),)",
            r"fails on its example input \(float32 \[1, 5\]\): RuntimeError",
        ),
        (
            "1 / 0",
            r"load: ZeroDivisionError: division by zero\n  at .*model.py:4: 1 / 0\n  mend the model",
        ),
        ("def (", r"failed to load: SyntaxError: .*model.py, line 4"),
        ("import not_installed", "No module named 'not_installed'"),
        ("raise SystemExit(0)", "failed to load: SystemExit"),
        ("DynamicShapes = (None, None)", "an entry for each of ModelInputs"),
        ("DynamicShapes = ({2: torch.export.Dim('n', max=4)},)", "must map dimensions of its input"),
        ("DynamicShapes = ({0: torch.export.Dim('n')},)", "only Dims with a max"),
        ("DynamicShapes = ({0: torch.export.Dim.AUTO},)", "only Dims with a max"),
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
    with pytest.raises(ExportError, match=r"not a model to export; give a .py or .pt2"):
        load_model(model_file(name="model.pte"))


def test_calibration_samples_may_be_bare_tensors_from_a_generator(model_file):
    model = load_model(model_file("CalibrationInputs = (torch.full((1, 8), n / 2) for n in range(3))"))
    assert [float(sample.mean()) for (sample,) in model.samples] == [0, 0.5, 1]


def test_the_model_is_put_in_evaluation_mode_and_main_is_not_run(model_file):
    assert not load_model(model_file("assert __name__ != '__main__'")).module.training


def test_random_weights_are_the_same_on_every_load(model_file):
    first, second = load_model(model_file()), load_model(model_file())
    assert torch.equal(first.module.weight, second.module.weight)


@pytest.mark.parametrize("shape", [(5, 1, 8), (5, 8)])
def test_a_stack_of_samples_in_a_file_replaces_the_models_own(model_file, tmp_path, shape):
    data = np.arange(40.0).reshape(shape)
    np.save(tmp_path / "data.npy", np.asfortranarray(data.astype(">f8")))
    model = load_model(model_file("CalibrationInputs = None"), [tmp_path / "data.npy"])
    assert torch.equal(torch.cat([sample for (sample,) in model.samples]), torch.arange(40.0).reshape(5, 8))


def test_a_folder_may_hold_arrays_and_saved_tensors(model_file, tmp_path):
    (tmp_path / "data/more").mkdir(parents=True)
    np.save(tmp_path / "data/a.npy", np.full(8, 1.0))
    torch.save((torch.full((1, 8), 2.0),), tmp_path / "data/more/b.pt")
    (tmp_path / "data/notes.txt").write_text("")
    assert [float(sample.mean()) for (sample,) in load_model(model_file(), [tmp_path / "data"]).samples] == [
        1,
        2,
    ]


def test_a_model_of_two_inputs_takes_a_path_for_each(model_file, tmp_path):
    model = model_file(
        "ModelUnderTest, ModelInputs = torch.nn.Bilinear(2, 3, 1), (torch.ones(1, 2), torch.ones(1, 3))"
    )
    for name, shape in {"a": (4, 2), "b": (4, 3), "short": (3, 3)}.items():
        np.save(tmp_path / name, np.ones(shape))
    a, b, short = (tmp_path / f"{name}.npy" for name in ("a", "b", "short"))
    assert [[each.shape[1] for each in sample] for sample in load_model(model, [a, b]).samples] == [
        [2, 3]
    ] * 4
    with pytest.raises(ExportError, match=r"one .npy file or folder for each input"):
        load_model(model, [a])
    with pytest.raises(ExportError, match=r"a.npy has 4, .*short.npy has 3"):
        load_model(model, [a, short])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((4, 7)), r"has the shape \[4, 7\], but the model takes \[1, 8\]; save .* as \[N, 8\]"),
        (np.ones((0, 8)), "has the shape"),
        (np.ones((4, 8), np.uint8), "is uint8 .* convert and scale it"),
        (np.full((4, 8), np.nan), "sample 0 of .* holds NaN"),
        (np.array([{}]), "cannot read .*\n  save an array of numbers"),
    ],
)
def test_faulty_calibration_data_is_refused_with_the_remedy(model_file, tmp_path, data, message):
    np.save(tmp_path / "data.npy", data)
    with pytest.raises(ExportError, match=message):
        load_model(model_file(), [tmp_path / "data.npy"])


def test_absent_calibration_data_is_refused(model_file, tmp_path):
    (tmp_path / "empty").mkdir()
    for name, message in (
        ("absent.npy", "there is no calibration data"),
        ("empty", "holds no calibration data"),
    ):
        with pytest.raises(ExportError, match=message):
            load_model(model_file(), [tmp_path / name])


@pytest.mark.parametrize("decomposed", [False, True])
def test_a_saved_program_exports_in_int8(executor, tmp_path, decomposed):
    original = model_of(nn.Sequential(conv(), batch_norm(4), nn.ReLU(), nn.Flatten(), nn.Linear(144, 5)))
    program = torch.export.export(original.module, original.example)
    torch.export.save(program.run_decompositions() if decomposed else program, tmp_path / "model.pt2")
    np.save(tmp_path / "data.npy", torch.cat([sample for (sample,) in original.samples]))
    result = export(
        load_model(tmp_path / "model.pt2", [tmp_path / "data.npy"]), TARGETS["cortex-m55"], executor
    )
    assert_agrees_over_three_calls(original, result, executor)
    assert not in_float(result)


def test_a_program_that_is_damaged_or_in_training_mode_is_refused(tmp_path):
    path = tmp_path / "model.pt2"
    torch.export.save(
        torch.export.export(Net(lambda net, x: net.drop(x), drop=nn.Dropout()), (torch.ones(3),)), path
    )
    with pytest.raises(ExportError, match=r"in training mode; call model.eval"):
        load_model(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ExportError, match=r"save it with torch.export.save"):
        load_model(path)


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("timm/mobilenetv2_100.ra_1k", "mobilenetv2_100.ra_in1k"),
        ("torchvision/mobilenetv2", "mobilenet_v2"),
        ("torchvision/mobilenet_v2.V2", "mobilenet_v2.IMAGENET1K_V2"),
    ],
)
def test_a_misspelt_pretrained_model_gets_the_nearest_names(name, nearest):
    with pytest.raises(ExportError, match=f"has no pretrained model .* the nearest are .*{nearest}"):
        load_model(name)


def test_a_torchvision_model_has_its_weights_and_calibrates_on_photographs(tmp_path, monkeypatch):
    from torchvision import models

    # With its weights in torchvision's own cache, nothing is downloaded.
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    saved = models.squeezenet1_1().state_dict()
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(
        saved, tmp_path / "hub/checkpoints" / models.SqueezeNet1_1_Weights.DEFAULT.url.rpartition("/")[2]
    )

    model = load_model("torchvision/squeezenet1_1")
    assert torch.equal(model.module.features[0].weight, saved["features.0.weight"])
    assert (len(model.samples), model.example[0].shape) == (24, (1, 3, 224, 224))
    assert "photographs" in model.calibration_source

    Image.new("L", (300, 400), 255).save(tmp_path / "white.PNG")
    [(white,)] = load_model("torchvision/squeezenet1_1", [tmp_path / "white.PNG"]).samples
    assert float(white[0, 0].mean()) == pytest.approx((1 - 0.485) / 0.229)


def test_a_saved_program_with_a_dynamic_batch_is_fixed_and_the_summary_says_so(executor, tmp_path):
    module = Net(lambda net, x: net.conv(x).view(x.shape[0], -1), conv=conv())
    program = torch.export.export(
        module, (torch.randn(2, 3, 6, 6),), dynamic_shapes=[{0: torch.export.Dim("N", max=8)}]
    )
    torch.export.save(program, tmp_path / "model.pt2")
    result = export(load_model(tmp_path / "model.pt2"), TARGETS["cortex-m55"], executor)
    assert (
        result.summary[0] == "its dynamic dimensions are fixed at those of its example: float32 [2, 3, 6, 6]"
    )


def test_dynamic_shapes_are_kept_and_checked_at_their_bounds(executor, tmp_path):
    (tmp_path / "model.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def forward(self, x, y, z):\n"
        "        return torch.cat([super().forward(x).relu_(), y]) * z\n"
        "ModelUnderTest = Net(8, 4)\n"
        "ModelInputs = (torch.randn(3, 8), torch.randn(6, 4), torch.randn(4))\n"
        "rows = torch.export.Dim('rows', max=5)\n"
        "DynamicShapes = ({0: rows}, {0: 2 * rows}, None)\n"
    )
    model = load_model(tmp_path / "model.py")
    run = export(model, TARGETS["portable"], executor).fidelity.run
    assert {len(outputs[0]) for outputs in run.outputs} == {3, 9, 15}
    with pytest.raises(ExportError, match="DynamicShapes needs the target `portable`"):
        export(model, TARGETS["cortex-m55"], executor)
