"""One day's figures, from all of its stretches."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from operator import itemgetter

from fhir_mapping.wearables.metrics import rounded
from fhir_mapping.wearables.samples import Sample
from fhir_mapping.wearables.stretches import Statistics, Stretch


def statistics_of(stretches: Iterable[Stretch]) -> Statistics | None:
    if not (parts := [stretch.statistics for stretch in stretches if stretch.statistics]):
        return None
    sizes, lows, highs, sums = zip(*parts, strict=True)
    return Statistics(sum(sizes), min(lows), max(highs), sum(sums, Decimal()))


def total_of(stretches: Iterable[Stretch]) -> Decimal:
    """The device that counted most is believed, and the others fill in the time that it did not cover."""
    by_device = defaultdict[str, list[Sample]](list)
    for stretch in stretches:
        # A count of nothing may mean that the device lay on a table, so it covers no time.
        by_device[stretch.device] += (each for each, is_poor in stretch.samples().items() if each.value and not is_poor)
    largest_first = [sorted(samples, key=lambda sample: (-sample.value, sample)) for samples in by_device.values()]
    ranked = sorted(((_counted_once(samples), samples) for samples in largest_first), reverse=True)
    together = [sample for _, samples in ranked for sample in samples]
    # Without durations nobody can tell what overlaps.
    is_one_enough = len(ranked) == 1 or any(sample.start == sample.end for sample in together)
    return rounded(ranked[0][0] if is_one_enough else _counted_once(together), 0)


def _counted_once(samples: Sequence[Sample]) -> Decimal:
    """Each sample counts for the share of its time that none before it has covered."""
    covered: list[tuple[int, int]] = []
    total = Decimal()
    for start, end, value in samples:
        end = max(end, start + 1)
        left, right = bisect_right(covered, start, key=itemgetter(1)), bisect_left(covered, end, key=itemgetter(0))
        met = covered[left:right]
        overlap = sum(min(end, until) - max(start, since) for since, until in met)
        total += value * (end - start - overlap) / (end - start)
        covered[left:right] = [(min(start, met[0][0]), max(end, met[-1][1])) if met else (start, end)]
    return total
