"""How to run a network on the device at hand."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from foretell.arrays import Pixels


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool

    @classmethod
    def of(cls, device: torch.device) -> "Hardware":
        """bfloat16 only where there are instructions for it. Emulated, it is far slower than float32."""
        if device.type == "cuda":
            return cls(device, torch.cuda.is_bf16_supported(including_emulation=False))
        has = torch.cpu.get_capabilities()
        return cls(device, bool(has.get("avx512_bf16") or has.get("amx_bf16")))

    @property
    def piece(self) -> int:
        """Scans in one pass. On a CPU, larger pieces only fall out of the cache."""
        return 64 if self.device.type == "cuda" else 4

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def place(self, network: nn.Module) -> None:
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def images(self, pixels: Pixels) -> Tensor:
        """(scans, 1, side, side), from 0 to 1."""
        return torch.tensor(pixels, device=self.device)[:, None] / 255
