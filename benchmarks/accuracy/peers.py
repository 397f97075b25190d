"""What people would use instead: scikit-learn and OpenCV, on pixels or standardised columns."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM

from benchmarks.datasets import resized

LDA_INPUTS = 1024  # shrinkage LDA decomposes an inputs x inputs matrix for every class


def _rows(train, test):
    table = train.ndim == 2
    train, test = (part.reshape(len(part), -1).astype(float) for part in (train, test))
    if table:
        scaler = StandardScaler().fit(train)
        return scaler.transform(train), scaler.transform(test)
    return train, test


def _small(pictures):
    scale = (LDA_INPUTS / pictures[0].size) ** 0.5
    if scale >= 1:
        return pictures
    if pictures.dtype != np.uint8:
        return pictures[..., :: round(scale**-2)]
    return resized(pictures, *(round(side * scale) for side in pictures.shape[1:3]))


def _opencv(kind, train, labels, test):
    import cv2

    def grey(pictures):
        levels = pictures if pictures.dtype == np.uint8 else (pictures * 255).astype(np.uint8)
        return [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) if one.ndim == 3 else one for one in levels]

    classes, codes = np.unique(labels, return_inverse=True)
    recogniser = getattr(cv2.face, f"{kind}FaceRecognizer").create()
    recogniser.train(grey(train), codes.astype(np.int32))
    return classes[[recogniser.predict(one)[0] for one in grey(test)]]


def classify(train, labels, test, opencv=False):
    """Each peer's labels for the test samples."""
    peers = {
        "SVC": SVC(C=10),
        "linear SVC": SVC(kernel="linear"),
        "1-NN": KNeighborsClassifier(1),
    }
    rows, test_rows = _rows(train, test)
    answers = {name: peer.fit(rows, labels).predict(test_rows) for name, peer in peers.items()}
    rows, test_rows = _rows(_small(train), _small(test))
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(rows, labels)
    answers["LDA"] = lda.predict(test_rows)
    if opencv:
        answers |= {kind: _opencv(kind, train, labels, test) for kind in ("LBPH", "Fisher")}
    return answers


def detect(train, test):
    """Each peer's anomaly scores for the test samples; higher is stranger."""
    rows, test_rows = _rows(train, test)
    pca = PCA(0.9, svd_solver="full").fit(rows)
    rebuilt = pca.inverse_transform(pca.transform(test_rows))
    return {
        "OneClassSVM": -OneClassSVM(nu=0.1).fit(rows).decision_function(test_rows),
        "IsolationForest": -IsolationForest(random_state=0).fit(rows).score_samples(test_rows),
        "nearest neighbour": NearestNeighbors().fit(rows).kneighbors(test_rows, 1)[0][:, 0],
        "PCA residual": np.linalg.norm(test_rows - rebuilt, axis=1),
    }
