"""Load a network with transformers, from a folder on this machine. Importing this module imports torch."""

from pathlib import Path
from typing import Any

import torch
import transformers


def load(folder: Path, **configuration: Any) -> Any:
    """Quietly, in float32, and with no pickle and none of the model's own code."""
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    network, loaded = transformers.AutoModel.from_pretrained(
        folder,
        dtype=torch.float32,
        local_files_only=True,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
        **configuration,
    )
    if missing := [name for name in loaded["missing_keys"] if not name.startswith("pooler")]:
        raise ValueError(f"its weights lack {min(missing)}")  # the library would fill them in at random
    return network
