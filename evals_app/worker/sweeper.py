"""Freeing the trials of workers that have died, but not those of workers that only lost the database."""

from collections import Counter
from datetime import datetime

from evals_app.models import Lease
from evals_app.runs.lifecycle import sweep_all
from harnesses_app.models.base import in_seconds

# Sweeps are a second apart.
GRACE_SWEEPS = 5


class Sweeper:
    """Lets a lease expire only after it has been overdue in several sweeps.

    After an outage every lease has expired, and this gives their holders time to reconnect. A lease counts as
    overdue a little before it expires, so a dead worker's trials are not freed any later.
    """

    def __init__(self) -> None:
        # By the lease's id and its time of expiry, so that the count starts again when it is renewed.
        self._times_overdue: Counter[tuple[str, datetime]] = Counter()

    def sweep_runs(self) -> None:
        overdue = Lease.objects.filter(expires_at__lt=in_seconds(GRACE_SWEEPS)).values_list(
            "pk", "expires_at"
        )
        self._times_overdue = Counter({key: self._times_overdue[key] + 1 for key in overdue})
        sweep_all([lease for (lease, _), times in self._times_overdue.items() if times > GRACE_SWEEPS])
