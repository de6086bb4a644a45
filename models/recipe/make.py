"""Train both sentiment starters: python models/recipe/make.py DATA WORK MODELS."""

import argparse
from pathlib import Path

import corpus
import numpy as np
import quick
import starter
from distillation_texts import build_distillation_texts


def main() -> None:
    """Train both starters and write them to the models directory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with sentiment/ and corpora/")
    parser.add_argument("work", type=Path, help="the checkpoint directory, for resuming a run")
    parser.add_argument("models", type=Path, help="the output directory")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    starter.train_first_pass(arguments.data, arguments.work)
    tweets = corpus.load_labelled_split(arguments.data).undersample(
        np.random.default_rng(corpus.SEED)
    )
    texts = build_distillation_texts(arguments.data)
    network = starter.train_second_pass(tweets, texts, arguments.work)
    starter.export_starter(network, arguments.data, arguments.models / "starter")
    quick.train_quick_starter(arguments.data, texts, arguments.work, arguments.models)


if __name__ == "__main__":
    main()
