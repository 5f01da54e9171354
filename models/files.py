"""Opens whichever kind of model file a user has, running no code from it unless told to."""

import bz2
import contextlib
import gzip
import json
import lzma
import re
import warnings
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from octavo.common.errors import OctavoError, import_extra
from octavo.models.importers.lightgbm_text import LIGHTGBM_START, checking_boosters, load_booster
from octavo.models.importers.onnx.file import read_model

# What skops does not trust by itself, yet supported estimators hold.
TRUSTED = re.compile(
    r"numpy\.dtype|scipy\.sparse\._csr\.csr_(matrix|array)"
    r"|xgboost\.core\.Booster|xgboost\.sklearn\.XGB(RF)?(Classifier|Regressor)"
    r"|lightgbm\.basic\.Booster|lightgbm\.sklearn\.LGBM(Classifier|Regressor|Ranker)"
    r"|imblearn\.(pipeline\.Pipeline|(over_sampling|under_sampling|combine)\.[\w.]+\.(ADASYN|NearMiss"
    r"|Random(Over|Under)Sampler|(Borderline|KMeans|SVM)?SMOTE(N|NC|ENN|Tomek)?|TomekLinks|AllKNN"
    r"|ClusterCentroids|(Repeated)?EditedNearestNeighbours|CondensedNearestNeighbour"
    r"|InstanceHardnessThreshold|NeighbourhoodCleaningRule|OneSidedSelection))"
    r"|sklearn\.calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)"
    r"|sklearn\.utils\._bunch\.Bunch"
    r"|collections\.OrderedDict|functools\.partial|sklearn\.utils\.validation\.check_array"
    r"|sklearn\.(tree\._tree\.Tree|ensemble\._hist_gradient_boosting\.\w+\.(TreePredictor|_BinMapper)"
    r"|neighbors\._\w+_tree\.(KD|Ball)Tree|metrics\._dist_metrics\.\w+Distance\d*"
    r"|metrics\._scorer\._\w*Scorer|metrics\._\w+\.\w+_(score|error|loss)|_loss\.\w+\.[A-Z]\w+"
    r"|model_selection\._split\.\w*(Fold|Split|Out)|neural_network\.\w+\.\w+Optimizer"
    r"|model_selection\.\w+\.Halving\w+SearchCV|compose\.\w+\.make_column_selector"
    r"|feature_selection\.\w+\.(chi2|\w+_classif|\w+_regression))"
)
CHECK_ARRAY = "sklearn.utils.validation.check_array"  # which histogram boosting holds in a partial
MAX_SKOPS_BYTES = 256 * 2**20  # once unpacked; samplers and searches keep their training rows
# Bare, or in one of joblib's packings: zlib, gzip, bz2, xz and lzma.
PICKLE_START = re.compile(rb"\x80|x[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\x00")
UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"x": zlib.decompress,
    b"\x1f": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd": lzma.decompress,
    b"\x5d": lzma.decompress,
}
SAVING_RELEASE = re.compile(rb"_sklearn_version.{1,200}?(\d+\.\d+\.\d+)", re.DOTALL)
# Before this, a tree's leaves held counts, which later releases silently take for shares.
MIN_SAVING_RELEASE = (1, 4)
XGBOOST_START = re.compile(rb'\{(\s*"|[LiU][\x00-\x08]+)learner')
XGBOOST_DUMP = re.compile(rb"booster\[|.*nodeid", re.DOTALL)
LIGHTGBM_DUMP = re.compile(rb'\{\s*"name":\s*"tree"')
ONNX_START = re.compile(rb"\x08[\x01-\x1f]")  # the field that holds its version
EXPORT_ADVICE = (
    'Export the network as ONNX, with torch.onnx.export or model.export(path, format="onnx")'
)
NETWORK_SUFFIXES = (".pt", ".pth", ".pt2", ".keras", ".h5", ".tflite")


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64).removeprefix(BOM_UTF8)


def is_description(path: Path) -> bool:
    """Whether it is meant as a model.json, which holds a whole pipeline."""
    start = _start(path)
    others = (PICKLE_START, XGBOOST_START, XGBOOST_DUMP, LIGHTGBM_START, LIGHTGBM_DUMP, ONNX_START)
    is_json = path.suffix.lower() == ".json" or b"{" in start[:8]
    return is_json and not start.startswith(b"PK") and not any(p.match(start) for p in others)


