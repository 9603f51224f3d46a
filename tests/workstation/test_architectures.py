from functools import partial

import numpy as np
import pytest

from edgecancer import architectures, synthetic
from edgecancer.classifier import Classifier
from edgecancer.data import Source
from edgecancer.errors import UsageError
from edgecancer.planning import Request, plan
from edgecancer.registry import ARCHITECTURES, RSE_PAPER, find_architecture
from edgecancer.runtimes import ModelFile, count
from edgecancer.training.examples import inference, stack
from edgecancer.training.loop import learning_rate
from edgecancer.training.train import train
from edgecancer.variants import Variant
from edgecancer_convert import to_onnx, to_tflite
from edgecancer_convert.convert import KINDS, convert
from edgecancer_convert.graph import freeze
from stand_ins import MadeUp, write_weights

# isort: split
import keras
import tensorflow as tf

from edgecancer.architectures import rse
from edgecancer.architectures.layers import ConvNorm, Residual1D, Stem
from edgecancer.training.muon import orthogonalise

ROWS = pytest.mark.parametrize("row", ARCHITECTURES, ids=lambda row: row.name)


def graph_of(network):
    specs = [tf.TensorSpec((1, *one.shape[1:]), name=one.name) for one in network.inputs]
    return freeze(lambda *inputs: network(architectures.packed(inputs)), specs)


def export(writer, network, precision, views=()):
    calibration = [(view,) for view in views]
    return next(writer.exports(graph_of(network), precision, calibration, ["scores"]))[1]


def counted_by_tensorflow(network):
    options = tf.compat.v1.profiler.ProfileOptionBuilder.float_operation() | {"output": "none"}
    options["account_type_regexes"] = ["Conv2D", "DepthwiseConv2dNative", "MatMul"]
    graph = tf.function(
        lambda *inputs: network(architectures.packed(inputs))
    ).get_concrete_function(*(tf.TensorSpec((1, *one.shape[1:])) for one in network.inputs))
    return tf.compat.v1.profiler.profile(graph.graph, options=options).total_float_ops // 2


@ROWS
def test_a_row_states_what_tensorflows_own_counter_finds(row):
    network = architectures.build(row, 5, [MadeUp() for _ in row.design.backbones])
    assert row.parameters == architectures.count_parameters(network)
    assert row.macs == architectures.count_macs(network) == counted_by_tensorflow(network)


@ROWS
def test_a_row_trains_converts_and_classifies(row, tmp_path, monkeypatch):
    if row.paper == RSE_PAPER and row.name != "rse":
        # Tracing a block takes seconds, and its repeats show nothing new.
        name = row.builder.partition(":")[2]
        shallow = partial(rse.squeezenext_body, getattr(rse, name).args[0], (2, 1, 2, 1))
        monkeypatch.setattr(rse, name, shallow)
    synthetic.write_tiles(tmp_path / "data", each=3)
    variant = Variant(weights=tuple(write_weights(name, tmp_path) for name in row.design.backbones))
    run = plan(Request(Source(tmp_path / "data"), tmp_path / "run", row.name, 1, variant=variant))
    train(run)
    monkeypatch.setitem(KINDS, "fp32", ("fp32", ("tflite",)))
    exact, *files = convert(run, run.dataset(), ["fp32", "int8"])
    assert [file.path.name for file in files] == ["model.int8.tflite", "model.int8.onnx"]
    network = architectures.load(run.folder / "model.keras")
    preprocessing, paths = run.settings.preprocessing, run.dataset().only("validation").paths
    tiles = [preprocessing.tiles(preprocessing.read(path))[0] for path in paths]
    logits = inference(network)(stack(map(preprocessing.inputs, tiles))).numpy()

    def errors(classifier):
        return [classifier.score(preprocessing.read(path))[0].logits for path in paths] - logits

    assert np.abs(errors(Classifier(exact.path))).max() < 0.01
    for file in files:
        classifier = Classifier(file.path)
        assert list(classifier.classify(paths[0]).probabilities) == list(synthetic.CLASSES)
        # A network after one epoch on three images magnifies rounding, as a trained one does not.
        assert errors(classifier).std(axis=1).mean() < 0.5 * max(logits.std(axis=1).mean(), 1)
        assert set(classifier.runtime.inputs) == {feed.name for feed in preprocessing.feeds}
        assert classifier.manifest.extra == ("features" if row.steps else None)
        if row.builder.startswith("rse") and not file.float_part:
            assert file.float_ops == []
        assert classifier.manifest.macs >= 0.98 * architectures.count_macs(network)
        assert classifier.classify(np.full((224, 224, 3), 255, np.uint8)).label is None


