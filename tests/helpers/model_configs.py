"""Small Hugging Face configs of each kind of scaling, and real models' files."""

import json
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[3] / "shared" / "data" / "model-configs"

LLAMA = {"model_type": "llama", "hidden_size": 32, "num_attention_heads": 2, "max_position_embeddings": 4096}
TRAINED = {"original_max_position_embeddings": 256}
YARN = {"rope_type": "yarn", "factor": 16.0} | TRAINED
LONGROPE = {
    "rope_type": "longrope",
    "short_factor": [1, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6],
    "long_factor": [1, 1.5, 2.2, 3.3, 5, 7.5, 11, 16],
} | TRAINED

SCALINGS = {
    "default": {"rope_type": "default"},
    "linear": {"type": "linear", "factor": 3.0},
    "dynamic": {"type": "dynamic", "factor": 2.5},
    "llama3": {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0} | TRAINED,
    "yarn": YARN,
    "yarn untruncated": YARN | {"truncate": False},
    "yarn betas": YARN | {"beta_fast": 8.0, "beta_slow": 2.0},
    "yarn mscales": YARN | {"mscale": 1.0, "mscale_all_dim": 0.707},
    "yarn mscale alone": YARN | {"mscale": 0.707},
    "yarn attention_factor": YARN | {"attention_factor": 0.9, "mscale": 1.0, "mscale_all_dim": 0.5},
    "yarn without factor": YARN | {"factor": None, "original_max_position_embeddings": 512},
    "yarn without trained length": {"rope_type": "yarn", "factor": 4.0},
    "yarn ramp past the end": YARN | {"original_max_position_embeddings": 1 << 30, "beta_fast": 1e7},
    "longrope": LONGROPE,
    "longrope factor": LONGROPE | {"factor": 4.0},
    "longrope attention_factor": LONGROPE | {"attention_factor": 1.5},
}


def sample(name):
    if not SAMPLES.exists():
        pytest.skip("the models' files are not here")
    return json.loads((SAMPLES / f"{name}.json").read_text())


def written(document, folder):
    path = folder / "config.json"
    path.write_text(json.dumps(document))
    return path
