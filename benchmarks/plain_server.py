"""The plain build behind LitServe, with no sign-in, gate or storage to pay for."""

import argparse
import base64
import io
import os
from typing import Any

import litserve
import numpy as np
import pydicom
import torch
from fastapi import Request
from numpy.typing import NDArray

from benchmarks.plain import PlainEnsemble
from drapnet.model.bundle import Bundle


class PlainAPI(litserve.LitAPI):
    workers = 1

    def setup(self, device: str) -> None:
        torch.set_num_threads(max((os.cpu_count() or 1) // self.workers, 1))
        self.model = PlainEnsemble(Bundle.load(), device)

    def decode_request(self, request: Request) -> NDArray[Any]:
        dataset = pydicom.dcmread(io.BytesIO(request["files"].file.read()))
        return pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset)

    def batch(self, inputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
        return inputs

    def predict(self, slices: Any) -> Any:
        return self.model.diagnose(slices) if self.max_batch_size > 1 else self.model.diagnose([slices])[0]

    def unbatch(self, output: list[Any]) -> list[Any]:
        return output

    def encode_response(self, output: tuple[NDArray[np.float32], bytes, bytes]) -> dict[str, Any]:
        heatmap, mask = (base64.b64encode(picture).decode() for picture in output[1:])
        return {"probabilities": output[0].tolist(), "heatmap": heatmap, "mask": mask}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("port", "batch", "workers"):
        parser.add_argument(name, type=int)
    parser.add_argument("device")
    args = parser.parse_args()
    api = PlainAPI(max_batch_size=args.batch, batch_timeout=0.01 if args.batch > 1 else 0)
    api.workers = args.workers
    server = litserve.LitServer(
        api, accelerator=args.device, devices=1, workers_per_device=args.workers, timeout=False
    )
    server.run("127.0.0.1", args.port, num_api_servers=1, log_level="warning", generate_client_file=False)


if __name__ == "__main__":
    main()
