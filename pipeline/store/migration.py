"""Reading format 1: saved runs, the history and tuning trials, turned into today's form.

It works on plain data, and knows the old names itself, so that nothing else has to keep them.
"""

import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ratecraft.features.digest import digest
from ratecraft.features.tables import TEXT
from ratecraft.pipeline.store import archive

Plain = dict[str, Any]

TREE = "tree.json"
EMI_SCORES = {
    "The winner (Shanda Innovations)": 13.196,
    "The runner-up's rank-8 libFM model": 13.311,
}

# Format 1 stored no names of features, so the lists of that time are rebuilt from these.
SUMMARY = ("count", "mean", "spread", "low", "high", "residual")
USER = [f"user {name}" for name in SUMMARY]
GROUPS = [f"{whose} {name}" for whose in ("same group", "other groups") for name in SUMMARY]
STYLE = ["nearest own rating", "own ratings nearby", "own rating density", "user content"]
STYLE += ["user slope", "user residual spread", "alike content rating", "alike content gap"]
NEIGHBOURS = ["neighbour residual", "neighbour rating", "neighbour weight"]
TIMING = ["previous rating", "previous gap", "next rating", "next gap", "session rating"]
TIMING += ["session residual", "session weight", "share rated before"]
LINKS = ["same group", "offset", "offset size", "content gap", "content gap size"]
LINKS += ["same group offset"]
TIME_LINKS = ["within 0.0001 days", "within 0.002 days", "within 0.1 days", "later"]
FACTORS = ("user_bias", "item_bias", "user_factors", "item_factors", "weights")
LAYERS = ("first", "first_bias", "embedding", "second", "second_bias", "last")


def load(source: Path | bytes, kind: Any = Any) -> Any:
    """``archive.load``, for a file that users keep, and so may be of format 1."""
    with archive.opened(source) as found:
        is_old = TREE in found.namelist()
    return archive.as_type(_plain(source), kind) if is_old else archive.load(source, kind)


def history_record(record: Plain) -> Plain:
    scores = [{"value": s["rmse"], "test_value": s["test_rmse"]} | s for s in record["scores"]]
    record = record | {"scores": scores}
    if record["format"] > 1:
        return record
    return record | {"published_scores": EMI_SCORES if record["is_emi"] else {}}


def code_checksum(sources: list[bytes]) -> str:
    """What format 1 noted of a user's files, whose imports of Ratecraft have had to change."""
    folders, files = rb"(?:\.encoding|\.history|\.second_stage)?", rb"(?:\.model|\.factorisation)?"
    moved = re.compile(rb"\bratecraft\.(features|models)%s(\.\w+)?%s\b" % (folders, files))
    return digest([moved.sub(rb"\1\2", text) for text in sources])


def saved_run(run: Any, number: int) -> Any:
    if number > 1:
        return run
    members: Plain = {name: {"origin": "predictions"} for name in run["outside"]}
    members |= {name: _own_model(refit) for name, refit in run["refits"].items()}
    members |= {name: _built_in(fits) for name, fits in run["models"].items()}
    refits = [{key: r[key] for key in ("rows", "ratings", "seed")} for r in run["refits"].values()]
    return run | {
        "schema": _schema(json.loads(run["description"])),
        "known": run["experience"],
        "members": members,
        "training": refits[0] if refits else None,
    }


def _plain(source: Path | bytes) -> Any:
    """What a file of format 1 holds. An object is the dict of its attributes, and its ``class``."""
    with archive.opened(source) as found:
        arrays: dict[str, np.ndarray] = {}

        def decode(node: Any) -> Any:
            match node:
                case list(parts) | {"tuple": parts}:
                    return list(map(decode, parts))
                case {"dict": pairs}:
                    return dict(decode(pairs))
                case {"bytes": name} | {"packed": name}:
                    return found.read(name)
                case {"array": name}:
                    if name not in arrays:
                        with found.open(name) as file:
                            arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
                    return arrays[name]
                case {"index": values}:
                    return pd.Index(values, dtype=TEXT)
                case {"csr": parts}:
                    return sparse.csr_array(*map(tuple, decode(parts)))
                case {"object": [_, name, attributes]}:
                    return decode(attributes) | {"class": name}
            return node

        if found.testzip() is not None:
            raise archive.DamagedError("a checksum does not match")
        return decode(json.loads(found.read(TREE)))


def _schema(description: Plain) -> Plain:
    def bare(spec: Any) -> Any:
        return spec | {"file": PurePosixPath(spec["file"]).name} if spec else None

    remembered, submission = description["remembered"], description["submission"]
    order = {"test_digest": remembered["test_digest"], "rows": remembered["sample_order"]}
    return {
        "name": description["name"],
        "layout": description["layout"],
        "published": remembered["published"],
        "roles": description["roles"],
        "train": bare(description["train"]),
        "test": bare(description["test"]),
        "sides": list(map(bare, description["sides"])),
        "submission": submission | {"sample": bare(submission["sample"])},
        "sample_order": order if order["rows"] else None,
        "code_pages": [remembered["code_page"]] if remembered["code_page"] else [],
        "id_digits": remembered["id_digits"],
        "dated": remembered["dated"],
    }


def _own_model(refit: Plain) -> Plain:
    spec = json.loads(refit["spec"])
    settings = {
        key: spec[key] for key in spec.keys() - {"kind", "found_in", "ids", "tuned", "search"}
    }
    checksums = {"settings": digest(spec["kind"], spec["ids"], settings), "code": refit["code"]}
    return {"origin": "class", "checksums": checksums}


