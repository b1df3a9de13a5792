"""Tune a support vector machine on scikit-learn's breast cancer data. Needs `pip install scikit-learn`."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import kernelbandits as kb

SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler}
X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)


def classifier(C, gamma, scaler):
    return make_pipeline(SCALERS[scaler](), SVC(C=C, gamma=gamma))


space = {"C": kb.Real(1e-3, 1e3, log=True), "gamma": kb.Real(1e-5, 10, log=True), "scaler": kb.Choice(list(SCALERS))}
bandit = kb.Bandit(space, rng=0)
for _ in range(40):
    trial = bandit.ask()
    # New folds each time: the score is noisy, and the bandit seeks the best mean, not one lucky split.
    folds = StratifiedKFold(3, shuffle=True, random_state=trial.id)
    bandit.tell(trial, cross_val_score(classifier(**trial.params), X_train, y_train, cv=folds).mean())

best = bandit.best()
print("best: C = {C:.3g}, gamma = {gamma:.3g}, scaler = {scaler}".format(**best.params))
print(f"mean cross-validated accuracy: {best.mean:.3f} ({best.lower:.3f} to {best.upper:.3f})")
print(f"held-out accuracy: {classifier(**best.params).fit(X_train, y_train).score(X_test, y_test):.3f}")
