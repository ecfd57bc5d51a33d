"""Bring a backbone's files into the store, on the driver, so that executors and later predictions need no network."""

from pathlib import Path

from huggingface_hub import logging, snapshot_download
from huggingface_hub.utils import disable_progress_bars

from foretell import storage
from foretell.errors import InputError

_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]


def locate(name: str) -> list[Path]:
    """The files of a folder, or of a model on the Hugging Face hub. Pickled weights and code are never taken."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        disable_progress_bars()
        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        try:
            folder = Path(snapshot_download(name, allow_patterns=_FILES))
        except Exception as error:  # the library, its HTTP client and the disk each have their own
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
            raise InputError(
                f"The backbone {name} is not a folder, and cannot be had from the Hugging Face hub: {cause}\n"
                "On a machine with a network, run `hf download NAME --local-dir FOLDER`. Copy that folder here, and "
                "add --set scans.backbone=FOLDER.\nOr use --set scans.model=reference, which needs no weights."
            ) from None
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    if folder / "config.json" not in files or not any(file.suffix == ".safetensors" for file in files):
        raise InputError(f"The backbone {name} needs config.json and model.safetensors, as `save_pretrained` writes.")
    return files


def copy(files: list[Path], folder: storage.Location) -> None:
    for file in files:
        storage.copy(file, folder / file.name)
