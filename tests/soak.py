"""Runs a broker under mixed, bounded load, and fails if its memory, files or disk use keep growing.

Usage: soak.py FOLDER_OF_THE_PROGRAMS [MINUTES]
"""

import contextlib
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

STEADY = [
    "-qp many-%d -qpf 1 -qpt 50 -x 50 -y 50 -s 100 -r 50 -q 20",
    "-u durable -f persistent -s 1000 -r 3000 -c 500 -q 500 -A 10 -y 2",
    "-u quorum -qq -s 200 -r 500 -c 100 -q 100",
    "-t fanout -y 5 -s 50 -r 500 -a",
    "-u large -s 1000000 -r 5 -q 2",
    "-u transactions -f persistent -m 20 -r 500 -q 100",
    "-u bounded -y 0 -s 500 -r 500 -qa x-max-length=20000",
    "-u dying -y 0 -r 500 -f persistent -qa x-message-ttl=2000,x-dead-letter-exchange=amq.topic",
]
BURSTS = [
    "-u deep -ad false -f persistent -y 0 -C 500000 -s 100 -c 1000",
    "-u deep -ad false -f persistent -x 0 -D 500000 -q 1000 -A 100",
]
CORNERS = "corners --unpinned --rounds 1 --scales 1 --seconds 0.1 --broker leveret="
PAGES = ["api/overview", "api/queues", "api/connections", "api/channels"]
CYCLE_SECONDS = 60
# How much more the last quarter may use than the second. The first is for warming up.
MOST_GROWTH = 1.2


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def usage(pid, folder):
    status = Path(f"/proc/{pid}/status").read_text()
    stored = 0
    for file in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            stored += file.stat().st_blocks * 512
    return {
        "memory MiB": int(status.split("VmRSS:")[1].split()[0]) / 1024,
        "open files": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "disk MiB": stored / 2**20,
    }


def watch(pid, folder, http, samples, stop):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", "Basic Z3Vlc3Q6Z3Vlc3Q=")]
    while not stop.wait(1):
        opener.open(
            f"http://127.0.0.1:{http}/{PAGES[len(samples) % len(PAGES)]}"
        ).read()
        samples.append(usage(pid, folder))


def soak(programs, minutes, folder, stack):
    def start(*command):
        process = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.DEVNULL)
        )
        stack.callback(process.terminate)
        return process

    amqp, http = free_port(), free_port()
    (folder / "conf").write_text("log.console.level = error")
    ports = {"amqp": amqp, "http": http, "metrics": 0}
    listeners = [f"--{name}-listen=127.0.0.1:{port}" for name, port in ports.items()]
    files = [f"--config={folder}/conf", f"--data-dir={folder}/data"]
    broker = start(programs / "leveret", *files, *listeners)
    time.sleep(1)
    perf, uri = programs / "leveret-perf", f"amqp://127.0.0.1:{amqp}"
    loads = [
        start(perf, "-h", uri, "-z", str(minutes * 60), *it.split()) for it in STEADY
    ]
    samples, stop = [], threading.Event()
    watcher = threading.Thread(
        target=watch, args=(broker.pid, folder / "data", http, samples, stop)
    )
    watcher.start()
    stack.callback(stop.set)
    for _ in range(minutes):
        cycle_end = time.monotonic() + CYCLE_SECONDS
        for flags in [*(f"-h {uri} {it}" for it in BURSTS), CORNERS + uri]:
            subprocess.run([perf, *flags.split()], check=True, capture_output=True)
        time.sleep(max(0, cycle_end - time.monotonic()))
    assert watcher.is_alive(), "the management API has failed"
    assert [load.wait() for load in loads] == [0] * len(loads), (
        "a load has failed its check"
    )
    return samples


def main():
    programs, minutes = Path(sys.argv[1]).resolve(), int((sys.argv[2:] or [20])[0])
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        samples = soak(programs, minutes, Path(folder), stack)
    size, growing = len(samples) // 4, []
    for name in samples[0]:
        quarters = [
            [it[name] for it in samples[at * size : (at + 1) * size]] for at in range(4)
        ]
        medians = [statistics.median(quarter) for quarter in quarters]
        cells = (
            f"{median:.0f} (most {max(it):.0f})"
            for median, it in zip(medians, quarters)
        )
        print(f"{name}, median by quarter:", ", ".join(cells))
        if medians[3] > medians[1] * MOST_GROWTH:
            growing.append(name)
    sys.exit(f"still growing: {', '.join(growing)}" if growing else 0)


if __name__ == "__main__":
    main()
