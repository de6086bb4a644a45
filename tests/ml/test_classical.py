"""Tests specific to the classical methods. test_methods.py covers what all methods share."""

import gzip

import gensim
import numpy as np
import pytest
import xgboost
from safetensors.numpy import load
from scipy import sparse
from scipy.special import softmax
from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.feature_extraction.text import TfidfVectorizer
from textblob import TextBlob

from tests.helpers.projects import add_tweets
from tests.helpers.synthetic_tweets import (
    CUE_WORDS,
    SENTIMENT_TASK,
    build_dataset,
    generate_labelled_pairs,
    import_labelled_pairs,
)
from tsa_desktop import Cleaning, TsaError
from tsa_desktop.domain.methods import build_settings
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.classical import representation
from tsa_desktop.ml.classical.classifiers import CLASSIFIERS, FitContext, Hyperparameters
from tsa_desktop.ml.classical.representation import convert_to_float32, fit_vectorizer
from tsa_desktop.ml.classical.word_vectors import read_word_vectors
from tsa_desktop.ml.methods import load_method_module
from tsa_desktop.modeling.registry import deserialize_model, serialize_weights
from tsa_desktop.store.models import read_model_weights

CLASS_COUNTS = {"negative": 30, "neutral": 60, "positive": 30}


def build_reference_estimator(name, is_sparse):
    weak_learner = tree.DecisionTreeClassifier(max_leaf_nodes=16, max_features=30)
    boosting_options = {"learning_rate": 0.3, "max_features": 30, "init": "zero", "random_state": 0}
    return {
        "naive-bayes": naive_bayes.MultinomialNB() if is_sparse else naive_bayes.GaussianNB(),
        "logistic": linear_model.LogisticRegression(max_iter=1000),
        "svm": svm.LinearSVC(dual=True, random_state=0),
        "tree": tree.DecisionTreeClassifier(criterion="entropy", random_state=0),
        "knn": neighbors.KNeighborsClassifier(metric="cosine"),
        "forest": ensemble.RandomForestClassifier(12, random_state=0),
        "adaboost": ensemble.AdaBoostClassifier(weak_learner, n_estimators=12, random_state=0),
        "boosting": ensemble.GradientBoostingClassifier(n_estimators=12, **boosting_options),
    }[name]


def generate_noisy_data(class_count, is_sparse):
    """Return training features, training labels and test features."""
    rng = np.random.default_rng(0)
    features = rng.random((260, 30)) * (rng.random((260, 30)) < 0.5)
    labels = (features[:, :class_count] + rng.random((260, class_count)) / 2).argmax(axis=1)
    features = convert_to_float32(sparse.csr_array(features) if is_sparse else features - 0.2)
    return features[:200], labels[:200], features[200:]


@pytest.mark.parametrize(("class_count", "is_sparse"), [(2, False), (3, True), (3, False)])
@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name != "xgboost"])
def test_stored_classifier_matches_sklearn_predictions(name, class_count, is_sparse):
    train_features, labels, test_features = generate_noisy_data(class_count, is_sparse)
    weights = CLASSIFIERS[name].fit(
        FitContext(train_features, labels, None, Hyperparameters(12), 0, NULL_PROGRESS)
    )
    scores = CLASSIFIERS[name].load_scorer(weights, 30)(test_features)
    expected = (
        build_reference_estimator(name, is_sparse)
        .fit(train_features, labels)
        .predict(test_features)
    )
    assert scores[np.arange(60), expected] == pytest.approx(scores.max(axis=1))
    assert (scores.argmax(axis=1) == expected).mean() > 0.9