def _built_in(fits: list[bytes]) -> Plain:
    models = [_model(_plain(fit)) for fit in fits]
    learned = [archive.pack(model.pop("learned")) for model in models]
    return models[0] | {"origin": "built-in", "fits": learned}


def _model(old: Plain) -> Plain:
    kind, state = {
        "Mean": ("mean", lambda old: {"by_code": old["offsets_"]}),
        "MF": ("mf", _factors),
        "FeatureFM": ("fm", _factors),
        "BayesianFM": ("bayesian_fm", _posterior),
        "GaussianResiduals": ("gaussian", _gaussian),
        "ContextTrees": ("lightgbm", lambda old: _stage(old) | {"booster": old["booster_"]}),
        "ContextNetwork": ("network", _networks),
        "Attention": ("attention", _attention),
    }[old["class"]]
    fixed = ("class", "blocks") if kind == "mf" else ("class",)
    settings = {name: old[name] for name in old if not name.endswith("_") and name not in fixed}
    mean, spread = old["mean_"], old["spread_"]
    learned = {"mean": mean, "spread": spread, "state": state(old) if spread else None}
    return {"kind": kind, "settings": settings, "learned": learned}


def _fields(old: Plain, *names: str) -> Plain:
    return {name: old[f"{name}_"] for name in names}


def _factors(old: Plain) -> Plain:
    return dict(zip(FACTORS, old["parameters_"], strict=True))


def _posterior(old: Plain) -> Plain:
    return {"design": _fields(old, "sets", "periods")} | _fields(old, "levels", "samples", "biases")


def _gaussian(old: Plain) -> Plain:
    flat, corrections = old["kernel_"]
    weights = {"features": flat[:-6], "group": flat[-6:-5], "times": flat[-5:-1]}
    ridge = old["ridge_"]
    return _fields(old, "items", "metric") | {
        "ridge": {"weights": ridge["weights"], "group_bias": ridge["biases"]["group"]},
        "space": _fields(old, "embeddings", "day", "slots"),
        "kernel": {"weights": weights | {"noise": flat[-1:]}, "corrections": corrections},
        "span": old["span"],
        "rated": {"rows": old["rated_"]} | _fields(old, "target", "content"),
    }


def _stage(old: Plain) -> Plain:
    inputs = old["inputs_"]
    gaussian = _gaussian(inputs["gaussian"])
    of_items = np.zeros((len(inputs["item_rows"]), 1), np.float32)
    habits = {"levels": np.zeros(1), "usual": np.ones(1), "of_items": of_items, "kinds": []}
    added = {"gaussian": gaussian, "habits": habits}
    return {"inputs": inputs | added, "features": _features(inputs)}


def _networks(old: Plain) -> Plain:
    members = [dict(zip(LAYERS, member, strict=True)) for member in old["members_"]]
    return _stage(old) | _fields(old, "scaler", "slots") | {"members": members}


def _attention(old: Plain) -> Plain:
    memory = ["rated", "rating", "content", "residual"]
    memory += [f"level {n + 1}" for n in range(len(old["levels_"]))]
    blocks = [b for b in _blocks(old["inputs_"]) if {b["role"], b["name"]} & {"pair", "row"}]
    memory += _raw_columns(old["inputs_"], blocks)
    links = LINKS + TIME_LINKS * (old["context_"]["time"] is not None)
    layout = _fields(old, "scaler", "slots") | {"memory": memory, "links": links}
    return _stage(old) | _fields(old, "context", "levels", "members") | {"layout": layout}


def _features(inputs: Plain) -> list[str]:
    gaussian, blocks = inputs["gaussian"], _blocks(inputs)
    rows = gaussian["rated_"]
    timed = rows["time"] is not None
    terms = [*(block["name"] for block in blocks), "group bias", "item term"]
    names = ["guess", "guess variance", "content", "user term", *(f"{t}: term" for t in terms)]
    names += USER + GROUPS * (rows["n_groups"] > 1) + STYLE
    names += NEIGHBOURS * (len(gaussian["metric_"]) > 0) + TIMING * timed
    names += [*inputs["per_user"], "item rows", "item is rated"] + ["time"] * timed
    for role, vectors in gaussian["embeddings_"]["sets"].items():
        names += [f"{role} axis {axis + 1}" for axis in range(min(vectors.shape[1], 8))]
    for block in blocks:
        found = ["ticked"] * (block["kinds"].count("flag") >= 4)
        found += ["mean", "spread", "low", "high"] * (block["kinds"].count("number") >= 4)
        names += [f"{block['name']}: {name}" for name in found]
    names += _raw_columns(inputs, blocks)
    names += [f"{name}, against user" for name in names if f"{name}, user mean" in names]
    return list(dict.fromkeys(names))


def _blocks(inputs: Plain) -> list[Plain]:
    blocks = inputs["gaussian"]["rated_"]["blocks"]
    return [block for block in blocks if block["name"] in inputs["side_columns"]]


def _raw_columns(inputs: Plain, blocks: list[Plain]) -> list[str]:
    chosen = inputs["side_columns"]
    names = (f"{b['name']}/{b['columns'][column]}" for b in blocks for column in chosen[b["name"]])
    return list(dict.fromkeys(names))
