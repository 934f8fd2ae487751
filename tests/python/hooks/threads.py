"""Hooks that communicate on threads of their own."""

import contextlib
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.distributed as dist
from common import done, mean


def _reduce(values, future, divides=True):
    dist.all_reduce(values.div_(dist.get_world_size() if divides else 1))
    future.set_result(values)


def _with_worker(ddp, take, divides=True):
    def serve():
        while True:
            _reduce(*take(work), divides)

    def hook(_, bucket):
        work.put((bucket.buffer(), future := torch.futures.Future()))
        return future

    work = queue.Queue()
    threading.Thread(target=serve, daemon=True).start()
    ddp.register_comm_hook(None, hook)


def _polled(work):
    while work.empty():
        time.sleep(0.001)
    return work.get()


def worker(ddp):
    _with_worker(ddp, queue.Queue.get)


def polling_worker(ddp):
    _with_worker(ddp, _polled)


def worker_that_waits_for_quiet(ddp):
    def take(work):
        with contextlib.suppress(queue.Empty):
            queue.Queue().get(timeout=30)
        return work.get()

    _with_worker(ddp, take)


def worker_that_sums(ddp):
    _with_worker(ddp, queue.Queue.get, divides=False)


def worker_that_raises(ddp):
    _with_worker(ddp, lambda work: work.get()[2])


def executor(ddp):
    def hook(pool, bucket):
        pool.submit(_reduce, bucket.buffer(), future := torch.futures.Future())
        return future

    ddp.register_comm_hook(ThreadPoolExecutor(1), hook)


def joined(ddp):
    def hook(_, bucket):
        thread = threading.Thread(target=_reduce, args=(bucket.buffer(), torch.futures.Future()))
        thread.start()
        thread.join()
        return done(bucket.buffer())

    ddp.register_comm_hook(None, hook)


def one_bucket_at_a_time(ddp):
    def hook(lock, bucket):
        def release(future):
            lock.release()
            return future.value()

        lock.acquire()
        return mean(bucket.buffer()).then(release)

    ddp.register_comm_hook(threading.Lock(), hook)
