from benchmarks.harness import Served
from benchmarks.malformed import run_schemathesis


def test_schemathesis_finds_no_server_error():
    with Served("--model", "demo-rnn") as served:
        done = run_schemathesis(served.url, examples=10)
        assert done.returncode == 0, done.stdout
        assert "Traceback" not in served.log
