"""Fine-tuning and SCRUB beside retraining, after ages 30 to 35 are deleted from Census."""

from dataclasses import dataclass

from ..data import WORKLOADS, Data, Workload
from ..errors import Errors
from ..frame import Frame
from ..report import Results, Row, Section, duration, faster, percent, times
from ..server import Session
from .network import KIND, copy_of, network_of

SOURCE = copy_of("census")
AGES = "age BETWEEN 30 AND 35"
EVERY_SECOND_ROW = f"""ctid = ANY (ARRAY(
    SELECT ctid FROM (SELECT ctid, row_number() OVER (ORDER BY ctid) AS position
                      FROM {SOURCE} WHERE {AGES}) numbered
    WHERE position % 2 = 0))"""
SPEED_UPS = {"finetune": 5, "scrub": 3}
ERROR_TOLERANCE = 1.1

# Tried in turn for a retraining that is as accurate as the default one, and quicker.
FEWER_EPOCHS = (3, 6, 12, 24, 48)


@dataclass(frozen=True)
class Outcome:
    seconds: float
    errors: list[float]  # the mean on each workload
    belief: float

    def error_ratio(self, retrained: "Outcome") -> float:
        return max(ours / theirs for ours, theirs in zip(self.errors, retrained.errors))

    def shown_errors(self) -> str:
        return " / ".join(map(percent, self.errors))


def belief(session: Session, model: str) -> float:
    return float(session.value("SELECT unlearn.belief(%s, %s)", model, AGES))


def assess(session: Session, model: str, seconds: float, workloads: list[Workload]) -> Outcome:
    return Outcome(seconds, [Errors(session.counts(SOURCE, each.filters), each.counts).mean
                             for each in workloads], belief(session, model))


def retrain(session: Session, model: str, workloads: list[Workload], **options: object) -> Outcome:
    with session.rolled_back():
        session.execute("SELECT unlearn.drop_model(%s)", model)
        return assess(session, model, session.create_model(SOURCE, KIND, None, **options),
                      workloads)


def quickest_retraining(session: Session, model: str, workloads: list[Workload],
                        default: Outcome) -> tuple[str, float]:
    for epochs in FEWER_EPOCHS:
        outcome = retrain(session, model, workloads, epochs=epochs)
        if outcome.error_ratio(default) <= ERROR_TOLERANCE and outcome.seconds < default.seconds:
            return f"retraining for {epochs} epochs", outcome.seconds
        if 2 * outcome.seconds >= 0.9 * default.seconds:
            break
    return "retraining", default.seconds


def measure_delete(session: Session, data: Data, name: str, condition: str) -> Results:
    model = network_of("census").model
    before = belief(session, model)
    deleted = Frame(session, f"DELETE FROM {SOURCE} WHERE {condition} RETURNING *")
    workloads = [deleted.taken_from(data.workload("census", kind)) for kind in WORKLOADS]
    retrained = retrain(session, model, workloads)
    quickest = quickest_retraining(session, model, workloads, retrained)

    for method, speed_up in SPEED_UPS.items():
        with session.rolled_back():
            outcome = assess(session, model, session.refresh(model, method), workloads)
            label = f"{name}, `{method}`"
            if session.last_method(model) != method:
                label += f" (ended as `{session.last_method(model)}`)"
        yield faster(f"{label}: time", outcome.seconds, *quickest, speed_up)
        ratio = outcome.error_ratio(retrained)
        yield Row(f"{label}: mean error", f"{outcome.shown_errors()}, {times(ratio)}",
                  f"retrained {retrained.shown_errors()}", f"≤ {ERROR_TOLERANCE}×",
                  ratio <= ERROR_TOLERANCE)
        target, met = (
            ("< 1/20 of before", outcome.belief < before / 20) if condition == AGES else
            ("within 10% of retrained", abs(outcome.belief / retrained.belief - 1) <= 0.1))
        yield Row(f"{label}: unmasked probability", percent(outcome.belief),
                  f"before {percent(before)}; retrained {percent(retrained.belief)}", target, met)
    yield f"{name}: {deleted.rows:,} rows; default retraining took {duration(retrained.seconds)}."


def run(session: Session, data: Data) -> Results:
    network_of("census")
    for name, condition in (("All", AGES), ("Every second row", EVERY_SECOND_ROW)):
        with session.rolled_back():
            yield from measure_delete(session, data, name, condition)
    yield "Errors are on the `paper` / `dashboard` workloads; the worse ratio counts."


SECTION = Section("unlearning", "Unlearning ages 30 to 35 from the Census network", ("census",),
                  run)
