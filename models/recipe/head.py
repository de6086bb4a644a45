"""Temperature scaling and cost matrix selection for a head, both on the validation topics."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from corpus import FIVE_TO_THREE
from safetensors.numpy import save_file
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.metrics import f1_score, recall_score
from training import build_label_tensors, compute_label_loss


def compute_metrics(predicted_labels: np.ndarray, tweets: pd.DataFrame) -> dict[str, float]:
    """Return macro recall on three classes, and macro F1 and macro MAE on five."""
    true_labels = tweets["five"].to_numpy()
    return {
        "recall": recall_score(tweets["three"], FIVE_TO_THREE[predicted_labels], average="macro"),
        "f1": f1_score(true_labels, predicted_labels, average="macro"),
        "mae": float(
            np.mean(
                [
                    np.abs(predicted_labels[true_labels == label] - label).mean()
                    for label in range(len(FIVE_TO_THREE))
                ]
            )
        ),
    }


def compute_loss(logits: np.ndarray, tweets: pd.DataFrame) -> float:
    """Return the mean training loss of `logits` on the labels of `tweets`."""
    return compute_label_loss(torch.from_numpy(logits), *build_label_tensors(tweets)).mean().item()


def build_cost_matrix(
    class_priors: np.ndarray,
    polarity_exponent: float,
    intensity_exponent: float,
    polarity_penalty: float,
) -> np.ndarray:
    """Return the cost of each predicted class (rows) for each true class (columns).

    The cost is the distance, plus `polarity_penalty` if the polarities differ. It is multiplied by
    the inverse prior of the true polarity to the power `polarity_exponent`, and by the inverse
    prior of the true class within that polarity to the power `intensity_exponent`.
    """
    polarity_priors = np.bincount(FIVE_TO_THREE, class_priors)[FIVE_TO_THREE]
    classes = np.arange(len(FIVE_TO_THREE))
    distance = np.abs(classes[:, None] - classes) + polarity_penalty * (
        FIVE_TO_THREE[:, None] != FIVE_TO_THREE
    )
    return (
        distance
        * polarity_priors**-polarity_exponent
        * (class_priors / polarity_priors) ** -intensity_exponent
    )


def tune_decision_rule(
    name: str, logits: np.ndarray, tweets: pd.DataFrame
) -> tuple[float, np.ndarray]:
    """Return the logit scale and cost matrix that best fit `tweets`, and print their metrics."""
    scale = minimize_scalar(
        lambda candidate: compute_loss(logits * candidate, tweets), bounds=(0.3, 3)
    ).x
    probabilities = softmax(logits * scale, axis=1)
    class_priors = np.bincount(tweets["five"]) / len(tweets)

    def evaluate_rule(rule: tuple[float, ...]) -> dict[str, float]:
        return compute_metrics(
            (probabilities @ build_cost_matrix(class_priors, *rule).T).argmin(axis=1), tweets
        )

    def score_rule(rule: tuple[float, ...]) -> float:
        metrics = evaluate_rule(rule)
        return metrics["recall"] + metrics["f1"] - metrics["mae"]

    # Above an intensity exponent of 0.6, macro MAE still falls, but mild praise such as "this is
    # good" becomes "very positive".
    best_rule = max(product((0.5, 0.75, 1), (0.5, 0.6), (0, 1, 3)), key=score_rule)
    loss = compute_loss(logits * scale, tweets)
    print(
        f"{name}: scale {scale:.2f}, loss {loss:.4f}, rule {best_rule}, {evaluate_rule(best_rule)}",
        flush=True,
    )
    return scale, build_cost_matrix(class_priors, *best_rule)


def write_head(
    weights: np.ndarray,
    bias: np.ndarray,
    embeddings: np.ndarray,
    tweets: pd.DataFrame,
    output_directory: Path,
) -> None:
    """Save the head to `output_directory`, with a temperature and cost matrix tuned on `tweets`."""
    weights, bias = weights.astype(float), bias.astype(float)
    scale, costs = tune_decision_rule(output_directory.name, embeddings @ weights.T + bias, tweets)
    head = {"weights": weights * scale, "bias": bias * scale, "costs": costs}
    save_file(
        {name: np.ascontiguousarray(array) for name, array in head.items()},
        output_directory / "head.safetensors",
    )
