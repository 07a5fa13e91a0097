"""all-MiniLM-L6-v2 on ONNX Runtime, which spares us PyTorch."""

from functools import cache

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256


@cache
def embed(text: str) -> np.ndarray:
    """The mean of the tokens' vectors at unit length, as the model's card prescribes."""
    tokenizer, model = _load()
    ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    vector = model.run(None, inputs)[0][0].mean(axis=0)
    return vector / np.linalg.norm(vector)


@cache
def _load() -> tuple[CompiledTokenizer, onnxruntime.InferenceSession]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(MOST_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return tokenizer.compile(), onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"), options)
