"""Pretrained Hugging Face encoders under a linear head, for `finetune` and the starter's recipe.

Weights are loaded from safetensors, and no remote code is executed. A configuration, whether from
the hub or from a model file, is reduced to its sizes and switches.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from tsa_desktop.domain.errors import FileFormatError, MissingDependencyError
from tsa_desktop.ml.arrays import IntArray
from tsa_desktop.ml.encoder import MAX_SEQUENCE_LENGTH
from tsa_desktop.ml.neural.batching import DEVICE, TokenIds, compute_lengths, pad_sequences
from tsa_desktop.text.normalization import normalize_for_encoder

# The excluded model types download compiled kernels from the hub.
_SUPPORTED_MODEL_TYPES = MODEL_FOR_MASKED_LM_MAPPING_NAMES.keys() - {"mra", "yoso"}
_MAX_PARAMETERS = 400_000_000
_MAX_LAYERS = 200
_WEIGHTS_FILE = "model.safetensors"
_CONFIG_FILE = "config.json"
_DOWNLOAD_GLOBS = [
    _WEIGHTS_FILE,
    _CONFIG_FILE,
    "tokenizer*.json",
    "*_tokens*.json",
    "vocab.*",
    "merges.txt",
]
_ENCODER_HINT = (
    "Name a directory or a hub model with a text encoder, such as BERT or RoBERTa, and its "
    "tokenizer and model.safetensors."
)


@dataclass(frozen=True)
class TokenizedInputs:
    """Unpadded token ids and their lengths, as input for a `TransformerClassifier`."""

    token_ids: TokenIds
    lengths: IntArray

    def get_batch(self, rows: IntArray) -> TokenIds:
        """Return the token ids of `rows`."""
        return [self.token_ids[row] for row in rows]


class TransformerSpec:
    """An encoder's configuration and tokenizer, parsed from JSON. It holds no weights."""

    def __init__(self, config_json: str, tokenizer_json: str) -> None:
        self.json_documents = config_json, tokenizer_json
        self.config = _parse_config(json.loads(config_json))
        self.pad_id = int(self.config.pad_token_id or 0)
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.no_padding()
        # RoBERTa and related models number their positions from 2.
        max_positions = getattr(self.config, "max_position_embeddings", MAX_SEQUENCE_LENGTH + 2) - 2
        self._tokenizer.enable_truncation(min(MAX_SEQUENCE_LENGTH, max_positions))

    def build_backbone(self) -> Any:
        """Build the encoder with randomly initialized weights."""
        return transformers.AutoModel.from_config(
            self.config, trust_remote_code=False, dtype=torch.float32
        )

    def tokenize(self, texts: Sequence[str]) -> TokenizedInputs:
        """Tokenize `texts`, truncating each to the maximum sequence length."""
        encodings = (self._tokenizer.encode(normalize_for_encoder(text)) for text in texts)
        token_ids = [encoding.ids or [self.pad_id] for encoding in encodings]
        return TokenizedInputs(token_ids, compute_lengths(token_ids))


def _parse_config(raw_config: Any) -> Any:
    """Build a config from only the architecture options of a supported encoder in `raw_config`.

    Other keys are dropped, because they can name code to download and execute.
    """
    if (
        not isinstance(raw_config, dict)
        or raw_config.get("model_type") not in _SUPPORTED_MODEL_TYPES
    ):
        raise ValueError("it is not a kind of text encoder that transformers knows")
    config_class = transformers.CONFIG_MAPPING[raw_config["model_type"]]
    default_config = config_class()
    if default_config.is_encoder_decoder or config_class.sub_configs:
        raise ValueError("it is an encoder-decoder or a composite model")
    model_keys = default_config.to_dict().keys() - transformers.PretrainedConfig().to_dict().keys()
    options = {
        key: raw_config[key]
        for key in model_keys & raw_config.keys()
        if "implementation" not in key
    }
    layer_counts = (
        value for key, value in options.items() if key.endswith(("layers", "groups", "group_num"))
    )
    if any(isinstance(count, int) and count > _MAX_LAYERS for count in layer_counts):
        raise ValueError(f"it has over {_MAX_LAYERS} layers")
    return config_class(**options)


