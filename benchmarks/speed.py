"""The speed table: each figure beside its rival's, from one run, heatmaps and masks included."""

import argparse
import os
import sys
from importlib import import_module

import torch

from benchmarks.timing import Figure, print_table
from drapnet.model.bundle import Bundle

# Imported only when chosen, since each needs other libraries.
PARTS = ("agreement", "ensemble", "training_rate", "service", "start_up")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument(
        "--effort", type=float, default=1, help="Scales the rounds. Try 0.1 for a first look."
    )
    args = parser.parse_args()
    bundle, figures = Bundle.load(), []
    machine = f"{os.cpu_count()} cores" if args.device == "cpu" else torch.cuda.get_device_name()
    try:
        for part in args.only:
            print(f"Measuring {part}", file=sys.stderr, flush=True)
            for figure in import_module(f"benchmarks.{part}").figures(bundle, args.device, args.effort):
                figures.append(figure)  # One at a time, so that a later failure loses none.
    finally:
        title = f"Model {bundle.manifest.version} on {machine}, torch {torch.__version__}"
        print_table(title, [name.capitalize() for name in Figure._fields], figures)


if __name__ == "__main__":
    main()