@pytest.mark.parametrize(
    ("is_sparse", "default_direction"), [(True, "left"), (True, "learn"), (False, "left")]
)
def test_stored_trees_match_xgboost_probabilities(is_sparse, default_direction):
    train_features, labels, test_features = generate_noisy_data(3, is_sparse)
    overrides = {
        "gamma": 0.3,
        "default_direction": default_direction,
        "tree_method": "exact" if is_sparse else "hist",
    }
    weights = CLASSIFIERS["xgboost"].fit(
        FitContext(
            train_features, labels, None, Hyperparameters(6, booster=overrides), 0, NULL_PROGRESS
        )
    )
    defaults = {"objective": "multi:softprob", "num_class": 3, "base_score": 0.5, "max_bin": 64}
    booster = xgboost.train(
        defaults | overrides | {"verbosity": 0}, xgboost.DMatrix(train_features, labels), 6
    )
    probabilities = softmax(CLASSIFIERS["xgboost"].load_scorer(weights, 30)(test_features), axis=1)
    assert probabilities == pytest.approx(booster.predict(xgboost.DMatrix(test_features)), abs=1e-5)


def test_tfidf_matches_sklearn():
    dataset = build_dataset(generate_labelled_pairs(**CLASS_COUNTS))
    vectorizer, _ = fit_vectorizer(
        "tfidf", dataset, Cleaning(), 0, NULL_PROGRESS, vocabulary_size=100
    )
    reference = TfidfVectorizer(token_pattern="[a-z]+", stop_words=["the", "and"]).fit(
        dataset.texts
    )
    texts = ["walnut walnut desk", "the harbour and the bus", "walnut unheard"]
    actual, expected = vectorizer.transform(texts), reference.transform(texts)
    assert (actual @ actual.T).toarray() == pytest.approx(
        (expected @ expected.T).toarray(), abs=1e-6
    )


@pytest.mark.parametrize("features", ["counts", "cbow", "skip-gram", "fasttext", "encoder"])
def test_svm_learns_from_each_feature_kind(project, features):
    import_labelled_pairs(project, generate_labelled_pairs(**CLASS_COUNTS))
    assert project.train(method="svm", features=features).macro_f1 > 0.9


def test_fasttext_embeds_out_of_vocabulary_word_near_its_stem():
    dataset = build_dataset(generate_labelled_pairs(**CLASS_COUNTS))
    vectorizer, _ = fit_vectorizer("fasttext", dataset, Cleaning(), 0, NULL_PROGRESS, dimensions=50)
    unseen, similar, dissimilar = vectorizer.transform(["walnuts", "walnut", "lantern"])
    assert np.linalg.norm(unseen - similar) < np.linalg.norm(unseen - dissimilar)


def test_word_vector_corpus_includes_unlabelled_and_excludes_test_set(project, monkeypatch):
    pairs = generate_labelled_pairs(**CLASS_COUNTS)
    import_labelled_pairs(project, pairs)
    add_tweets(project, ["nobody labelled this", *(f"RT @ana: {text}" for text, _ in pairs)])
    corpus, original_function = [], representation.train_word_vectors
    monkeypatch.setattr(
        representation,
        "train_word_vectors",
        lambda *arguments: corpus.extend(arguments[1]) or original_function(*arguments),
    )
    project.train(method="logistic", features="cbow")
    assert len(corpus) == 96 + 1
    assert ["nobody", "labelled"] in corpus


@pytest.mark.parametrize("name", ["glove.txt", "glove.txt.gz", "words.vec", "words.bin", "ft.bin"])
def test_read_word_vectors_supports_each_format(tmp_path, name):
    model = gensim.models.FastText([["good", "café"]], vector_size=4, min_count=1, bucket=10)
    path = tmp_path / name
    if name == "ft.bin":
        gensim.models.fasttext.save_facebook_model(model, str(path))
    else:
        model.wv.save_word2vec_format(path, binary=".bin" in name, write_header="glove" not in name)
    vectors = read_word_vectors(path, set(), NULL_PROGRESS)
    assert vectors["café"] == pytest.approx(model.wv["café"], abs=1e-6)


@pytest.mark.parametrize(
    "content", [b"", b"id,text\n1,hello\n", b"a 1 2\nb 1\n", b"a nan 1\n", b"3 99999999\n"]
)
@pytest.mark.parametrize("name", ["words.txt", "words.bin", "words.gz"])
def test_read_word_vectors_rejects_malformed_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TsaError, match="is not a GloVe"):
        read_word_vectors(tmp_path / name, set(), NULL_PROGRESS)