def test_sizes_are_the_papers():
    for name, millions in {"rse": 0.35, "rcn": 0.365, "sec": 0.36, "reduced-cnn": 0.35}.items():
        assert find_architecture(name).parameters == pytest.approx(millions * 1e6, rel=0.03)
    assert find_architecture("rse-edge").parameters <= 350_000
    assert find_architecture("rse-edge").macs <= 6_400_000
    with pytest.raises(UsageError, match="Did you mean 'rse-edge'"):
        find_architecture("rse-egde")


def test_the_papers_schedule():
    recipe = find_architecture("rse").recipe
    rates = [
        learning_rate(recipe, epoch / 120) / recipe.learning_rate for epoch in (0, 5, 10, 65, 120)
    ]
    assert rates == pytest.approx([0, 0.5, 1, 0.5, 0])


def test_counts_of_a_hand_worked_graph():
    layers = keras.layers
    biased = {"bias_initializer": "ones"}
    network = keras.Sequential(
        [
            keras.Input((16, 16, 3)),
            layers.Conv2D(8, 3, 2, "same", activation="relu", **biased),
            layers.DepthwiseConv2D((1, 5), padding="same", **biased),
            layers.GlobalAveragePooling2D(),
            layers.Dense(4, **biased),
        ]
    )
    macs = 8 * 8 * (3 * 3 * 3 * 8) + 8 * 8 * (5 * 8) + 8 * 4
    for writer in (to_tflite, to_onnx):
        content = export(writer, network, "fp32")
        parameters, counted = count(ModelFile("small", content).open())
        assert counted == macs
        assert parameters == pytest.approx(216 + 8 + 40 + 8 + 32 + 4, abs=4)


def test_an_op_left_in_float_is_reported():
    network = keras.Sequential(
        [keras.Input((8, 8, 3)), keras.layers.Conv2D(4, 1, activation="elu")]
    )
    views = [np.arange(192).reshape(8, 8, 3).astype(np.uint8) * 255]
    views[0][0, 0, 1] = 255
    for writer, name in ((to_tflite, "ELU"), (to_onnx, "Elu")):
        assert writer.float_ops(export(writer, network, "int8", views)) == [name]


@pytest.mark.parametrize(
    "make",
    [
        lambda: ConvNorm(6, (3, 3), 2),
        lambda: Residual1D(3, (1, 5)),
        lambda: Residual1D(3, (3, 1)),
        lambda: Stem(6, (4, 4), 4),
        lambda: Stem(6, (7, 7), 2),
    ],
)
def test_a_folded_layer_computes_what_it_trained(make):
    rng, layer = np.random.default_rng(0), make()
    x = rng.uniform(0, 255, (64, 32, 32, 3)).astype(np.float32)
    layer.build(x.shape)
    for weight in layer.weights:
        if weight.name in ("gamma", "beta", "pixel_mean", "pixel_std"):
            weight.assign(rng.uniform(0.5, 2, weight.shape))
    trained = layer(x, training=True)
    np.testing.assert_allclose(layer(x), trained, atol=2e-3)


def test_the_stem_learns_as_it_would_from_normalised_pixels():
    rng, stem, plain = np.random.default_rng(0), Stem(6, (4, 4), 4), ConvNorm(6, (4, 4), 4)
    x = rng.uniform(100, 255, (8, 32, 32, 3)).astype(np.float32)
    mean, std, slope = x.mean((0, 1, 2)), np.float32([30, 45, 60]), rng.normal(size=(8, 8, 8, 6))
    stem.build(x.shape)
    plain.build(x.shape)
    stem.set_weights([*plain.get_weights(), mean, std])
    found = []
    for layer, pixels in ((stem, x), (plain, (x - mean) / std)):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(layer(pixels, training=True) * slope)
        found.append([tape.gradient(loss, layer.kernel), layer.mean, layer.variance])
    for folded, expected in zip(*found, strict=True):
        np.testing.assert_allclose(folded, expected, atol=1e-4)


def test_muon_evens_out_singular_values():
    matrix = np.random.default_rng(0).normal(size=(40, 12)).astype(np.float32) * np.arange(
        1, 13, dtype=np.float32
    )
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    gains = left.T @ orthogonalise(tf.constant(matrix)).numpy() @ right.T
    np.testing.assert_allclose(gains, np.eye(12), atol=0.35)


def test_a_relu_that_never_fires_still_converts():
    constant = keras.initializers.Constant
    dead = keras.layers.Conv2D(4, 1, activation="relu", kernel_initializer=constant(-1.0))
    gate = keras.layers.Conv2D(4, 1, activation="sigmoid", bias_initializer=constant(1.0))
    network = keras.Sequential([keras.Input((8, 8, 3)), dead, gate])
    view = np.resize(np.array([0, 255], np.uint8), (8, 8, 3))
    runtime = ModelFile("gate", export(to_tflite, network, "int8", [view])).open()
    runtime.set_input(view)
    runtime.invoke()
    assert runtime.array("scores") == pytest.approx(1 / (1 + np.exp(-1)), abs=0.01)
