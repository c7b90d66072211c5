"""Loading the paper's data. Every download here is from a server of the test's own, on loopback."""

import bz2
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from fastfp.cli import main
from fastfp.experiments import datasets

TEXT = b"+1 1:0.5 3:-1 \n0 2:0.25 \n-1 1:1 2:2 3:3 \n"
X = np.array([[0.5, 0, -1], [0, 0.25, 0], [1, 2, 3]])
Y = np.array([1.0, -1, -1])


@pytest.fixture(autouse=True)
def heart_at(monkeypatch):
    """Make TEXT the only data set that can be downloaded, at a closed port until told otherwise."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def place(port):
        source = datasets._Source(
            f"http://127.0.0.1:{port}/heart_scale",
            X.shape,
            hashlib.sha256(TEXT).hexdigest(),
            datasets.fingerprint(X, Y),
        )
        monkeypatch.setattr(datasets, "_SOURCES", {"heart": source})

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place(closed.getsockname()[1])
        yield place


@pytest.fixture
def server(heart_at):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests += 1
            if httpd.silent:
                finished.wait(5)  # A client with no time-out would then get a sound answer.
                if finished.is_set():
                    return
            self.send_response(httpd.status)
            self.send_header("Content-Length", str(httpd.length or len(httpd.body)))
            self.end_headers()
            self.wfile.write(httpd.body)

        def log_message(self, *_):
            pass

    finished = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        vars(httpd).update(requests=0, status=200, body=TEXT, length=None, silent=False)
        heart_at(httpd.server_port)
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield httpd
        finished.set()
        httpd.shutdown()


def assert_loaded(found):
    np.testing.assert_array_equal(found[0], X, strict=True)
    np.testing.assert_array_equal(found[1], Y, strict=True)


@pytest.mark.parametrize("body", [TEXT, TEXT[:-1]])
def test_a_download_happens_once_and_again_if_damaged(server, tmp_path, body):
    server.body = body
    for _ in range(2):
        assert_loaded(datasets.load("heart", cache_dir=tmp_path))
    assert server.requests == 1
    (tmp_path / "data" / "heart_scale").write_bytes(TEXT[:10])
    assert_loaded(datasets.load("heart", cache_dir=tmp_path))
    assert server.requests == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"body": TEXT[:15], "length": len(TEXT)}, "cut short"),
        ({"body": TEXT[:15]}, "wrong checksum"),
        ({"body": TEXT.replace(b"0.5", b"0.6")}, "wrong checksum"),
        ({"status": 404}, "answered 404"),
        ({"silent": True}, "stopped answering"),
    ],
)
def test_a_failed_download_leaves_nothing(server, tmp_path, monkeypatch, fault, cause):
    if "silent" in fault:
        monkeypatch.setattr(datasets, "_TIMEOUT", 0.1)
    vars(server).update(fault)
    with pytest.raises(OSError, match=f"{cause}.*--data-dir"):
        datasets.load("heart", cache_dir=tmp_path)
    assert not list((tmp_path / "data").iterdir())


def test_offline_the_command_says_what_to_do(tmp_path, capsys):
    assert main(["reproduce", "--datasets", "heart", "--cache-dir", str(tmp_path)]) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert message.startswith("fastfp: error: could not download http://127.0.0.1")
    assert "offline" in message
    assert "--data-dir" in message


def test_an_unusable_cache_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="--cache-dir"):
        datasets.load("heart", cache_dir=tmp_path / "file")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("heart_scale", TEXT),
        ("heart_scale.bz2", bz2.compress(TEXT)),
        ("heart_scale", b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n\r\n")),
        ("heart_scale", TEXT.replace(b" ", b"\t").replace(b"0.5", b"5e-1").strip()),
    ],
    ids=["plain", "bz2", "windows", "respelled"],
)
def test_a_local_copy_may_differ_in_form(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert_loaded(datasets.load("heart", tmp_path))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("heart_scale", b"", "empty"),
        ("heart_scale", TEXT[:15], r"\(1, 3\), not \(3, 3\)"),
        ("heart_scale", TEXT.replace(b"0.5", b"0.6"), "values"),
        ("heart_scale", TEXT.replace(b"+1", b"-1"), "values"),
        ("heart_scale", TEXT + b"1 2000000000:1", "2000000000"),
        ("heart_scale", b"<html>Not found</html>", "html"),
        ("heart_scale", TEXT.decode().encode("utf-16"), "utf-8"),
        ("heart_scale.bz2", bz2.compress(TEXT)[:-5], "ended"),
        ("heart_scale.bz2", TEXT, "Invalid data"),
    ],
    ids=range(9),
)
def test_a_local_copy_may_not_differ_in_content(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name} is not the paper's Heart.*{cause}.*Replace it"):
        datasets.load("heart", tmp_path)


def test_missing_things_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"neither heart_scale nor heart_scale\.bz2"):
        datasets.load("heart", tmp_path)
    with pytest.raises(NotADirectoryError, match="absent is not a folder"):
        datasets.load("heart", tmp_path / "absent")
    with pytest.raises(ValueError, match="unknown data set 'iris'"):
        datasets.load("iris", tmp_path)


def test_arrhythmia_loses_one_column_and_then_its_incomplete_rows():
    ones = "1," * 13
    rows, labels = datasets._parse_arrhythmia([ones + "?,2,1", ones + "5,?,1", ones + "5,3,16"])
    assert rows.tolist() == [[1] * 13 + [2], [1] * 13 + [3]]
    assert labels.tolist() == [1, 16]


@pytest.mark.parametrize(
    ("name", "shape", "positives"),
    [
        ("adult", (32561, 123), 7841),
        ("arrhythmia", (420, 278), 237),
        ("phishing", (11055, 68), 6157),
        ("sonar", (208, 60), 97),
        ("heart", (270, 13), 120),
    ],
)
def test_real_data_has_the_shape_in_table_1(shared, monkeypatch, name, shape, positives):
    monkeypatch.undo()
    features, labels = datasets.load(name, shared / "data")
    assert (features.shape, features.dtype) == (shape, np.float64)
    assert (np.sum(labels == 1), np.sum(labels == -1)) == (positives, shape[0] - positives)


def test_a_failure_of_tls_is_not_called_offline(server, tmp_path, monkeypatch):
    source = datasets._SOURCES["heart"]  # The server speaks plain HTTP.
    monkeypatch.setitem(datasets._SOURCES, "heart", source._replace(url=f"https{source.url[4:]}"))
    with pytest.raises(OSError, match=r"TLS was refused: .*SSL.* by hand as heart_scale") as caught:
        datasets.load("heart", cache_dir=tmp_path)
    assert "offline" not in str(caught.value)
