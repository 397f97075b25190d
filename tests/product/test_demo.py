import re
import signal
import socket
import sys
import time
from contextlib import contextmanager

from tensormachines.app.networks.files import networks_folder
from tests.service import Service
from tests.shared_data import shared_dinov2


def wait_for(demo, text):
    deadline = time.monotonic() + 240
    while text not in demo.log:
        assert time.monotonic() < deadline, demo.log
        time.sleep(0.1)


@contextmanager
def running_demo(store, **env):
    with Service(store, [sys.executable, "-m", "tensormachines.app.cli", "demo"], env) as demo:
        yield demo
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(60) in (0, 130)
        assert "Traceback" not in demo.log


def test_a_silent_hub_holds_up_neither_the_digits_nor_the_console(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "HF_HUB_OFFLINE": "0"}
        env |= {"HF_HOME": str(tmp_path / "empty"), "NO_PROXY": "*", "no_proxy": "*"}
        with running_demo(tmp_path / "store", **env) as demo:
            wait_for(demo, "until Ctrl-C")
            digits, photos = demo.log.split(f"The console is at {demo.url}/")
            answers = re.findall(r"test/(\d)/\d+\.png +(\d) ", digits)
            assert len(answers) == 10, demo.log
            assert sum(truth == label for truth, label in answers) >= 9
            assert "did not answer" in photos and "networks --fetch" in photos
            (model,) = demo.client.get("/models").json()["models"]
            report = demo.client.get(f"/models/{model['name']}").json()["report"]
            assert report["test"]["accuracy"] > 0.97


def test_with_the_network_it_finds_the_crack(tmp_path):
    shared_dinov2()
    with running_demo(tmp_path, TENSORMACHINES_NETWORKS=str(networks_folder() or "")) as demo:
        wait_for(demo, "until Ctrl-C")
        assert re.search(r"sound\.png .* normal", demo.log), demo.log
        left, top = re.search(r"cracked\.png .* anomaly +\d+x\d+ at (\d+),(\d+)", demo.log).groups()
        assert abs(int(left) - 52) < 15 and abs(int(top) - 96) < 15
