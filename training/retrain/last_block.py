"""Tuning each member's last convolution with its evidence layer, where a site has labels enough."""

import copy
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from drapnet.model.bundle import Bundle
from training.retrain import trials
from training.retrain.balance import Balance
from training.retrain.features import evidence_heads, evidence_weights
from training.retrain.fit import TINY, surprise
from training.retrain.forgetting import Check
from training.retrain.labelled_slices import LabelledSlices
from training.retrain.memory import has_windows, remembered_windows
from training.retrain.trials import Trial
from training.retrain.windows import last_layer, pooled_features

NAME = "Last block"
LEAST_PATIENTS = 200
"""With 141 training patients, it did no better than the evidence layers alone, at several times the cost."""
STEPS = 80
BATCH = 24
RATE = 0.015
"""As a share of the spread of each layer's weights."""
REHEARSAL = (3.0, 9.0, 27.0)
"""The prices of changing the remembered slices' answers, which are tried until nothing is forgotten."""
CHUNK = 64


def can_tune(base: Bundle, patients: int) -> bool:
    return patients >= LEAST_PATIENTS and has_windows(base)


def run_block_trial(base: Bundle, windows: LabelledSlices, tick: Callable[[], object]) -> Trial:
    for price in REHEARSAL:
        model = _tuned(base, windows, price, tick)
        if not (forgets := bool(check_of(base, model).forgotten(model, evidence_weights(model)).any())):
            break
    folds, fitted, logits, answers = windows.folds(trials.FOLDS), [], [], []
    for fold in folds.unique():
        taught, left_out = windows.subset(folds != fold), windows.subset(folds == fold)
        own = _tuned(base, taught, price, tick)
        fitted.append(_loss(own, seen_by(own, taught)))
        unseen = seen_by(own, left_out)
        logits.append(unseen.logits(own, evidence_weights(own)))
        answers.append(unseen.probabilities(own, evidence_weights(own)).mean(0))
    start, order = _loss(base, seen_by(base, windows)), folds.argsort(stable=True).argsort()
    return Trial(
        name=NAME,
        restraint={"rehearsal": price},
        weights=[weight.tolist() for weight in evidence_weights(model)],
        last_layers=[
            [one.flatten().tolist() for one in _last_weights(model, n)] for n in range(len(model.networks))
        ],
        forgets=forgets,
        fitted_loss=[start, sum(fitted) / len(fitted)],
        unseen_loss=[start, float(surprise(torch.cat(answers)[order], windows))],
        unseen_logits=[torch.cat(member)[order].tolist() for member in zip(*logits, strict=True)],
    )


def set_last_layers(model: Bundle, last_layers: list[list[list[float]]]) -> None:
    for member, values in enumerate(last_layers):
        for weight, flat in zip(_last_weights(model, member), values, strict=True):
            weight.data = torch.tensor(flat).view(weight.shape)


def check_of(base: Bundle, model: Bundle) -> Check:
    checked = remembered_windows(base, "checked")
    return Check(base, seen_by(base, checked), seen_by(model, checked))


def balanced(base: Bundle, model: Bundle) -> Bundle:
    """The model, with the biases that `Balance` gives it."""
    checked = remembered_windows(base, "checked")
    balance = Balance(base, seen_by(base, checked), seen_by(model, checked))
    return replace(model, manifest=balance.restored(evidence_weights(model)).manifest)


@torch.no_grad()
def seen_by(model: Bundle, windows: LabelledSlices) -> LabelledSlices:
    members = zip(model.networks, windows.features, strict=True)
    features = [torch.cat([pooled_features(one, part) for part in own.split(CHUNK)]) for one, own in members]
    return LabelledSlices(features, windows.labels, windows.patients)


def _tuned(base: Bundle, taught: LabelledSlices, price: float, tick: Callable[[], object]) -> Bundle:
    model = replace(base, networks=[copy.deepcopy(one).requires_grad_(False) for one in base.networks])
    heads = [head.dense.weight for head in evidence_heads(model)]
    free = [*heads, *(one for member in range(len(heads)) for one in _last_weights(model, member))]
    optimiser = torch.optim.Adam(
        [{"params": [one.requires_grad_()], "lr": RATE * _spread(one)} for one in free]
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / STEPS)
    rehearsed, random = remembered_windows(base, "rehearsed"), torch.Generator().manual_seed(0)
    before = seen_by(base, rehearsed).probabilities(base, evidence_weights(base))

    def logs(windows: LabelledSlices) -> Tensor:
        features = [*map(pooled_features, model.networks, windows.features)]
        return (replace(windows, features=features).probabilities(model, heads) + TINY).log()

    for _ in range(STEPS):
        new = taught.subset(torch.multinomial(taught.shares, BATCH, replacement=True, generator=random))
        old = torch.randint(len(rehearsed), (BATCH,), generator=random)
        wrong = -logs(new)[:, torch.arange(BATCH), new.labels].mean()
        changed = -(before[:, old] * logs(rehearsed.subset(old))).sum(-1).mean()
        optimiser.zero_grad()
        (wrong + price * changed).backward()
        optimiser.step()
        schedule.step()
        tick()
    for network in model.networks:
        network.requires_grad_(False)
    return balanced(base, model)


def _last_weights(model: Bundle, member: int) -> list[Tensor]:
    convolution, norm = last_layer(model.networks[member])
    return [convolution.weight, norm.bias]


def _spread(weight: Tensor) -> float:
    return float(weight.detach().std())


def _loss(model: Bundle, slices: LabelledSlices) -> float:
    return float(surprise(slices.probabilities(model, evidence_weights(model)).mean(0), slices))
