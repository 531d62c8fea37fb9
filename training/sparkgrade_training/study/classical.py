"""The baselines that scikit-learn has. Each gives a score for every grade, as logits are."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from torch import from_numpy

from sparkgrade.arrays import Floats, Indices
from sparkgrade.spectra.preprocessing import Feed
from sparkgrade_training.features import log_light

_LDA_DIRECTIONS = 1000
_SHRINKAGES = (0.001, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9)


@dataclass(frozen=True)
class Labelled:
    features: Floats
    grade: Indices


@dataclass(frozen=True)
class Classical:
    features: Callable[[Feed], Floats]
    score: Callable[[Floats], Floats]

    def logits(self, feed: Feed) -> Floats:
        scores = self.score(self.features(feed))
        # For two grades scikit-learn gives one score, that of the second.
        return scores if scores.ndim == 2 else np.stack([-scores, scores], axis=1) / 2

    def size_bytes(self) -> int:
        return len(pickle.dumps(self.score))


def as_published(feed: Feed) -> Floats:
    return feed["normalised"]


def log_spectrum(feed: Feed) -> Floats:
    return log_light(from_numpy(feed["spectrum"])).numpy()


def forest(training: Labelled, _: Labelled, seed: int) -> Callable[[Floats], Floats]:
    model = RandomForestClassifier(100, max_depth=10, random_state=seed)
    return partial(_log_votes, model.fit(training.features, training.grade))


def _log_votes(model: Any, features: Floats) -> Floats:
    logits: Floats = np.log(model.predict_proba(features) + 1e-3)
    return logits


def svm(training: Labelled, _: Labelled, __: int) -> Any:
    # The kernel of `SVC(kernel="rbf", gamma="scale")` as one matrix product, which is far faster.
    gamma = 1 / (training.features.shape[1] * float(training.features.var()))
    kernel = FunctionTransformer(rbf_kernel, kw_args={"Y": training.features, "gamma": gamma})
    model = make_pipeline(kernel, SVC(C=0.3, kernel="precomputed"))
    return model.fit(training.features, training.grade).decision_function


def pls_da(training: Labelled, _: Labelled, __: int) -> Callable[[Floats], Floats]:
    components = min(30, len(training.grade) - 1, training.features.shape[1])
    one_hot = training.grade[:, None] == np.unique(training.grade)
    model = PLSRegression(components, tol=1e-4).fit(training.features, one_hot.astype(float))
    offset = model.predict(np.zeros_like(training.features[:1]))
    return partial(_linear, model.coef_.T.astype(np.float32), offset)


def lda(training: Labelled, validation: Labelled, seed: int) -> Callable[[Floats], Floats]:
    """The covariance of all pixels would take minutes for each shrinkage that is tried."""
    directions = PCA(min(_LDA_DIRECTIONS, *training.features.shape), random_state=seed)
    reduced = directions.fit_transform(training.features).astype(float)
    held = directions.transform(validation.features)
    models = (
        LinearDiscriminantAnalysis("lsqr", shrinkage).fit(reduced, training.grade)
        for shrinkage in reversed(_SHRINKAGES)
    )
    best = max(models, key=lambda model: model.score(held, validation.grade))
    weights = (best.coef_ @ directions.components_).T.squeeze().astype(np.float32)
    return partial(_linear, weights, best.intercept_ - directions.mean_ @ weights)


def _linear(weights: Floats, offset: Floats, features: Floats) -> Floats:
    return features @ weights + offset