def load_estimator(path: Path, allow_pickle: bool = False) -> Any:
    """An estimator from a skops, XGBoost, LightGBM or pickle file, or an ONNX ModelProto."""
    start = _start(path)
    if ONNX_START.match(start):
        return read_model(path)
    if start.startswith(b"\x89HDF") or path.suffix.lower() in NETWORK_SUFFIXES:
        raise OctavoError(f"{path} is a PyTorch, Keras or TensorFlow Lite file. {EXPORT_ADVICE}")
    if PICKLE_START.match(start) and not allow_pickle:
        raise OctavoError(
            f"{path} looks like a pickle, and opening one runs whatever code it holds. If you "
            "trust its source, pass --allow-pickle; or save the model with skops.io.dump"
        )
    if start.startswith(b"PK"):
        kind, load = "skops", _load_skops
    elif PICKLE_START.match(start):
        kind, load = "pickle", _load_pickle
    elif XGBOOST_START.match(start):
        kind, load = "XGBoost", _load_xgboost
    elif LIGHTGBM_START.match(start):
        kind, load = "LightGBM", load_booster
    elif XGBOOST_DUMP.match(start) or LIGHTGBM_DUMP.match(start):
        raise OctavoError(f"{path} is a dump, which lacks part of the model; use save_model")
    elif is_description(path):
        raise OctavoError(f"{path} is not a single model; `octavo generate` takes a model.json")
    elif path.suffix.lower() == ".onnx":
        return read_model(path)
    else:
        raise OctavoError(
            f"{path} is not a model.json, an ONNX file, a skops file, an XGBoost or LightGBM "
            "model, or a pickle"
        )
    try:
        with warnings.catch_warnings(record=True, action="always") as notices:
            estimator = load(path)
    except OctavoError:
        raise
    except Exception as error:  # these loaders raise whatever the damage happens to cause
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        if release := _other_release(path):
            raise _from_other_release(path, release, "it cannot be opened") from error
        raise OctavoError(f"{path} cannot be opened as a {kind} file: {cause}") from error
    # scikit-learn gives notice of an estimator that another of its releases saved.
    releases = (getattr(notice.message, "original_sklearn_version", None) for notice in notices)
    if release := next(filter(None, releases), None):
        _require_still_works(estimator, path, release)
    return estimator


def _require_still_works(estimator: Any, path: Path, release: str) -> None:
    from octavo.models.importers import import_estimator
    from octavo.models.importers.check import check_made_up_rows

    if _major_and_minor(release) < MIN_SAVING_RELEASE:
        raise _from_other_release(path, release, "it may no longer predict as it did")
    try:
        check_made_up_rows(estimator, import_estimator(estimator))
    except OctavoError as error:
        raise _from_other_release(path, release, str(error)) from error


def _major_and_minor(release: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", release)[:2]))


def _other_release(path: Path) -> str | None:
    """The release of scikit-learn that saved a file, unless it is the one that is installed."""
    content = path.read_bytes()
    with contextlib.suppress(Exception):  # a damaged file, which then names no release
        if content.startswith(b"PK"):
            content = zipfile.Path(path, "schema.json").read_bytes()
        elif unpack := next(
            (f for start, f in UNPACKERS.items() if content.startswith(start)), None
        ):
            content = unpack(content)
    found = SAVING_RELEASE.search(content)
    return found[1].decode() if found and found[1].decode() != version("scikit-learn") else None


def _from_other_release(path: Path, release: str, problem: str) -> OctavoError:
    return OctavoError(
        f"{path} was saved by scikit-learn {release}, and {version('scikit-learn')} is installed: "
        f"{problem}. Fit the model again, or install the release that saved it"
    )


def _load_skops(path: Path) -> Any:
    import skops.io

    _require_only_data(path)
    types = skops.io.get_untrusted_types(file=path)
    if unknown := [name for name in types if not TRUSTED.fullmatch(name)]:
        # SciPy's distributions run code from the file as they load.
        searched = any(name.startswith("scipy.stats.") for name in unknown)
        advice = "; save the search's best_estimator_ instead" * searched
        raise OctavoError(f"{path} holds {', '.join(unknown)}, which is not supported{advice}")
    if any(name.startswith("xgboost.") for name in types):
        import_extra("xgboost", "xgboost", f"opening {path}")
    has_lightgbm = any(name.startswith("lightgbm.") for name in types)
    with checking_boosters(path) if has_lightgbm else contextlib.nullcontext():
        return skops.io.load(path, trusted=types)


def _require_only_data(path: Path) -> None:
    """skops trusts a name however it is used, and a Booster that is called opens any file."""

    def check(node: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(loader := node.get("__loader__"), str):
            return node
        name = _skops_name(node)
        misused = name.endswith(".Booster") and loader != "ObjectNode"
        if loader == "PartialNode" or name == "functools.partial":
            misused = loader != "PartialNode" or _skops_name(node["content"]["func"]) != CHECK_ARRAY
        if misused:
            raise OctavoError(f"{path} would make a call through {name}, which is not supported")
        return node

    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_SKOPS_BYTES:
            raise OctavoError(
                f"{path} holds over {MAX_SKOPS_BYTES >> 20} MB, far more than a chip holds"
            )
        json.loads(archive.read("schema.json"), object_hook=check)


def _skops_name(node: dict[str, Any]) -> str:
    return f"{node.get('__module__')}.{node.get('__class__')}"


def _load_pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)


def _load_xgboost(path: Path) -> Any:
    """The class that saved it, since a scikit-learn wrapper heeds early stopping."""
    xgboost = import_extra("xgboost", "xgboost", f"opening {path}")
    content = bytearray(path.read_bytes().removeprefix(BOM_UTF8))
    booster = xgboost.Booster(model_file=content)
    role = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if role not in ("classifier", "regressor"):
        return booster
    estimator = xgboost.XGBClassifier() if role == "classifier" else xgboost.XGBRegressor()
    estimator.load_model(content)
    return estimator
