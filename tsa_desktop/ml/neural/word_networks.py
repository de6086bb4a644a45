"""Training, saving and loading of networks over word vectors."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tsa_desktop.domain.neural_settings import Hyperparameters, WordSequenceSettings
from tsa_desktop.domain.training_history import EpochMetrics
from tsa_desktop.ml.arrays import IntArray, Weights, extract_weights, prefix_weights
from tsa_desktop.ml.calibration import LOGIT_SCALE
from tsa_desktop.ml.classical.representation import tokenize_texts
from tsa_desktop.ml.neural.layers import SequenceEncoder, WordNetwork
from tsa_desktop.ml.neural.serialization import deserialize_network, serialize_network
from tsa_desktop.ml.neural.trainer import (
    TrainingConfig,
    TrainingRun,
    build_calibrated_predictor,
    build_classification_objective,
    compute_outputs,
    train_network,
)
from tsa_desktop.ml.neural.word_sequences import WordVocabulary, fit_word_vocabulary
from tsa_desktop.ml.predictor import FitResult, Predictor

TRAINING_STAGE = "Training the network"


@dataclass(frozen=True)
class WordNetworkSpec:
    """The architecture, settings and class count from which a `WordNetwork` is built."""

    architecture: str
    settings: WordSequenceSettings
    class_count: int

    def build_network(self, vectors: Tensor, hyperparameters: Hyperparameters) -> WordNetwork:
        """Build an untrained network whose embedding layer is initialized from `vectors`."""
        sequence_encoder = SequenceEncoder(
            self.architecture, vectors, hyperparameters, self.settings.tune_vectors
        )
        return WordNetwork(sequence_encoder, self.class_count)

    def load_network(
        self, weights: Weights, hyperparameters: Hyperparameters
    ) -> tuple[WordVocabulary, WordNetwork]:
        """Return the vocabulary and the network that are stored in `weights`."""
        vocabulary = WordVocabulary(extract_weights("vocabulary", weights), self.settings)
        return vocabulary, deserialize_network(
            "layers",
            lambda: self.build_network(torch.empty(vocabulary.embedding_shape), hyperparameters),
            weights,
        )

    def load_predictor(self, weights: Weights, hyperparameters: Hyperparameters) -> Predictor:
        """Return a calibrated predictor for the network that is stored in `weights`."""
        vocabulary, network = self.load_network(weights, hyperparameters)
        return build_calibrated_predictor(
            lambda texts: LOGIT_SCALE * compute_outputs(network, vocabulary.encode_texts(texts)),
            weights,
        )


class WordNetworkTrainer:
    """Fits word vectors on a run's dataset once, and trains any number of networks on them."""

    def __init__(self, architecture: str, settings: WordSequenceSettings, run: TrainingRun) -> None:
        self._spec, self._run = WordNetworkSpec(architecture, settings, run.class_count), run
        tokens = tokenize_texts(run.dataset.texts, settings.cleaning, run.progress)
        self._vocabulary, self._vectors = fit_word_vocabulary(
            run.dataset, tokens, settings, run.seed, run.progress
        )
        self.inputs = self._vocabulary.encode_tokens(tokens)

    def train(
        self,
        hyperparameters: Hyperparameters,
        stage: str = TRAINING_STAGE,
        rows: IntArray | None = None,
    ) -> tuple[WordNetwork, EpochMetrics]:
        """Train on `rows` (default: training rows), and return the network and best epoch."""
        run = self._run
        torch.manual_seed(run.seed)
        network = self._spec.build_network(self._vectors, hyperparameters)
        config = TrainingConfig(
            hyperparameters.learning_rate, hyperparameters.batch_size, run.settings.epochs, stage
        )
        objective = build_classification_objective(network, self.inputs, run)
        return network, train_network(network, objective, self.inputs.lengths, config, run, rows)

    def serialize_weights(self, network: WordNetwork) -> Weights:
        """Return the tensors of the vocabulary and of `network`."""
        vocabulary_weights = prefix_weights("vocabulary", self._vocabulary.weights)
        return vocabulary_weights | serialize_network("layers", network)

    def build_fit_result(self, network: WordNetwork) -> FitResult:
        """Return the calibrated result for a model that predicts with the head of `network`."""
        logits = compute_outputs(network, self.inputs, self._run.validation_rows)
        return self._run.build_fit_result(self.serialize_weights(network), LOGIT_SCALE * logits)
