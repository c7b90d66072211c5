"""A Dask cluster that tests in other processes cannot collide with."""

from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def local_client(*, processes, set_as_default=True):
    # Even without a dashboard, the scheduler would take port 8787 on every interface.
    scheduler = {"dashboard_address": "127.0.0.1:0"}
    options = {"host": "tcp://127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=processes, **options) as cluster,
        Client(cluster, set_as_default=set_as_default) as client,
    ):
        yield client
