"""What calibration reads differs between scikit-learn's releases, so these run on each."""

import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from support.differential import assert_agrees

METHODS = sorted(CalibratedClassifierCV._parameter_constraints["method"][0].options)
MEMBERS = {
    "forest": RandomForestClassifier(7, random_state=0),
    "logistic": LogisticRegression(),
    "naive bayes": GaussianNB(),
    "linear svc": LinearSVC(),
    "xgboost": XGBClassifier(n_estimators=5, max_depth=2),
}
X, Y = load_wine(return_X_y=True)
X = scale(X)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("member", MEMBERS)
def test_the_c_gives_the_calibrated_answers(member, method, classes):
    estimator = CalibratedClassifierCV(MEMBERS[member], method=method, cv=2)
    assert_agrees(estimator.fit(X, Y % classes), X)
