"""Fine-tuning of a pretrained transformer encoder. The model stores the entire encoder."""

from tsa_desktop.domain.neural_settings import FinetuneSettings
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import Weights, decode_strings, encode_strings
from tsa_desktop.ml.calibration import LOGIT_SCALE
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.neural.pretrained import TransformerClassifier, TransformerSpec, load_pretrained
from tsa_desktop.ml.neural.serialization import deserialize_network, serialize_network
from tsa_desktop.ml.neural.timing import clamp_to_budget, estimate_training_seconds, sample_texts
from tsa_desktop.ml.neural.trainer import (
    TrainingConfig,
    TrainingRun,
    build_adamw_with_warmup,
    build_calibrated_predictor,
    build_classification_objective,
    compute_outputs,
    train_network,
)
from tsa_desktop.ml.predictor import FitResult, Predictor


def _prepare_training(
    dataset: Dataset, settings: FinetuneSettings, progress: Progress
) -> tuple[TransformerSpec, TransformerClassifier, TrainingConfig]:
    progress.start_stage(f"Loading {settings.encoder}")
    spec, backbone = load_pretrained(settings.encoder)
    # Freeze the embeddings: they are half of a small encoder, and a small dataset updates few of
    # them.
    backbone.get_input_embeddings().requires_grad_(False)
    network = TransformerClassifier(backbone, spec.pad_id, len(dataset.task.labels))
    learning_rate, batch_size, epochs = settings.learning_rate, settings.batch_size, settings.epochs
    return (
        spec,
        network,
        TrainingConfig(
            learning_rate,
            batch_size,
            epochs,
            "Fine-tuning",
            build_optimizer=build_adamw_with_warmup,
        ),
    )


def fit(dataset: Dataset, settings: FinetuneSettings, seed: int, progress: Progress) -> FitResult:
    """Fine-tune `settings.encoder` on `dataset` within the time budget."""
    run = TrainingRun(dataset, settings, seed, progress)
    spec, network, config = _prepare_training(dataset, settings, progress)
    inputs = spec.tokenize(dataset.texts)
    with run.use_budget():
        train_network(
            network,
            build_classification_objective(network, inputs, run),
            inputs.lengths,
            config,
            run,
        )
    weights = serialize_network("layers", network) | {
        "description": encode_strings(spec.json_documents)
    }
    return run.build_fit_result(
        weights, LOGIT_SCALE * compute_outputs(network, inputs, run.validation_rows, progress)
    )


def load_predictor(weights: Weights, task: Task, settings: FinetuneSettings) -> Predictor:
    """Build a predictor from `weights` alone, without resolving the encoder's name."""
    try:
        spec = TransformerSpec(*decode_strings(weights["description"]))
        network = deserialize_network(
            "layers",
            lambda: TransformerClassifier(spec.build_backbone(), spec.pad_id, len(task.labels)),
            weights,
        )
    except Exception as error:  # tokenizers raises bare Exceptions, and transformers many kinds.
        raise ValueError("weights do not describe a supported encoder") from error
    return build_calibrated_predictor(
        lambda texts: LOGIT_SCALE * compute_outputs(network, spec.tokenize(texts)), weights
    )


def estimate_fit_seconds(dataset: Dataset, settings: FinetuneSettings, progress: Progress) -> float:
    """Estimate the seconds for fine-tuning, by timing a few steps on a sample of `dataset`."""
    spec, network, config = _prepare_training(dataset, settings, progress)
    inputs = spec.tokenize(sample_texts(dataset))
    training_seconds = estimate_training_seconds(
        network, inputs, config, len(dataset), settings, progress
    )
    return clamp_to_budget(training_seconds, settings)
