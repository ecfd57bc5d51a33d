"""Find a pretrained model's files on the driver, so that executors and later predictions need no network."""

from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import logging, snapshot_download
from huggingface_hub.utils import disable_progress_bars

from foretell import storage
from foretell.errors import InputError, briefly

_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]


def locate(name: str, setting: str, also: Sequence[str] = (), otherwise: str = "") -> list[Path]:
    """The files of a folder, or of a model on the Hugging Face hub. Pickled weights and code are never taken.

    `also` are further files that it must have, and `otherwise` ends the message for a model that cannot be had.
    """
    role, patterns = setting.partition(".")[2], [*_FILES, *also]
    folder = Path(name).expanduser()
    if not folder.is_dir():
        disable_progress_bars()
        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        try:
            folder = Path(snapshot_download(name, allow_patterns=patterns))
        except Exception as error:  # the library, its HTTP client and the disk each have their own
            raise InputError(
                f"The {role} {name} is not a folder, and cannot be had from the Hugging Face hub: {briefly(error)}\n"
                "On a machine with a network, run `hf download NAME --local-dir FOLDER`. Copy that folder here, and "
                f"add --set {setting}=FOLDER.{otherwise}"
            ) from None
    files = sorted(file for pattern in patterns for file in folder.glob(pattern))
    needed = ["config.json", *also]
    if any(folder / each not in files for each in needed) or not any(file.suffix == ".safetensors" for file in files):
        raise InputError(
            f"The {role} {name} needs {', '.join(needed)} and model.safetensors, as `save_pretrained` writes."
        )
    return files


def copy(files: list[Path], folder: storage.Location) -> None:
    for file in files:
        storage.copy(file, folder / file.name)
