"""The delete from Census under SISA, and as the network gets deeper."""

from .. import published
from ..data import Data
from ..report import Results, Row, Section, duration, percent, times
from ..server import Session
from ..study import CENSUS, KINDS, Subject, after_deleting, first_training, trial, update
from .methods import DELETIONS, marked, shown_errors

# A width that repeats adds two layers to the autoregressive network, and one to the MDN.
DEPTHS = {"mdn": (1, 4, 8), "autoregressive": (1, 2, 4)}
WIDTH = 128
DEEP_METHODS = ("finetune", "scrub")


def run_sisa(session: Session, data: Data) -> Results:
    for kind in KINDS:
        plain = Subject(CENSUS, kind)
        sharded = Subject(CENSUS, kind, "sisa", {"method": "sisa"})
        yield Row(f"{plain}: first training", duration(first_training(sharded)),
                  f"without shards {duration(first_training(plain))}")
        for deletion in DELETIONS:
            retrained = trial(data, plain, deletion).outcomes["retrain"]
            outcome = trial(data, sharded, deletion, ("sisa",)).outcomes["sisa"]
            speed_up = retrained.update.seconds / outcome.update.seconds
            yield Row(f"{plain}, {deletion}: error, speed-up",
                      marked(f"{shown_errors(outcome.errors)}, {times(speed_up)}",
                             outcome.update.fell_back),
                      f"retrained {shown_errors(retrained.errors)};"
                      f" published {published.SISA.get((kind, deletion), 'none')}")
        with after_deleting(session, sharded, "place = 1"):
            seconds = update(session, sharded, "sisa").seconds
        yield Row(f"{plain}, one row: speed-up", times(first_training(plain) / seconds))
    yield ("Errors are in per cent, of COUNT or of COUNT/SUM/AVG. Speed-ups are in CPU time, over"
           " retraining without shards. The paper sorted its rows by age before cutting shards.")


def run_depth(session: Session, data: Data) -> Results:
    for kind, depths in DEPTHS.items():
        for depth in depths:
            subject = Subject(CENSUS, kind, f"depth{depth}", {"hidden": [WIDTH] * depth})
            outcomes = trial(data, subject, "full", DEEP_METHODS).outcomes
            finetune, scrub = (
                marked(f"{percent(outcome.errors[0])}, {outcome.deleted_share:.3%}",
                       outcome.update.fell_back) for outcome in outcomes.values())
            yield Row(f"{subject}, {depth} × {WIDTH}", f"`finetune` {finetune}", f"`scrub` {scrub}")
    yield "Figures are the mean COUNT error, and the unmasked share left in the deleted range."


SISA = Section("sisa", "SISA, beside Tables 9 and 10 of Kurmanji et al.", ("census",), run_sisa)
DEPTH = Section("depth", "Fine-tuning against SCRUB in deeper networks", ("census",), run_depth)
