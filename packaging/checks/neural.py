"""Checks of the full edition's neural methods. They run after the workflow checks."""

import shutil
import subprocess
from pathlib import Path

from checks.commands import LABELS, NEURAL_METHOD_PATTERN, PROJECT, TEXTS, list_non_default_methods
from checks.environment import Sandbox

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_ENCODER_FILES = ["model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"]
_SEARCH_METHODS = {"cnn-aoa", "bigru-sco"}


def _predict_and_validate(sandbox: Sandbox, method: str) -> dict[str, str]:
    sandbox.run_tsa("predict", f"{method}.tsa")
    predictions = {
        row["id"]: row["sentiment_predicted"] for row in sandbox.export_rows(f"{method}.tsa")
    }
    assert predictions.keys() == TEXTS.keys() and predictions.pop("french") == "not english", method
    assert set(predictions.values()) <= set(LABELS), (method, set(predictions.values()))
    return predictions


def _train_on_copy(sandbox: Sandbox, method: str, *options: object) -> None:
    sandbox.run_tsa("copy", PROJECT, f"{method}.tsa")
    report = sandbox.run_tsa("train", f"{method}.tsa", "--method", method, *options)
    assert 0 < report["macro_f1"] <= 1, (method, report)


def check_full_edition_hint(sandbox: Sandbox) -> None:
    """Check that the standard edition answers a neural method by naming the full edition."""
    arguments = ("train", PROJECT, "--method", "elm-lstm")
    with sandbox.start_process(sandbox.bin_directory / "tsa", *arguments) as process:
        assert b"Get the full edition" in process.communicate()[1]


def check_neural_methods(sandbox: Sandbox) -> str:
    """Check that every neural method except fine-tuning trains and predicts."""
    methods = [
        method
        for method in list_non_default_methods(sandbox)
        if NEURAL_METHOD_PATTERN.search(method) and method != "finetune"
    ]
    for method in methods:
        search_options = ("--candidates", 2, "--rounds", 1) if method in _SEARCH_METHODS else ()
        _train_on_copy(sandbox, method, "--epochs", 2, *search_options)
        _predict_and_validate(sandbox, method)
    return ", ".join(methods)


def check_fine_tuning(python: Path, sandbox: Sandbox) -> None:
    """Check fine-tuning from a local encoder directory.

    `python` is the build environment's interpreter, which downloads the encoder. The application
    stays offline.
    """
    encoder_directory = sandbox.documents_directory / "encodeur é"
    download_code = f"print(snapshot_download({_ENCODER!r}, allow_patterns={_ENCODER_FILES}))"
    command = [
        python,
        "-Xutf8",
        "-c",
        f"from huggingface_hub import snapshot_download; {download_code}",
    ]
    shutil.copytree(subprocess.check_output(command, encoding="utf-8").strip(), encoder_directory)
    _train_on_copy(sandbox, "finetune", "--encoder", encoder_directory, "--epochs", 6)
    # The trained model must be self-contained.
    shutil.rmtree(encoder_directory)
    predictions = _predict_and_validate(sandbox, "finetune")
    assert predictions["happy"] in LABELS[3:] and predictions["angry"] in LABELS[:2], predictions