def load_pretrained(name: str) -> tuple[TransformerSpec, Any]:
    """Return the spec and backbone of encoder `name`, a directory or a Hugging Face Hub model.

    A hub model is downloaded only if it is not cached.
    """
    directory = Path(name).expanduser()
    with _silence_transformers():
        directory = directory if name and directory.is_dir() else _fetch_snapshot(name)
        try:
            return _load_from_directory(directory)
        except Exception as error:  # transformers and tokenizers raise many exception types.
            cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
            raise FileFormatError(
                f'"{name}" cannot be fine-tuned: {cause}. {_ENCODER_HINT}'
            ) from error


def _fetch_snapshot(name: str) -> Path:
    """Fetch only the data files. Given `name`, transformers might ask the hub to convert others."""
    with suppress(Exception):  # Hub, HTTP and disk errors have no common base class.
        directory = Path(
            snapshot_download(name, allow_patterns=_DOWNLOAD_GLOBS, local_files_only=True)
        )
        if (directory / _WEIGHTS_FILE).is_file():
            return directory
    try:
        return Path(snapshot_download(name, allow_patterns=_DOWNLOAD_GLOBS))
    except Exception as error:
        raise MissingDependencyError(
            f'The encoder "{name}" is not a directory, and could not be fetched from the hub. '
            f"Check its spelling and the network. {_ENCODER_HINT}"
        ) from error


def _load_from_directory(directory: Path) -> tuple[TransformerSpec, Any]:
    for file_name in (_WEIGHTS_FILE, _CONFIG_FILE):
        if not (directory / file_name).is_file():
            raise ValueError(f"it has no {file_name}")
    config_json = (directory / _CONFIG_FILE).read_text(encoding="utf-8")
    config = _parse_config(json.loads(config_json))
    safe_options: dict[str, Any] = {
        "config": config,
        "trust_remote_code": False,
        "local_files_only": True,
    }
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory, **safe_options)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("it has no tokenizer")
    spec = TransformerSpec(config_json, tokenizer.backend_tokenizer.to_str())
    with torch.device("meta"):
        if spec.build_backbone().num_parameters() > _MAX_PARAMETERS:
            raise ValueError(f"it has over {_MAX_PARAMETERS:,} weights, too many for a model file")
    backbone, loading_info = transformers.AutoModel.from_pretrained(
        directory,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
        **safe_options,
    )
    if any("pooler" not in name for name in loading_info["missing_keys"]):
        raise ValueError("some of its weights are missing")
    return spec, backbone


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """Suppress progress bars, and the warning about the unused pretraining head."""
    logging = transformers.utils.logging
    verbosity, progress_bar_enabled = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if progress_bar_enabled:
            logging.enable_progress_bar()


class TransformerClassifier(nn.Module):
    """A pretrained encoder, `body`, with a linear head over its L2-normalized mean token state."""

    EMBEDDING_SCALE = 16.0

    def __init__(self, backbone: Any, pad_id: int, class_count: int) -> None:
        super().__init__()
        self.body, self.head = backbone, nn.Linear(backbone.config.hidden_size, class_count)
        self._pad_id = pad_id

    def embed_and_classify(self, token_ids: TokenIds) -> tuple[Tensor, Tensor]:
        """Return the unit-length embeddings and the class logits of `token_ids`."""
        ids = pad_sequences(token_ids, self._pad_id)
        lengths = torch.from_numpy(compute_lengths(token_ids))
        mask = (torch.arange(ids.shape[1]) < lengths[:, None]).to(DEVICE)
        hidden_states = self.body(input_ids=ids, attention_mask=mask).last_hidden_state
        embeddings = nn.functional.normalize((hidden_states * mask[..., None]).sum(1))
        return embeddings, self.head(embeddings * self.EMBEDDING_SCALE)

    def forward(self, token_ids: TokenIds) -> Tensor:
        """Return the class logits of `token_ids`."""
        return self.embed_and_classify(token_ids)[1]