def test_model_predicts_after_vector_file_is_deleted(project, tmp_path):
    import_labelled_pairs(project, generate_labelled_pairs(**CLASS_COUNTS))
    lines = [
        f"{CUE_WORDS[label]} {' '.join(map(str, np.eye(3)[i]))}"
        for i, label in enumerate(CLASS_COUNTS)
    ]
    path = tmp_path / "glove.txt.gz"
    path.write_bytes(gzip.compress("\n".join([*lines, ". . . 1 1 1"]).encode()))
    assert project.train(method="knn", features="file", vectors=str(path)).macro_f1 == 1
    path.unlink()
    assert project.explain("the walnut").label == "positive"


def test_model_stores_and_applies_cleaning_settings(project):
    import_labelled_pairs(project, generate_labelled_pairs(**CLASS_COUNTS))
    project.train(method="svm", forms="stems", mentions="keep")
    assert project.model().settings["cleaning"] == Cleaning(forms="stems", mentions="keep")
    assert [project.explain(text).label for text in ("the lanterns", "the walnuts")] == [
        "negative",
        "positive",
    ]
    with pytest.raises(TsaError, match="takes no cleaning"):
        project.train(method="tfidf", forms="stems")


@pytest.mark.parametrize("method", ["tfidf", "logistic", "naive-bayes"])
def test_class_weights_shift_prediction_to_minority_class(method):
    """The word "walnut" is in 24 of 100 neutral tweets and in all 8 positive ones."""
    pairs = generate_labelled_pairs(neutral=76, positive=8) + [
        (text, "neutral") for text, _ in generate_labelled_pairs(1, positive=24)
    ]
    predicted_labels = []
    for balancing in ("none", "weights"):
        settings = build_settings(method, {"balancing": balancing})
        module = load_method_module(method)
        result = module.fit(build_dataset(pairs), settings, 0, NULL_PROGRESS)
        assert result.balanced_counts.tolist() == [0, 0, 100, 8, 0]
        predictions = module.load_predictor(result.weights, SENTIMENT_TASK, settings).predict(
            ["the walnut and"]
        )
        predicted_labels.append(SENTIMENT_TASK.label_names[predictions.labels[0]])
    assert predicted_labels == ["neutral", "positive"]


@pytest.mark.parametrize(
    ("method", "tensor_name", "index", "value"),
    [
        ("tree", "links", (0, 0), 0),
        ("tree", "links", (0, 1), 10**6),
        ("tree", "links", (0, 2), 10**6),
        ("tree", "links", (0, 2), -5),
        ("tree", "sizes", 0, 10**9),
        ("tree", "classes", 0, 99),
        ("knn", "indices", 0, 10**6),
        ("knn", "starts", 1, 10**6),
        ("svm", "words", 0, 0),
    ],
)
def test_model_with_out_of_range_index_is_rejected(project, method, tensor_name, index, value):
    import_labelled_pairs(project, generate_labelled_pairs(**CLASS_COUNTS))
    model = project.train(method=method)
    weights = {
        name: tensor.copy()
        for name, tensor in load(read_model_weights(project._store, model)).items()
    }
    weights[tensor_name][index] = value
    with pytest.raises(TsaError, match="is damaged"):
        deserialize_model(model, serialize_weights(weights), model.task)


def test_lexicon_labels_create_no_gold_set_and_keep_active_model(project):
    words = ["wonderful", "awful", "wooden"]
    texts = [
        f"{text} {words[i % 3]}" for i, (text, _) in enumerate(generate_labelled_pairs(neutral=90))
    ]
    add_tweets(project, texts)
    model = project.train(method="svm", labels="textblob")
    signs = [np.sign(TextBlob(text).polarity) for text in texts]
    assert list(model.before.values()) == [0, *(0.8 * signs.count(sign) for sign in (-1, 0, 1)), 0]
    assert (model.evaluation.heading, model.macro_f1) == ("Agreement with TextBlob", 1)
    assert (project.gold_sets(), project.model().name) == ((), "starter")
    assert project.train(method="svm", labels="textblob-5").before["very positive"] == 24
    notes = project.train(method="tfidf", labels="textblob").evaluation.notes
    assert any("score that generated these labels is a feature" in note for note in notes)
